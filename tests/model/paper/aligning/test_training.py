from dataclasses import replace

import numpy as np
import pytest
import torch

from steadyreel.core.crop import Framing
from steadyreel.errors import UsageError
from steadyreel.model.catalog import new_recipe
from steadyreel.model.data.stream import BatchStream
from steadyreel.model.paper.settings import PaperSettings, PaperTraining
from steadyreel.model.paper.start import starting_generator
from steadyreel.model.training.settings import TrainingPlan
from tests.pairs import pair_table, shards_of

SHIPPED = PaperSettings(width=4, localiser="aligning")


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return shards_of(tmp_path_factory.mktemp("shards"), [pair_table(str(seed), 20, seed) for seed in range(2)])


def one_step(shards, training):
    """The step's losses, and how far each parameter moved at most."""
    torch.manual_seed(0)
    recipe = new_recipe("paper", SHIPPED, training)
    before = {name: parameter.clone() for name, parameter in recipe.named_parameters()}
    output = next(recipe.learn(BatchStream(shards, recipe.needs, seed=0).batch(0), 0))
    return output.losses, {name: (now - before[name]).abs().max().item() for name, now in recipe.named_parameters()}


def most(moves, part):
    return max(move for name, move in moves.items() if part in name)


def test_the_first_phases_truth_is_what_trained_localisers_measure(shards):
    losses, moves = one_step(shards, PaperTraining(100, 2, supervised=True, start_from="paper"))

    assert losses["flow"] < 1.2  # an error of one pixel in each transformer would make it 2
    assert all(most(moves, part) > 0 for part in ("steering", *(f"transformers.{level}." for level in range(5))))


def test_the_papers_losses_reach_every_part_and_the_transformers_at_their_share_of_the_rate(shards):
    training = PaperTraining(100, run_length=1, start_from="paper", transformer_rate_share=0.1, perceptual_weight=0)

    _, moves = one_step(shards, training)

    for part in ("decoder", "d1.", "d2."):  # Adam's first step is as long as its rate
        assert most(moves, part) == pytest.approx(2e-4, rel=0.05), part
    for part in ("encoder", "steering", *(f"transformers.{level}." for level in range(5))):
        assert most(moves, part) == pytest.approx(2e-5, rel=0.05), part


@pytest.mark.parametrize("change", [{"transformers": (1, 3)}, {"history_length": 1}, {"history_length": 2}])
def test_an_untrained_network_of_any_shape_changes_no_frame(change):
    generator = starting_generator(replace(SHIPPED, **change), "compact")
    squares = np.random.default_rng(0).integers(0, 256, (3, 256, 256), np.uint8)

    transforms = generator.start_video(Framing(1)).transforms(squares, np.arange(3) / 5)

    assert (transforms == np.eye(3)).all()


def test_settings_that_do_not_go_together_are_refused():
    with pytest.raises(UsageError, match="--supervised needs --localiser aligning"):
        TrainingPlan("paper", PaperSettings(), PaperTraining(supervised=True))
    with pytest.raises(UsageError, match=r"--start-from paper holds another network.*width=4"):
        starting_generator(replace(SHIPPED, width=8), "paper")
