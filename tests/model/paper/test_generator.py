import numpy as np
import pytest
import torch

from steadyreel.core.mesh import warps_of
from steadyreel.core.thumbnail import square
from steadyreel.core.warp import warped
from steadyreel.model.paper.generator import PaperGenerator
from steadyreel.model.paper.layers import grey, signed
from steadyreel.model.paper.measuring import PICTURE_SIDES, affine_offsets
from steadyreel.model.paper.settings import PaperSettings
from steadyreel.model.paper.transformer import warp
from tests.pairs import scenery


def as_tensor(rgb):
    return signed(torch.from_numpy(square(rgb)).permute(2, 0, 1)[None])


def watch(modules):
    """The inputs and the output of each call of these modules, as they happen."""
    calls = []
    for module in modules:
        module.register_forward_hook(lambda _, inputs, output: calls.append((inputs, output)))
    return calls


def turned(seed):
    """A narrow generator whose five transformers each give another fixed transform."""
    torch.manual_seed(seed)
    generator = PaperGenerator(PaperSettings(width=2)).requires_grad_(False)
    for localiser in generator.localisers.values():
        localiser.head.bias += 0.04 * torch.randn(6)
    return generator


def test_the_shapes_of_figure_2():
    generator = PaperGenerator(PaperSettings()).requires_grad_(False)
    localisers = watch(generator.localisers.values())
    summaries = watch(localiser.summarise for localiser in generator.localisers.values())
    innermost, decoder = watch(generator.encoder[level] for level in "567"), watch(generator.decoder)

    generated = generator(torch.zeros(1, 3, 256, 256), torch.zeros(1, 5, 256, 256))

    levels = [(64, 128, 128), (128, 64, 64), (256, 32, 32), (512, 16, 16), (512, 8, 8), (512, 4, 4), (512, 2, 2)]
    assert [frame.shape[1:] for (frame, _), _ in localisers] == [(3, 256, 256), *levels[:4]]
    assert [history.shape[1:] for (_, history), _ in localisers] == [(5, 256, 256), *levels[:4]]
    assert [output.shape[1:] for _, output in summaries] == [(16, 4, 4)] * 5
    assert [output.shape[1:] for _, output in innermost] == levels[4:]
    assert [output.shape[1:] for _, output in decoder] == levels[5::-1]
    assert decoder[1][0][0].shape[1:] == (1024, 4, 4)
    assert generated.frame.shape == (1, 3, 256, 256)


@pytest.mark.parametrize("localiser", ["regressing", "measuring"])
def test_it_starts_as_the_identity_and_history_reaches_only_the_transformers(localiser):
    generator, frame = PaperGenerator(PaperSettings(2, localiser)), as_tensor(scenery())

    one, other = (generator(frame, grey(as_tensor(scenery(seed))).repeat(1, 5, 1, 1)) for seed in (1, 2))

    assert torch.equal(one.transform[0], torch.eye(3))
    assert torch.equal(one.frame, other.frame)


def test_the_two_streams_share_their_convolutions():
    generator, luma = PaperGenerator(PaperSettings(width=2)), grey(as_tensor(scenery()))
    localisers = watch(generator.localisers[level] for level in "1234")

    generator(luma.repeat(1, 3, 1, 1), luma.repeat(1, 5, 1, 1))

    assert len(localisers) == 4
    for (frame, history), _ in localisers:
        torch.testing.assert_close(frame, history, atol=1e-3, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_the_composed_transform_moves_a_wide_frame_as_the_five_warps_move_its_square(seed):
    full_size = np.kron(scenery(seed), np.ones((4, 4, 1), np.uint8))
    frame = as_tensor(full_size)
    generated = turned(seed)(frame, torch.zeros(1, 5, 256, 256))
    chained = frame
    for step in generated.steps.values():
        chained = warp(chained, step)

    def miss(transform):
        in_one_go = as_tensor(warped(full_size, warps_of(transform[0].numpy())))
        return (in_one_go - chained)[..., 64:-64, 64:-64].abs().mean()

    backwards = torch.linalg.multi_dot([step[0] for step in reversed(generated.steps.values())])[None]
    assert full_size.shape == (360, 640, 3)
    assert miss(generated.transform) < min(0.02, miss(backwards) / 2)


def test_each_skip_is_warped_by_its_own_transformer_and_all_later_ones():
    generator = turned(seed=0)
    encoded, joined = watch(generator.localisers.values()), watch([*generator.decoder, generator.last])

    steps = generator(as_tensor(scenery()), torch.zeros(1, 5, 256, 256)).steps

    for level in (1, 2, 3, 4):
        skip, onward = encoded[level][0][0], torch.eye(3)
        for later in range(level, 5):
            onward = onward @ steps[later]
        torch.testing.assert_close(joined[-level][0][0].chunk(2, dim=1)[1], warp(skip, onward), atol=1e-3, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_offsets_are_measured_within_half_a_pixel(seed):
    true = torch.eye(3)[None].clone()
    true[0, :2] += 0.025 * torch.randn(2, 3, generator=torch.Generator().manual_seed(seed))
    moving = grey(as_tensor(scenery(seed)))

    offsets = affine_offsets(moving, 0.7 * warp(moving, true, "reflection") + 0.1, PICTURE_SIDES)

    assert (torch.eye(3) + offsets - true).abs().max() * 128 < 0.5
