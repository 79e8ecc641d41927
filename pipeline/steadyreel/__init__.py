"""Stabilizes whole corpora of video on Ray and writes Parquet metrics."""
