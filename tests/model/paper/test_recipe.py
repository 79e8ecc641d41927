from dataclasses import replace

import huggingface_hub
import pytest
import torch
from huggingface_hub.errors import LocalEntryNotFoundError
from torch import nn

from steadyreel.errors import UsageError
from steadyreel.model.data.stream import BatchStream
from steadyreel.model.paper.layers import grey, signed
from steadyreel.model.paper.perceptual import PerceptualLoss
from steadyreel.model.paper.recipe import PaperRecipe
from steadyreel.model.paper.settings import PaperSettings, PaperTraining
from tests.pairs import pair_table, shards_of, tiny_plan, tiny_vgg

NARROW = PaperSettings(width=2)


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return shards_of(tmp_path_factory.mktemp("shards"), [pair_table("no truth", 20, truth=False)])


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    vgg = tiny_vgg(tmp_path_factory.mktemp("vgg") / "vgg.safetensors")
    return tiny_plan(100, perceptual_weight=100.0, perceptual_network=vgg).training


def prepared(shards, settings, training):
    torch.manual_seed(0)
    recipe = PaperRecipe(settings, training)
    return recipe, BatchStream(shards, recipe.needs, seed=0).batch(0)


@pytest.mark.parametrize("localiser", ["regressing", "measuring"])
def test_every_transformer_and_both_discriminators_get_gradients_and_update(shards, training, localiser):
    recipe, batch = prepared(shards, replace(NARROW, localiser=localiser), training)
    before = {name: parameter.clone() for name, parameter in recipe.named_parameters()}

    outputs = list(recipe.learn(batch, 0))

    watched = (*(f"generator.localisers.{level}." for level in range(5)), "d1.", "d2.")
    assert all(any(name.startswith(part) for name in before) for part in watched)
    for name, parameter in recipe.named_parameters():
        assert parameter.grad.abs().sum() > 0, name
        assert not torch.equal(parameter, before[name]), name
    assert set(outputs[0].losses) == {"l1", "perceptual", "d1", "d2", "d1_own", "d2_own"}
    assert outputs[0].strip().shape == (4, 3, 256, 256)


@pytest.mark.parametrize("loss", ["l1", "perceptual", "d1", "d2"])
def test_each_loss_alone_reaches_the_transformers(shards, training, loss):
    others = {f"{name}_weight": 0.0 for name in ("l1", "perceptual", "d1", "d2") if name != loss}
    recipe, batch = prepared(shards, NARROW, replace(training, **others))

    next(recipe.learn(batch, 0))

    assert all(localiser.head.bias.grad.any() for localiser in recipe.generator.localisers.values())
    assert set(recipe.optimizers) == {"generator"} | {loss} & {"d1", "d2"}


@pytest.mark.parametrize("own_history", [False, True])
def test_d2_sees_the_frames_just_generated_and_history_is_generated_only_on_request(shards, training, own_history):
    recipe, batch = prepared(shards, NARROW, replace(training, run_length=9, own_history=own_history, d1_weight=0.0))
    generated, histories, adjacent = [], [], []
    recipe.generator.register_forward_pre_hook(lambda _, inputs: histories.append(inputs[1][0]))
    recipe.generator.register_forward_hook(lambda *call: generated.append(grey(call[2].frame)[0, 0]))
    recipe.discriminators["d2"].register_forward_pre_hook(lambda _, inputs: adjacent.append(inputs[0][0]))

    list(recipe.learn(batch, 0))

    true_history = signed(batch.frames["history"].pixels[0, -5:, 0])
    assert torch.equal(adjacent[-1], torch.stack(generated[7:2:-1]))
    assert torch.equal(histories[8][0], generated[1] if own_history else true_history[0])


@pytest.mark.parametrize(
    "change", [*({"transformers": tuple({0, 1, 2, 3, 4} - {out})} for out in range(5)), {"history_length": 3}]
)
def test_an_ablated_network_trains(shards, training, change):
    settings = replace(NARROW, **change)
    recipe, batch = prepared(shards, settings, training)

    output = next(recipe.learn(batch, 0))

    assert all(loss.isfinite() for loss in output.losses.values())
    assert sorted(map(int, recipe.generator.localisers)) == sorted(settings.transformers)


def test_the_defaults_are_the_published_ones():
    defaults = PaperTraining()
    recipe = PaperRecipe(PaperSettings(width=8), replace(defaults, perceptual_weight=0.0))
    rates = []
    for epoch in (0, 20, 30, 40):
        optimizer = recipe.optimizers["d1"]
        optimizer.updates = epoch * 30_000
        optimizer.step(sum(parameter.sum() for parameter in recipe.d1.parameters()))
        rates.append(optimizer.rate)

    assert (defaults.steps, defaults.batch_size, defaults.perceptual_network) == (1_200_000, 1, "vgg19")
    assert (defaults.l1_weight, defaults.perceptual_weight) == (100, 100)
    assert rates == pytest.approx([2e-4, 2e-4, 1e-4, 0])
    assert all(optimizer.optimizer.defaults["betas"] == (0.5, 0.999) for optimizer in recipe.optimizers.values())
    assert recipe.generator.encoder["5"][0].weight.std().item() == pytest.approx(0.02, rel=0.05)
    assert sum(isinstance(layer, nn.Conv2d) for layer in recipe.d2.modules()) == 8


def test_without_vgg19_the_error_names_the_flag(monkeypatch):
    def unreachable(*_):
        raise LocalEntryNotFoundError("no connection")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)

    with pytest.raises(UsageError, match=r"timm/vgg19.*--perceptual-network"):
        PaperRecipe(NARROW, PaperTraining())


def test_a_file_that_is_no_vgg_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("not a network")

    with pytest.raises(UsageError, match="--perceptual-network"):
        PerceptualLoss(str(tmp_path / "notes.txt"), blocks=5, side=256)
