"""The steadyreel command."""
