"""What lives in folders and buckets: listings, the ledger, metrics and shards."""
