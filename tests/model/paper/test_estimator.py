from dataclasses import replace

import numpy as np
import pytest
import torch

from steadyreel.core.crop import Framing, crop_of
from steadyreel.core.motion import Motion
from steadyreel.core.path.residual_shake import expected_shake
from steadyreel.core.thumbnail import square
from steadyreel.model.paper.generator import PaperGenerator
from steadyreel.model.paper.layers import grey, signed
from steadyreel.model.paper.settings import PaperSettings
from tests.pairs import shaken

FRAMING = Framing(16 / 9)
TIMES_S = np.arange(36) / 30


@pytest.fixture(scope="module")
def video():
    _, unstable, _, flow = shaken(len(TIMES_S))
    return np.stack([square(frame) for frame in unstable]), flow


@pytest.fixture
def generator():
    """Set by hand to undo as much as it may of the offset that it measures."""
    torch.manual_seed(0)
    generator = PaperGenerator(PaperSettings(2, "measuring", transformers=(0,))).requires_grad_(False)
    generator.localisers["0"].gain.fill_(1.0)
    return generator


def test_generated_frames_become_the_history_after_the_repeated_first_frame(generator, video):
    calls = []
    generator.register_forward_hook(lambda _, inputs, output: calls.append((inputs[1], grey(output.frame)[:, 0])))

    generator.start_video(FRAMING).measure(video[0], TIMES_S)

    histories, generated = (torch.cat(parts) for parts in zip(*calls, strict=True))
    first = grey(signed(torch.from_numpy(video[0][0]).permute(2, 0, 1)))
    assert torch.equal(histories[3], first.expand(5, -1, -1))
    assert torch.equal(histories[15], torch.cat([generated[[8, 2]], first, first, first]))
    assert torch.equal(histories[35], generated[[28, 22, 16, 10, 4]])


def test_the_result_is_the_same_in_any_portions_and_so_uses_no_later_frame(generator, video):
    whole = generator.start_video(FRAMING).measure(video[0], TIMES_S)
    estimator = generator.start_video(FRAMING)

    parts = [estimator.measure(video[0][part], TIMES_S[part]) for part in np.split(np.arange(36), [1, 2, 20, 33, 34])]

    np.testing.assert_allclose(Motion.joined(parts).flow, whole.flow, atol=2e-3)
    assert Motion.joined(parts).cut.tolist() == whole.cut.tolist() == [True] + [False] * 35


def test_the_motion_and_the_warps_are_what_the_transforms_imply(generator, video):
    squares, flow, times_s = video[0][:8], video[1][:8], TIMES_S[:8]  # while the first frame is all its history
    estimator = generator.start_video(FRAMING)

    motion = estimator.measure(squares, times_s)
    warps = estimator.steer(motion, times_s)

    before, after = (
        expected_shake(replace(motion, flow=flow), times_s, FRAMING.aspect, each) for each in (None, warps)
    )
    share = generator.localisers["0"].most_gain
    np.testing.assert_allclose(motion.flow, share * flow, atol=0.005)
    assert after.mean() == pytest.approx((1 - share) * before.mean() / FRAMING.min_crop, rel=0.1)


def test_no_transform_takes_a_warp_past_the_crop_limit(generator, video):
    generator.localisers["0"].most_gain = 30.0
    estimator = generator.start_video(FRAMING)

    warps = estimator.steer(estimator.measure(video[0][:8], TIMES_S[:8]), TIMES_S[:8])

    assert np.abs(warps).max() <= 1 + 1e-9
    assert crop_of(warps).min() >= FRAMING.min_crop - 1e-9
