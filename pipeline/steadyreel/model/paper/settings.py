"""The settings of the `paper` recipe. The defaults are the published ones, and each ablation is one change."""

from dataclasses import dataclass
from typing import Literal

from steadyreel.core.units import TICKS_PER_S
from steadyreel.errors import UsageError, check_choices

TRANSFORMERS = (0, 1, 2, 3, 4)
NEWEST_HISTORY_TICKS, HISTORY_GAP_TICKS = 7, 6
_LONGEST_HISTORY = 9  # 55 frames at 30 fps, which the lead-in of a shard's segment still covers


@dataclass(frozen=True)
class PaperSettings:
    """The network of Xu et al."""

    width: int = 64
    """Channels at the first level. They double at each level up to eight times this."""
    localiser: Literal["regressing", "measuring", "aligning"] = "regressing"
    """`regressing` is the published kind. `aligning`, the kind that ships, measures on learned features from coarse
    to fine. `measuring` is a fixed least-squares fit with a learned gain."""
    transformers: tuple[int, ...] = TRANSFORMERS
    """Which of STN0 to STN4 the network has."""
    history_length: int = 5
    """How many steady frames it sees: 7 frames back at 30 fps, and then every sixth."""

    def __post_init__(self) -> None:
        if self.width < 1:
            raise UsageError(f"--width must be at least 1, not {self.width}")
        check_choices(self)
        if not self.transformers or not set(self.transformers) <= set(TRANSFORMERS):
            raise UsageError(f"--transformers takes one or more of 0 1 2 3 4, not {self.transformers}")
        if not 1 <= self.history_length <= _LONGEST_HISTORY:
            raise UsageError(f"--history-length must be from 1 to {_LONGEST_HISTORY}, not {self.history_length}")

    @property
    def history_ages_s(self) -> tuple[float, ...]:
        return tuple((NEWEST_HISTORY_TICKS + HISTORY_GAP_TICKS * n) / TICKS_PER_S for n in range(self.history_length))


@dataclass(frozen=True)
class PaperTraining:
    """The training of Xu et al. A loss of weight 0 is left out, with its network."""

    steps: int = 40 * 30_000
    """Updates, each on one frame of every run in the batch. The rate falls to 0 over the second half."""
    batch_size: int = 1
    """Runs of frames that each worker takes at once."""
    run_length: int = 16
    """Consecutive frames in a run. D2 sees the frames generated earlier in the run, and true ones before it."""
    own_history: bool = False
    """Use the frames generated earlier in the run as history too. Give it a --run-length of 48 or more."""
    supervised: bool = False
    """Learn from true motion, not from the paper's losses: a first phase for `--localiser aligning`."""
    start_from: str | None = None
    """Weights to start from: a file of the same network, `paper`, or `compact` for aligning localisers."""
    learning_rate: float = 2e-4
    """Adam's rate, for the generator and the discriminators."""
    transformer_rate_share: float = 1.0
    """The share of that rate at which the localisers and their steering learn."""
    l1_weight: float = 100.0
    """The weight of the pixel loss."""
    perceptual_weight: float = 100.0
    """The weight of the VGG loss."""
    d1_weight: float = 1.0
    """The weight of the discriminator that sees the spaced history."""
    d2_weight: float = 1.0
    """The weight of the discriminator that sees the five frames before."""
    perceptual_network: str = "vgg19"
    """vgg19 or vgg16, fetched from the Hugging Face Hub, or a safetensors file of either."""
    perceptual_blocks: int = 5
    """How many of VGG's blocks are compared."""
    perceptual_side: int = 256
    """The size in pixels at which VGG compares frames. A smaller one is much quicker on a CPU."""

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "run_length", "learning_rate"):
            if not getattr(self, name) > 0:
                raise UsageError(f"--{name.replace('_', '-')} must be above 0, not {getattr(self, name)}")
        if not 0 <= self.transformer_rate_share <= 1:
            raise UsageError(f"--transformer-rate-share must be from 0 to 1, not {self.transformer_rate_share}")
        weights = (self.l1_weight, self.perceptual_weight, self.d1_weight, self.d2_weight)
        if not (all(weight >= 0 for weight in weights) and any(weights)):
            raise UsageError("no loss may have a negative weight, and one at least must be above 0")
        if not 1 <= self.perceptual_blocks <= 5:
            raise UsageError(f"--perceptual-blocks must be from 1 to 5, not {self.perceptual_blocks}")
        if not 16 <= self.perceptual_side <= 256:
            raise UsageError(f"--perceptual-side must be from 16 to 256, not {self.perceptual_side}")
