"""steadyreel extract"""

from dataclasses import dataclass, field

from tyro.conf import Positional

from steadyreel.stages.corpus.settings import CorpusSettings
from steadyreel.stages.extract.settings import ExtractSettings


@dataclass(frozen=True)
class Command:
    """Turn pairs of stable and unstable videos into small frames, and hold some pairs out for validation."""

    pairs: Positional[str]
    """A folder with stable/ and unstable/, as DeepStab has and `synthesize` writes. truth/ is optional."""
    frames: Positional[str]
    """Where the frames go."""
    settings: ExtractSettings = field(default_factory=ExtractSettings)
    corpus: CorpusSettings = field(default_factory=CorpusSettings)

    def run(self) -> int:
        from steadyreel.stages.extract.run import extract

        return extract(self.pairs, self.frames, self.settings, self.corpus).exit_status
