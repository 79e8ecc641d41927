"""The commands. Each is a frozen dataclass, whose docstring and field docstrings are its help.

Fields marked `tyro.conf.Positional` are its arguments. The fields of nested dataclasses become flat flags
(`--min-crop`) and keys of the `--settings` file, so their names must differ.

`run()` does the heavy imports and returns the exit status. A UsageError becomes status 2, and any other
SteadyreelError or an OSError status 1, with its message and no traceback.

Where one flag decides which others there are, `variants` names it and the class for each of its values, as in `Train`.
"""

from pkgutil import resolve_name

# Each command's module and summary. A module is imported only when one of its commands is called.
COMMANDS = {
    "stabilize": ("videos", "Stabilize a video, or every new video in a folder or bucket."),
    "forget": ("videos", "Erase every trace of some uploads from an OUTPUT."),
    "evaluate": ("videos", "Score anyone's videos, alone or against their originals."),
    "compare": ("videos", "Make a side-by-side video of a source and its stabilized copy."),
    "query": ("metrics", "Run SQL over the metrics."),
    "report": ("metrics", "Write an HTML page about the metrics."),
    "explain": ("metrics", "Say what happened to one upload, and why."),
    "synthesize": ("training", "Make training pairs of steady and shaky videos."),
    "extract": ("training", "Turn training pairs into frames."),
    "shard": ("training", "Pack frames into shards for the trainer."),
    "train": ("training", "Train a generator from shards."),
}


def command_class(name: str) -> type:
    return resolve_name(f"{__name__}.{COMMANDS[name][0]}:{name.capitalize()}")
