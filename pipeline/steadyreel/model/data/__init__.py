"""Training pairs as Parquet tables, and the stream of batches drawn from them."""
