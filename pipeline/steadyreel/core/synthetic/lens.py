"""What a camera in a pose sees, as a warp from the frame to the scenery."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steadyreel.core.mesh import LATTICE, MESH_SIDE, Floats, half_sides
from steadyreel.core.synthetic.chance import sometimes
from steadyreel.core.synthetic.scenery import clouds


@dataclass(frozen=True)
class Lens:
    aspect: float
    perspective: float  # 0 for a long lens, near 1 for a wide one
    readout: Floats  # (9, 9): when the rolling shutter reads each vertex, in frames from the frame's own time
    nearness: Floats  # (9, 9): how much more than the rest the scenery at each vertex slides when the camera does

    @classmethod
    def random(cls, rng: np.random.Generator, aspect: float) -> Self:
        along_short_side = LATTICE[..., int(aspect >= 1)]
        ground = np.maximum(LATTICE[..., 1] - rng.uniform(-0.6, 0.3), 0) * rng.uniform(0, 1)
        relief = ground + 0.3 * clouds(rng, MESH_SIDE, MESH_SIDE, 5)
        return cls(
            aspect,
            sometimes(rng, 0.7, 0.1, 0.9),
            along_short_side * sometimes(rng, 0.5, 0.1, 0.45),
            (relief - relief.mean()) * sometimes(rng, 0.5, 0.2, 1.0),
        )

    def views(self, intended: Floats, shake: Floats, sway: Floats) -> Floats:
        """Where in the scenery, in half diagonals, each vertex of each frame looks (frames, 9, 9, 2).

        `intended` and `shake` are poses (frames, 4); `sway` is the camera's travel, which alone causes parallax.
        """
        frame_numbers = np.arange(len(intended))
        read_at = frame_numbers[:, None, None] + self.readout
        jolt = np.stack([np.interp(read_at, frame_numbers, axis) for axis in shake.T], axis=-1)
        pose = intended[:, None, None] + jolt + sway[:, None, None] * self.nearness[..., None]
        points = LATTICE * half_sides(self.aspect)
        depth = 1 - self.perspective * np.clip((points * jolt[..., :2]).sum(axis=-1), -0.3, 0.3)
        seen = (points @ [1, 1j]) / depth * np.exp(pose[..., 3] + 1j * pose[..., 2])
        return np.stack([seen.real, seen.imag], axis=-1) + pose[..., :2]

    def jello(self, rng: np.random.Generator, shake: Floats) -> Floats:
        """Offsets to `views` from vibration that is quicker than a frame, which a rolling shutter turns into waves."""
        size = np.abs(np.diff(shake[:, :2], axis=0)).mean() * sometimes(rng, 0.4, 0.03, 0.3)
        phases = rng.uniform(2, 9) * self.readout[..., None] + rng.uniform(0, 2 * np.pi, (len(shake), 1, 1, 2))
        return size * np.sin(phases) * self.readout.any()
