"""One HTML page about the metrics."""
