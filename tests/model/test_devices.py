"""Device-neutral code, on the CPU and, where there is one, on a GPU."""

import numpy as np
import pytest
import torch

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import LATTICE
from steadyreel.core.thumbnail import square
from steadyreel.core.warp import warp_planes
from steadyreel.model.compact.settings import SHIPPED_WEIGHTS
from steadyreel.model.device_warp import DeviceWarp
from steadyreel.model.replay import Replayed
from steadyreel.model.weights import load_generator
from tests.cameras import ASPECT, grey, plain_take

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])


@on_each_device
@pytest.mark.parametrize(("sample", "top"), [(np.uint8, 256), (np.uint16, 1024)])
@pytest.mark.parametrize("size", [(360, 640), (36, 64)])
def test_the_device_warp_matches_opencvs(device, sample, top, size):
    rng = np.random.default_rng(0)
    planes, warp = rng.integers(0, top, (2, *size)).astype(sample), LATTICE + rng.normal(0, 0.02, LATTICE.shape)
    wanted, got = np.empty_like(planes), np.empty_like(planes)
    warp_planes(list(planes), warp, list(wanted), "linear", (-0.25, 0))
    DeviceWarp(torch.device(device))(list(planes), warp, list(got), "linear", (-0.25, 0))
    assert np.abs(wanted.astype(int) - got).max() <= 1


@on_each_device
def test_a_replayed_step_takes_new_values_and_shapes_and_keeps_old_results(device):
    doubled = Replayed(lambda values: [2 * values])
    results = [doubled(torch.full((size,), value, device=device))[0] for size, value in ((2, 1.0), (2, 2.0), (1, 3.0))]
    assert [result.tolist() for result in results] == [[2, 2], [4, 4], [6]]


@needs_cuda
@pytest.mark.filterwarnings("error:running without CUDA graphs")
def test_cuda_measures_within_a_tenth_of_a_pixel_of_the_cpu_at_1080p():
    squares, flows = np.stack([square(each) for each in grey(plain_take().unstable_frames())]), []
    for device in ("cpu", "cuda"):
        follower = load_generator(SHIPPED_WEIGHTS, device).follow(Framing(ASPECT))
        flows.append([follower.measure(squares[each], each / 30).flow for each in np.arange(24).reshape(3, 8)])
    assert np.abs(np.subtract(*flows)).max() * 960 < 0.1
