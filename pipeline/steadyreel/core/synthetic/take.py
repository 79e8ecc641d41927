"""One scene filmed twice, by a steady camera and by a shaking one."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from steadyreel.core.mesh import LATTICE, Floats, Pixels, half_sides, unwarp
from steadyreel.core.synthetic.camera import Carrier, Lens, intended_path, random_carrier, shake
from steadyreel.core.synthetic.chance import log_uniform, sometimes
from steadyreel.core.synthetic.flaws import Flaws
from steadyreel.core.synthetic.scenery import scenery
from steadyreel.core.synthetic.subjects import Subject, random_subjects
from steadyreel.core.warp import warp_planes

_MOST_TRAVEL = 0.25  # more parallax than this would fold a flat backdrop


@dataclass(frozen=True)
class Take:
    size: tuple[int, int]  # width, height
    backdrops: Sequence[Pixels]  # RGB scenery: one picture, or a steady clip that plays back and forth
    backdrop_scale: Floats  # (2,): from half diagonals of the frame to the backdrop's unit coordinates
    stable_views: Floats  # (frames, 9, 9, 2), see Lens.views
    unstable_views: Floats
    subjects: Sequence[Subject]
    flaws: Flaws
    seed: int

    @classmethod
    def random(
        cls,
        rng: np.random.Generator,
        size: tuple[int, int],
        frames: int,
        fps: float = 30,
        backdrops: Sequence[Pixels] = (),
        carrier: Carrier | None = None,
        shake_size: float | None = None,
        plain: bool = False,
    ) -> Self:
        """Draws whatever is not given. A `plain` take has no subjects and no flaws."""
        width, height = size
        backdrops = backdrops or [scenery(rng, round(1.5 * width), round(1.5 * height))]
        carrier = carrier or ("tripod" if rng.random() < 0.12 else random_carrier(rng))
        held = carrier == "tripod" and (plain or rng.random() < 0.7)
        intended = intended_path(rng, frames, fps) * (not held)
        intended[:, :2] *= 1 + sometimes(rng, 0.12, 1, 4)  # a whip pan
        intended -= intended.mean(axis=0)
        jolts = shake(rng, frames, fps, carrier, shake_size or log_uniform(rng, 0.003, 0.11))
        journey = intended_path(rng, frames, fps) * [1, 0.3, 0, 4] * (not held)
        travel = _MOST_TRAVEL * np.tanh((journey - journey.mean(axis=0)) / _MOST_TRAVEL)
        sway = travel + shake(rng, frames, fps, carrier, log_uniform(rng, 0.002, 0.03))
        lens = Lens.random(rng, width / height)
        backdrop_sides = np.array(backdrops[0].shape[1::-1])
        fill = rng.uniform(0.6, 0.85) * (backdrop_sides / half_sides(lens.aspect)).min()
        has_subjects = not plain and rng.random() < (0.8 if held else 0.4)
        return cls(
            size,
            backdrops,
            fill / backdrop_sides,
            lens.views(intended, np.zeros_like(jolts), travel),
            lens.views(intended, jolts, sway) + lens.jello(rng, jolts),
            random_subjects(rng, lens.aspect, frames, fps) if has_subjects else [],
            Flaws() if plain else Flaws.random(rng, width, height),
            int(rng.integers(1 << 31)),
        )

    def true_flow(self) -> Floats:
        """The unstable video's `Motion.flow`."""
        views = self.unstable_views
        return unwarp(views, np.concatenate([views[:1], views[:-1]]), rounds=20) - LATTICE

    def true_transforms(self) -> Floats:
        """The affine transforms (frames, 3, 3) that best turn each unstable frame into the stable one."""
        warps = unwarp(self.unstable_views, self.stable_views).reshape(len(self.stable_views), -1, 2)
        vertices = np.c_[LATTICE.reshape(-1, 2), np.ones(warps.shape[1])]
        transforms = np.tile(np.eye(3), (len(warps), 1, 1))
        transforms[:, :2] = (np.linalg.pinv(vertices) @ warps).swapaxes(1, 2)
        return transforms

    def stable_frames(self) -> Iterator[Pixels]:
        rng = np.random.default_rng(self.seed)  # as for the unstable frames, so that both flicker alike
        for index, view in enumerate(self.stable_views):
            yield self.flaws.recorded(self._with_subjects(self._scenery(index, view), index, view), rng)

    def unstable_frames(self) -> Iterator[Pixels]:
        rng, ripples = np.random.default_rng(self.seed), np.random.default_rng(self.seed + 1)
        steps_px = self.true_flow().mean(axis=(1, 2)) * self.size / 2
        recent: deque[Pixels] = deque(maxlen=self.flaws.ghost_lag + 1)
        for index, view in enumerate(self.unstable_views):
            behind = self.flaws.smeared(
                self.flaws.rippled(self._scenery(index, view), ripples), steps_px[index : index + 2]
            )
            recent.append(self._with_subjects(behind, index, view, steps_px[index : index + 2]))
            picture = cv2.addWeighted(recent[-1], 1 - self.flaws.ghost, recent[0], self.flaws.ghost, 0)
            yield self.flaws.recorded(picture, rng)

    def _scenery(self, index: int, view: Floats) -> Pixels:
        last = len(self.backdrops) - 1
        backdrop = self.backdrops[last - abs(index % max(1, 2 * last) - last)]
        picture = np.empty((*self.size[::-1], 3), np.uint8)
        warp_planes([backdrop], view * self.backdrop_scale, [picture], border=cv2.BORDER_REFLECT)
        return picture

    def _with_subjects(self, picture: Pixels, index: int, view: Floats, steps_px: Floats | None = None) -> Pixels:
        width, height = self.size
        steady_points = LATTICE * half_sides(width / height)
        shaken_points = steady_points + view - self.stable_views[index]
        for subject in self.subjects:
            layer = np.empty((height, width, 4), np.uint8)
            warp_planes([subject.sprite], subject.views(index, steady_points, shaken_points), [layer])
            if steps_px is not None:
                layer = self.flaws.smeared(layer, subject.jolted * steps_px)
            opacity = layer[..., 3] * np.float32(1 / 255)
            cv2.blendLinear(cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), picture, opacity, 1 - opacity, picture)
        return picture
