"""The settings of `synthesize`."""

from dataclasses import dataclass

from steadyreel.errors import UsageError


@dataclass(frozen=True)
class SynthesizeSettings:
    """How many pairs to make, and how large."""

    pairs_per_clip: int = 8
    """Pairs from each steady clip, each from its next stretch."""
    procedural: int | None = None
    """Pairs of procedurally rendered scenes. By default 32 when there are no steady clips, else none."""
    pair_frames: int = 90
    """Frames in each video, at 30 fps."""
    diagonal: int = 512
    """The frames' diagonal, in pixels. Their shape varies."""
    seed: int = 0
    """The same seed makes the same pairs."""

    def __post_init__(self) -> None:
        least = {"pairs_per_clip": 1, "procedural": 0, "pair_frames": 3, "diagonal": 128, "seed": 0}
        for name, limit in least.items():
            if (value := getattr(self, name)) is not None and value < limit:
                raise UsageError(f"--{name.replace('_', '-')} must be at least {limit}, not {value}")
