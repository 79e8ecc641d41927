"""Where work runs: the pool of workers, Ray, the devices, and distributed training."""
