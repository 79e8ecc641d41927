"""Trains a generator from shards, on Ray Train or in this process."""
