"""The transform-aware encoder-decoder of Xu et al.'s Figure 2.

    level   map        transformer   its skip is warped by
    input   256²       STN0
    1       128²×64    STN1          T1 T2 T3 T4
    2       64²×128    STN2          T2 T3 T4
    3       32²×256    STN3          T3 T4
    4       16²×512    STN4          T4
    5-7     8², 4², 2² ×512

The frame and its history go through the same convolutions down to level 4 and meet only in the localisers. The
history is never warped and never reaches the decoder, which would otherwise copy from it.
"""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn

from steadyreel.core.crop import Framing
from steadyreel.core.thumbnail import SQUARE_SIDE
from steadyreel.model.contract import Generator
from steadyreel.model.paper.estimator import PaperEstimator
from steadyreel.model.paper.layers import doubling, grey, halving, initialise, signed
from steadyreel.model.paper.measuring import FeatureMeasurer, PictureMeasurer
from steadyreel.model.paper.settings import TRANSFORMERS, PaperSettings
from steadyreel.model.paper.transformer import RegressingLocaliser, compose, warp

_WIDTH_FACTORS = (1, 2, 4, 8, 8, 8, 8)


class Generated(NamedTuple):
    frame: Tensor  # (batch, 3, 256, 256): the steady frame, with no border
    transform: Tensor  # (batch, 3, 3): all the transformers' work in one
    steps: dict[int, Tensor]  # each transformer's own part, by its level


class PaperGenerator(Generator):
    recipe = "paper"
    sees_colour = True
    in_float16 = True

    def __init__(self, settings: PaperSettings) -> None:
        super().__init__()
        self.settings = settings
        channels = [settings.history_length, *(settings.width * factor for factor in _WIDTH_FACTORS)]
        levels = range(1, len(channels))
        # One convolution cannot take both 3 and 5 channels. So the frame enters the shared one as its luma, once for
        # each frame of history, and a convolution of its own adds what colour there is beyond that.
        self.first = nn.Conv2d(channels[0], channels[1], 4, 2, 1)
        self.colour = nn.Conv2d(3, channels[1], 4, 2, 1, bias=False)
        self.encoder = nn.ModuleDict(
            {str(level): halving(channels[level - 1], channels[level], level < levels[-1]) for level in levels[1:]}
        )
        self.localisers = nn.ModuleDict(
            {str(level): _localiser(settings, level, channels[level]) for level in sorted(settings.transformers)}
        )
        self.decoder = nn.ModuleList(
            doubling(channels[level] * (2 if level < levels[-1] else 1), channels[level - 1]) for level in levels[:0:-1]
        )
        self.last = nn.ConvTranspose2d(2 * channels[1], 3, 4, 2, 1)
        initialise(self)

    def forward(self, frame: Tensor, history: Tensor, room: object = None) -> Generated:
        """Takes RGB frames (batch, 3, 256, 256) and their grey history, newest first, both from -1 to 1.

        The published network knows nothing of the `room` that a crop leaves it.
        """
        skips, steps = self._encode(frame, history)
        identity = torch.eye(3, device=frame.device).expand(len(frame), 3, 3)
        inward = [steps.get(level, identity) for level in TRANSFORMERS]
        onward = list(accumulate(reversed(inward), lambda later, earlier: compose(earlier, later)))[::-1]
        maps = skips.pop(max(skips))
        for layer, level in zip(self.decoder, reversed(skips), strict=True):
            skip = warp(skips[level], onward[level]) if level <= max(steps) else skips[level]
            maps = torch.cat([layer(maps), skip], dim=1)
        return Generated(self.last(maps).float().tanh(), onward[0], steps)

    def step(self, squares: Tensor, history: Tensor) -> list[Tensor]:
        """The transforms and the grey steady frames of 8-bit frames (batch, 256, 256, 3)."""
        # Not bfloat16, as in training: fed back through the history, its rounding moves 1080p by 0.2 px.
        with torch.autocast("cuda", torch.float16, enabled=squares.is_cuda and self.in_float16, cache_enabled=False):
            generated = self(signed(squares.permute(0, 3, 1, 2)), history)
        return [generated.transform, grey(generated.frame)]

    def start_video(self, framing: Framing) -> PaperEstimator:
        return PaperEstimator(self, framing)

    def _encode(self, frame: Tensor, history: Tensor) -> tuple[dict[int, Tensor], dict[int, Tensor]]:
        """The frame's map at each level, before that level's warp, and each transformer's transform."""
        skips, steps = {}, {}
        if "0" in self.localisers:
            steps[0] = self.localisers["0"](frame, history)
            frame = warp(frame, steps[0])
        luma = grey(frame)
        maps = nn.functional.leaky_relu(self.first(luma.expand_as(history)) + self.colour(frame - luma), 0.2)
        history = nn.functional.leaky_relu(self.first(history), 0.2)
        for level in range(1, len(_WIDTH_FACTORS) + 1):
            if level > 1:
                maps = self.encoder[str(level)](maps)
            if 1 < level <= max(self.settings.transformers):
                history = self.encoder[str(level)](history)
            skips[level] = maps
            if str(level) in self.localisers:
                steps[level] = self.localisers[str(level)](maps, history)
                maps = warp(maps, steps[level])
        return skips, steps


def _localiser(settings: PaperSettings, level: int, channels: int) -> nn.Module:
    if settings.localiser == "measuring":
        return PictureMeasurer(settings.history_ages_s) if level == 0 else FeatureMeasurer()
    return RegressingLocaliser(channels + (3 if level == 0 else channels), SQUARE_SIDE >> level, settings.width)
