"""Ray: the cluster, the actor pool and distributed training."""
