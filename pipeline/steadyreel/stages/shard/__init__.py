"""Packs extracted pairs into the shards that the trainer streams."""
