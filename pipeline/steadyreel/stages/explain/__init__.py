"""Says what happened to one upload, from its rows in the metrics."""
