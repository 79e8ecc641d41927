"""steadyreel stabilize"""

from dataclasses import dataclass, field

from tyro.conf import Positional

from steadyreel.stages.corpus.settings import CorpusSettings
from steadyreel.stages.stabilize.settings import StabilizeSettings


@dataclass(frozen=True)
class Command:
    """Stabilize a video, or every new video in a folder or bucket."""

    input: Positional[str]
    """A file, a folder or prefix, or a glob."""
    output: Positional[str]
    """Where videos/ and metrics/ go."""
    settings: StabilizeSettings = field(default_factory=StabilizeSettings)
    corpus: CorpusSettings = field(default_factory=CorpusSettings)

    def run(self) -> int:
        from steadyreel.stages.stabilize.run import stabilize

        return stabilize(self.input, self.output, self.settings, self.corpus).exit_status
