"""Whether the paper's adversarial loss helps the compact generator: trains on with and without it, on the same data."""

from pathlib import Path

import torch
import tyro

from benchmarks.contenders import print_table
from steadyreel.model.compact.comparison import compensated
from steadyreel.model.compact.recipe import CompactRecipe, alignment_losses, augmented, runs_of
from steadyreel.model.compact.settings import SHIPPED_WEIGHTS, CompactTraining
from steadyreel.model.data.shards import Shards
from steadyreel.model.data.stream import BatchStream
from steadyreel.model.paper.discriminator import Discriminator
from steadyreel.model.paper.layers import signed
from steadyreel.model.training.optimizer import ScheduledOptimizer
from steadyreel.model.training.validation import validate
from steadyreel.model.weights import load_generator

_SCORES = ("flow_error_px", "shake_after")


def main(shards: Path, /, steps: int = 400, weights: tuple[float, ...] = (0, 0.1, 1), threads: int = 1) -> None:
    """Starts from the shipped weights once for each weight of the adversarial loss, and scores the held-out videos."""
    torch.set_num_threads(threads)
    data = Shards.in_folder(shards)
    rows = ([weight, *map(_trained(data, steps, weight).get, _SCORES)] for weight in weights)
    print_table(["adversarial weight", *_SCORES], rows)


def _trained(data: Shards, steps: int, weight: float) -> dict[str, float]:
    torch.manual_seed(0)
    shipped = load_generator(SHIPPED_WEIGHTS)
    recipe = CompactRecipe(shipped.settings, CompactTraining(steps, learning_rate=1e-3))
    recipe.generator.load_state_dict(shipped.state_dict())
    # As the paper's D2 does, it judges whether a frame stands still against the one before.
    critic = Discriminator(condition_channels=1, frame_channels=1, width=8)
    critic_optimizer = ScheduledOptimizer(torch.optim.Adam(critic.parameters(), 2e-4, (0.5, 0.999)), lambda _: 1.0)
    stream = BatchStream(data, recipe.needs, seed=1)
    for step in range(steps):
        pixels, true_flow_px, aspects = augmented(*runs_of(stream.batch(step)))
        alignment = recipe.align(pixels, aspects)
        loss = sum(alignment_losses(alignment, true_flow_px.transpose(0, 1).flatten(0, 1)).values())
        if weight:
            before, incoming = signed(pixels[:, 1]), signed(pixels[:, 2])
            held = compensated(incoming, alignment.flow_px[: len(pixels)])
            critic_optimizer.step(critic.own_loss(before, compensated(incoming, true_flow_px[:, 0]), held))
            loss = loss + weight * critic.generator_loss(before, held)
        recipe.optimizers["generator"].step(loss)
    return validate(recipe.generator, data, frames=10_000)


if __name__ == "__main__":
    tyro.cli(main)
