"""The weights that ship, on their own history."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import warps_of
from steadyreel.core.thumbnail import square
from steadyreel.core.warp import warped
from steadyreel.model.catalog import shipped_weights
from steadyreel.model.history import frames_aged
from steadyreel.model.paper.aligning.room import Room, home_of, sizes_of
from steadyreel.model.paper.aligning.simulation import steered
from steadyreel.model.paper.layers import signed
from steadyreel.model.weights import load_generator
from tests.cameras import ASPECT, assert_framed, grey, motion_from, plain_take, share_left

FRAMING = Framing(ASPECT)
TIMES_S = np.arange(40) / 30


@pytest.fixture(scope="module")
def generator():
    return load_generator(shipped_weights("paper"))


@pytest.fixture(scope="module")
def take():
    return plain_take(len(TIMES_S), seed=3, shake_size=0.015)


@pytest.fixture(scope="module")
def squares(take):
    return np.stack([square(each) for each in grey(take.unstable_frames())])


@pytest.fixture(scope="module")
def result(generator, squares):
    estimator = generator.start_video(FRAMING)
    motion = estimator.measure(squares, TIMES_S)
    return motion, estimator.steer(motion, TIMES_S)


def test_they_are_small_and_have_five_transformers_and_five_frames_of_history(generator):
    assert shipped_weights("paper").stat().st_size < 10e6
    assert (len(generator.localisers.transformers), generator.settings.history_length) == (5, 5)


def test_they_measure_the_motion_and_take_out_half_the_shake(take, result):
    motion, warps = result

    assert np.abs(motion.flow - take.true_flow()).mean() * 128 < 0.15
    assert np.flatnonzero(motion.cut).tolist() == [0]
    assert share_left(motion_from(take.true_flow()), TIMES_S, warps) < 0.5
    assert_framed(warps, FRAMING.min_crop)


def test_the_warps_in_any_portions_are_the_networks_on_five_generated_frames(generator, squares, result):
    """Frame by frame and with nothing kept but those frames, so no warp depends on a later frame or on the motion."""
    frames, room = signed(torch.from_numpy(squares[:34]))[:, None, None], Room.of([FRAMING], generator.device)
    steady, transforms = [frames[0]], []
    for frame, history in zip(frames, frames_aged(TIMES_S, range(34), generator.settings.history_ages_s), strict=True):
        generated = generator(frame.expand(1, 3, -1, -1), torch.cat([steady[n] for n in history], dim=1), room)
        steady += [generated.frame[:, :1]] if transforms else []
        transforms.append(generated.transform[0].numpy())

    np.testing.assert_allclose(warps_of(np.array(transforms) @ home_of(FRAMING)), result[1][:34], atol=1e-3)


def test_a_cut_forgets_the_history(generator, squares, result):
    joined, times_s = np.concatenate([squares[:5, ::-1].mT, squares[:4]]), TIMES_S[:9]
    estimator = generator.start_video(FRAMING)

    motion = estimator.measure(joined, times_s)
    warps = estimator.steer(replace(motion, flow=np.nan * motion.flow), times_s)

    assert np.flatnonzero(motion.cut).tolist() == [0, 5]
    np.testing.assert_allclose(warps[5:], result[1][:4], atol=1e-4)


def test_the_localisers_follow_a_pan_of_over_a_third_of_the_frame(generator, squares):
    pair = torch.from_numpy(np.stack([squares[0], np.roll(squares[0], 92, axis=1)]))[:, None]

    flow, *_ = generator.motion_step(pair, Room.of([FRAMING], generator.device).mixes)

    assert (128 * flow[0, 4, 2]).tolist() == pytest.approx([92, 0], abs=1)


@pytest.mark.parametrize("min_crop", [0.85, 1])
def test_blank_frames_stay_where_they_are(generator, min_crop):
    blank, estimator = np.zeros((3, 256, 256), np.uint8), generator.start_video(Framing(ASPECT, min_crop))

    np.testing.assert_allclose(estimator.transforms(blank, np.arange(3) / 5), np.tile(np.eye(3), (3, 1, 1)), atol=1e-3)


def test_a_generated_frame_is_the_warped_frame_with_no_border(generator, squares):
    frame, transform = signed(torch.from_numpy(squares[:1]))[:, None], torch.eye(3)[None].clone()
    transform[0, 0, 2] = 16 / 128

    generated = generator.decoder(frame, generator.localisers.encoded(frame), transform)

    torch.testing.assert_close(generated[..., 4:-4, :-20], frame[..., 4:-4, 16:-4], atol=1e-4, rtol=0)
    assert (generated[..., -16:] - frame[..., -16:]).abs().mean() < 0.5 * (frame[..., -16:] + 1).mean()


def test_a_steady_pan_does_not_jerk_where_history_falls_between_two_frames(generator, squares):
    times_s = np.arange(36) / 15 + np.random.default_rng(0).normal(0, 1e-4, 36)  # 7/30 s is three frames and a half
    views = np.tile(np.diag([0.7, 0.7, 1]), (len(times_s), 1, 1))
    views[:, 0, 2] = 0.15 * (times_s - 1.2)
    pan = np.stack([warped(squares[0], view) for view in warps_of(views)])

    shifts_px = 128 * generator.start_video(FRAMING).transforms(pan, times_s)[:, 0, 2]

    assert np.abs(np.diff(shifts_px[18:], 2)).mean() < 0.15


@pytest.mark.parametrize("framing", [Framing(9 / 16, 0.7), Framing(ASPECT, 0.95), Framing(1, 1)])
def test_the_network_itself_keeps_within_any_crop(framing):
    room, poses = Room.of([framing], torch.device("cpu")), 3 * torch.randn(200, 6, generator=torch.manual_seed(0))
    poses[:, 2:] /= 10

    warps = warps_of(room.transform(room.confined(poses)).numpy() @ home_of(framing))

    assert np.abs(warps).max() < 1.001


def test_the_loop_neither_drifts_nor_rings_over_five_minutes(generator):
    """On poses alone, with errors in every measurement. The camera shakes, and stands still for the last 20 seconds."""
    cameras = torch.randn(9000, 1, 6, generator=torch.manual_seed(0)) * 0.004 / torch.tensor(sizes_of(FRAMING)).float()
    cameras[..., 2:] /= 10
    errors = 0.05 * cameras.std(dim=0)[..., None] * torch.randn(9000, 1, 6, 2)
    cameras[-600:] = errors[-600:] = 0

    views = steered(generator.steering, 5, cameras, errors, torch.full((9000, 1), -1.0))[:, 0, :2]

    for minute in views[:-600].split(1800):
        assert minute.diff(2, dim=0).std() < 0.5 * cameras[:1800, 0, :2].diff(2, dim=0).std()
    assert views[-30:].abs().max() < 0.01


def test_a_step_stays_on_its_device_and_never_reads_a_value(monkeypatch):
    """A CUDA graph can do neither. On torch's meta device, which has shapes but no values, both are errors."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    generator = load_generator(shipped_weights("paper"), "meta")
    room, frames = Room.of([FRAMING], generator.device), torch.empty(3, 1, 256, 256, dtype=torch.uint8, device="meta")
    history = (torch.empty(3, *shape, device="meta") for shape in ((2, 256, 256), (6, 3), (2, 2)))

    results = generator.step(frames, *history, *room) + generator.motion_step(frames, room.mixes)

    assert [len(each) for each in results if each.is_meta] == [3, 3, 3, 2, 2, 2]
