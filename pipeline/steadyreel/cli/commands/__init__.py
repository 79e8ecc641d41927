'''One module for each command, imported only when that command is called.

A module defines a dataclass `Command`, whose docstring and field docstrings are its help:

    @dataclass(frozen=True)
    class Command:
        """Stabilize a video, or every video in a folder."""

        input: Positional[str]
        """A file, a folder or prefix, or a glob."""
        output: Positional[str]
        """Where videos/ and metrics/ go."""
        settings: StabilizeSettings = field(default_factory=StabilizeSettings)
        corpus: CorpusSettings = field(default_factory=CorpusSettings)

        def run(self) -> int:
            from steadyreel.stages.stabilize.run import stabilize

            return stabilize(self.input, self.output, self.settings, self.corpus).exit_status

`Positional` is `tyro.conf.Positional`. The fields of nested dataclasses become flat flags (`--min-crop`) and keys of
the `--settings` file, so their names must differ. `run` does the heavy imports and returns the exit status. A
UsageError becomes status 2, and any other SteadyreelError or an OSError status 1, with its message and no traceback.

Where one flag decides which others there are, `Command` names it and the class for each of its values:

    variants: ClassVar = ("recipe", {"paper": PaperCommand})
'''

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
