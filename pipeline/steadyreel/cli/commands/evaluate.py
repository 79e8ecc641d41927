"""steadyreel evaluate"""

from dataclasses import dataclass, field

from tyro.conf import Positional

from steadyreel.stages.corpus.settings import CorpusSettings
from steadyreel.stages.evaluate.settings import EvaluateSettings


@dataclass(frozen=True)
class Command:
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
