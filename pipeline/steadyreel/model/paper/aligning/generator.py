"""The generator: localisers measure the frame against its history, steering chooses a transform, a decoder draws it."""

from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from steadyreel.core.crop import Framing
from steadyreel.model.compact.basis import Basis
from steadyreel.model.compact.encoder import Pyramid
from steadyreel.model.contract import Generator
from steadyreel.model.gpu.graphs import CudaGraphed
from steadyreel.model.paper.aligning.decoder import Decoder
from steadyreel.model.paper.aligning.estimator import AligningEstimator
from steadyreel.model.paper.aligning.localisers import Localisers
from steadyreel.model.paper.aligning.room import Room
from steadyreel.model.paper.aligning.steering import Steering
from steadyreel.model.paper.generator import Generated
from steadyreel.model.paper.layers import grey, signed
from steadyreel.model.paper.settings import PaperSettings

_CUT_BIAS = 4.0  # the localisers learn on frames seven apart, which may have far less in common than neighbours


class AligningGenerator(Generator):
    recipe = "paper"
    sees_colour = False

    def __init__(self, settings: PaperSettings) -> None:
        super().__init__()
        self.settings = settings
        self.localisers = Localisers(settings.transformers)
        self.steering = Steering(settings.history_length)
        self.decoder = Decoder(settings.width)

    def start_video(self, framing: Framing) -> AligningEstimator:
        return AligningEstimator(self, framing)

    def forward(self, frame: Tensor, history: Tensor, room: Room) -> Generated:
        """Takes RGB frames (batch, 3, 256, 256) and their grey history, newest first, both from -1 to 1."""
        with torch.autocast(frame.device.type, enabled=False):  # half precision cannot measure within a pixel
            features, offsets, doubt = self._offsets(torch.cat([grey(frame), history[:, :1]], dim=1), room)
            if history.shape[1] > 1:
                with torch.no_grad():
                    gaps = self._offsets(history, room)[1]
                offsets = torch.cat([offsets, gaps], dim=2)
            transform = room.transform(self.steering(offsets, doubt, room))
        return Generated(self.decoder(frame, features, transform), transform, {})

    def step(
        self, squares: Tensor, history: Tensor, older_gaps: Tensor, timing: Tensor, *parts: Tensor
    ) -> list[Tensor]:
        """`forward` for 8-bit grey frames (batch, 1, 256, 256), where the older history has been compared already.

        `history` is the newest two steady frames, and `older_gaps` (batch, 6, frames - 2) the offsets between the
        rest. `timing` (batch, 2, 2) turns the two offsets measured here into those of exactly timed history. `parts`
        are the `Room`'s. Gives the transforms, the steady frames, and the last of those offsets.
        """
        frame, room = signed(squares), Room(*parts)
        features, offsets, doubt = self._offsets(torch.cat([frame, history], dim=1), room)
        offsets = offsets @ timing
        transform = room.transform(self.steering(torch.cat([offsets, older_gaps], dim=2), doubt, room))
        return [transform, self.decoder(frame, features, transform), offsets[..., -1]]

    @cached_property
    def graphed_motion(self) -> CudaGraphed:
        return CudaGraphed(self.motion_step)

    def motion_step(self, squares: Tensor, mixes: Tensor) -> list[Tensor]:
        """The flow, confidence and cuts between consecutive 8-bit frames (n + 1, 1, 256, 256)."""
        features = self.localisers.encoder(squares)
        alignment = self.localisers(_part(features, slice(-1)), _part(features, slice(1, None)), Basis(mixes))
        return replace(alignment, same_shot=alignment.same_shot - _CUT_BIAS).motion(alignment.flow_px)

    def _offsets(self, pictures: Tensor, room: Room) -> tuple[Pyramid, Tensor, Tensor]:
        """For sequences (n, length, 256, 256), newest first: the newest picture's features, the offsets
        (n, 6, length - 1) to each picture from the next older, and the doubt (n,) about the first."""
        count, length = pictures.shape[:2]
        features = self.localisers.encoded(pictures.transpose(0, 1).flatten(0, 1)[:, None])
        room = room.repeated(length - 1)
        earlier, later = _part(features, slice(count, None)), _part(features, slice(-count))
        alignment = self.localisers(earlier, later, Basis(room.mixes))
        offsets = room.pose(alignment.flow_px).unflatten(0, (-1, count)).permute(1, 2, 0)
        return _part(features, slice(count)), offsets, alignment.log_error_px[:count].detach()


def _part(features: Pyramid, frames: slice) -> Pyramid:
    return {side: maps[frames] for side, maps in features.items()}
