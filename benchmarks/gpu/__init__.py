"""Everything that a GPU has yet to show, in one command: `python -m benchmarks.gpu`."""
