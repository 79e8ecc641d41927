"""Made-up footage with a known camera path, for training and for tests."""
