"""A source and its stabilized copy, side by side."""
