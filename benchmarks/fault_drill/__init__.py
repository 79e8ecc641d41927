"""Stabilizes a corpus on S3 over a two-node Ray while things break, and compares the results with a calm run."""
