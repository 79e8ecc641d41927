"""SQL over the metrics."""
