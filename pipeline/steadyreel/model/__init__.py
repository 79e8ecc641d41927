"""The generators, their training and their weights."""
