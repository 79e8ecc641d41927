"""steadyreel synthesize"""

from dataclasses import dataclass, field
from typing import Annotated

from tyro.conf import Positional, arg

from steadyreel.errors import UsageError
from steadyreel.stages.corpus.settings import CorpusSettings
from steadyreel.stages.synthesize.settings import SynthesizeSettings


@dataclass(frozen=True)
class Command:
    """Make training pairs: steady footage or procedural scenes, filmed again by a steady and a shaking camera."""

    places: Positional[Annotated[list[str], arg(metavar="[STEADY] PAIRS")]]
    """STEADY holds clips from a camera that does not move. PAIRS gets stable/, unstable/ and truth/."""
    settings: SynthesizeSettings = field(default_factory=SynthesizeSettings)
    corpus: CorpusSettings = field(default_factory=CorpusSettings)

    def run(self) -> int:
        from steadyreel.stages.synthesize.run import synthesize

        if len(self.places) not in (1, 2):
            raise UsageError("give STEADY and PAIRS, or PAIRS alone for procedural scenes")
        steady = self.places[0] if len(self.places) == 2 else None
        return synthesize(steady, self.places[-1], self.settings, self.corpus).exit_status
