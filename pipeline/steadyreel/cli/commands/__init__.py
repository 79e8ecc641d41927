"""One module for each command, imported only when that command is called. stabilize.py is a short example.

A module defines a frozen dataclass `Command`, whose docstring and field docstrings are its help. Fields marked
`tyro.conf.Positional` are its arguments. The fields of nested dataclasses become flat flags (`--min-crop`) and keys of
the `--settings` file, so their names must differ.

`Command.run()` does the heavy imports and returns the exit status. A UsageError becomes status 2, and any other
SteadyreelError or an OSError status 1, with its message and no traceback.

Where one flag decides which others there are, `Command.variants` names it and the class for each of its values, as in
train.py.
"""

SUMMARIES = {
    "stabilize": "Stabilize a video, or every new video in a folder or bucket.",
    "evaluate": "Score anyone's videos, alone or against their originals.",
    "query": "Run SQL over the metrics.",
    "report": "Write an HTML page about the metrics.",
    "compare": "Make a side-by-side video of a source and its stabilized copy.",
    "synthesize": "Make training pairs of steady and shaky videos.",
    "extract": "Turn training pairs into frames.",
    "shard": "Pack frames into shards for the trainer.",
    "train": "Train a generator from shards.",
}
