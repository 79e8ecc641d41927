"""The commands that work on videos."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from tyro.conf import Positional, Suppress, arg

from steadyreel.corpus.settings import CorpusSettings
from steadyreel.stages.evaluate.settings import EvaluateSettings
from steadyreel.stages.stabilize.settings import StabilizeSettings


@dataclass(frozen=True)
class Stabilize:
    """Stabilize a video, or every new video in a folder or bucket.

    Rule tables in the settings file give other settings to the paths that match.
    """

    input: Positional[str]
    """A file, a folder or prefix, or a glob."""
    output: Positional[str]
    """Where videos/ and metrics/ go."""
    label: str | None = None
    """Names a trial of other settings. It has its own rows, and its videos go to OUTPUT/labels/LABEL/."""
    rule: Suppress[tuple[dict[str, Any], ...]] = ()
    settings: StabilizeSettings = field(default_factory=StabilizeSettings)
    corpus: CorpusSettings = field(default_factory=CorpusSettings)

    def run(self) -> int:
        from steadyreel.stages.stabilize.run import stabilize

        return stabilize(self.input, self.output, self.settings, self.corpus, self.label, self.rule).exit_status


@dataclass(frozen=True)
class Evaluate:
    """Score anyone's videos, alone or against their originals. Read the scores with `query` or `report`."""

    videos: Positional[str]
    """A file, a folder or prefix, or a glob."""
    output: Positional[str]
    """Where metrics/ goes. Several stabilizers can share one OUTPUT."""
    settings: EvaluateSettings = field(default_factory=EvaluateSettings)
    corpus: CorpusSettings = field(default_factory=CorpusSettings)

    def run(self) -> int:
        from steadyreel.stages.evaluate.run import evaluate

        return evaluate(self.videos, self.output, self.settings, self.corpus).exit_status


@dataclass(frozen=True)
class Compare:
    """Make a silent video with a source on the left and its stabilized copy on the right."""

    source: Positional[str]
    """The video as it was shot."""
    stabilized: Positional[str]
    """The same video from any stabilizer."""
    out: Positional[str]
    """The MP4 to write."""
    height: int = 720
    """The most rows that the result has."""
    overwrite: bool = False
    """Replace OUT if it exists."""

    def run(self) -> int:
        from steadyreel.stages.compare import compare

        print(compare(self.source, self.stabilized, self.out, self.height, self.overwrite))
        return 0


@dataclass(frozen=True)
class Forget:
    """Erase every trace of some uploads: videos, motion files, rows, ledger entries and their names in summaries."""

    output: Positional[str]
    """The OUTPUT of `stabilize` or `evaluate`."""
    sources: Positional[Annotated[list[str], arg(metavar="SOURCE...")]]
    """As in the `source` column, or a folder of sources, or a quoted glob with * or ?."""
    dry_run: bool = False
    """Only say what would be erased."""

    def run(self) -> int:
        from steadyreel.stages.forget import forget

        forget(self.output, self.sources, self.dry_run)
        return 0
