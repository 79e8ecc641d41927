"""The five spatial transformers, built from `compact`'s, and the encoder that the two streams share.

    transformer   STN4   STN3   STN2   STN1    STN0
    compares      16²    32²    64²    128²    the 256² pictures

They run in that order. Each warps the frame's map by the offset found so far, and measures what is left.
"""

from torch import Tensor, nn

from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.compact.aligner import Aligner, Alignment, Review, aligned
from steadyreel.model.compact.basis import GLOBAL_MODES, Basis
from steadyreel.model.compact.comparison import Comparison
from steadyreel.model.compact.encoder import Encoder, Pyramid
from steadyreel.model.compact.settings import CompactSettings
from steadyreel.model.compact.transformer import Transformer

_CHANNELS = CompactSettings.hidden_channels
_REACH_SHARE = 0.5  # of the side: in seven frames a pan goes far
# By level: the side of the features, the number of modes, and which of `compact`'s transformers it can start as.
_LEVELS = {4: (16, 4, 0), 3: (32, 8, 1), 2: (64, GLOBAL_MODES, 2), 1: (128, GLOBAL_MODES, 4), 0: (128, GLOBAL_MODES, 4)}


class Localisers(nn.Module):
    def __init__(self, levels: tuple[int, ...]) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.transformers = nn.ModuleDict(
            {str(level): Transformer(*_LEVELS[level][:2], _CHANNELS) for level in sorted(levels, reverse=True)}
        )
        self.review = Review(len(levels), _CHANNELS)

    def start_from(self, aligner: Aligner) -> None:
        self.encoder.load_state_dict(aligner.encoder.state_dict())
        for level, transformer in self.transformers.items():
            transformer.load_state_dict(aligner.transformers[_LEVELS[int(level)][2]].state_dict())

    def encoded(self, pictures: Tensor) -> Pyramid:
        """The features of grey pictures (n, 1, 256, 256) from -1 to 1."""
        return self.encoder(pictures * 127.5)

    def forward(self, earlier: Pyramid, later: Pyramid, basis: Basis) -> Alignment:
        """How the scenery moved from each earlier frame to the later one."""
        chain = ((each, self._compared(earlier, later, int(level))) for level, each in self.transformers.items())
        return aligned(chain, self.review, earlier, later, basis, _REACH_SHARE)

    def _compared(self, earlier: Pyramid, later: Pyramid, level: int) -> Comparison:
        side = _LEVELS[level][0]
        features = earlier[side], later[side], later[side]
        if level == 0:
            return Comparison(earlier[SQUARE_SIDE], later[SQUARE_SIDE], features, self.encoder.finest_filters)
        return Comparison(earlier[side], later[side], features)
