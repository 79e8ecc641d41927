"""What a run tells TensorBoard."""

import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from steadyreel.model.training.recipe import StepOutput


class TensorBoardLog:
    def __init__(self, folder: Path, steps_done: int) -> None:
        # A killed run logged steps beyond its last checkpoint; purging hides those, as they are now taken again.
        self._writer = SummaryWriter(str(folder), purge_step=steps_done + 1)
        self._losses: dict[str, list[Tensor]] = defaultdict(list)
        self._since_step, self._since_s = steps_done, time.monotonic()

    def note(self, output: StepOutput) -> None:
        for name, loss in output.losses.items():
            self._losses[name].append(loss.detach())

    def write_losses(self, step: int, rates: Mapping[str, float]) -> dict[str, float]:
        """Writes and returns the mean of each loss noted since the last call."""
        means = {name: torch.stack(losses).float().mean().item() for name, losses in self._losses.items()}
        self._losses.clear()
        now_s = time.monotonic()
        self.write("loss", means, step)
        self.write("learning_rate", rates, step)
        self.write("speed", {"steps_per_s": (step - self._since_step) / (now_s - self._since_s)}, step)
        self._since_step, self._since_s = step, now_s
        return means

    def write(self, group: str, figures: Mapping[str, float], step: int) -> None:
        for name, value in figures.items():
            self._writer.add_scalar(f"{group}/{name}", value, step)

    def write_strip(self, output: StepOutput, step: int) -> None:
        if output.strip is not None:
            with torch.no_grad():
                side_by_side = torch.cat(list(output.strip()), dim=-1)
            self._writer.add_image("frames", side_by_side.detach().float().clamp(0, 1).cpu(), step)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
