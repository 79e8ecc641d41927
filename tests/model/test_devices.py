"""Device-neutral code, on the CPU and, where there is one, on a GPU."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import LATTICE
from steadyreel.core.thumbnail import square
from steadyreel.core.warp import warp_planes
from steadyreel.model.catalog import RECIPE_NAMES
from steadyreel.model.compact.basis import Basis
from steadyreel.model.gpu import graphs
from steadyreel.model.gpu.graphs import CudaGraphed
from steadyreel.model.gpu.self_check import SelfCheck
from steadyreel.model.gpu.warp import DeviceWarp
from tests.cameras import ASPECT, grey, plain_take
from tests.generators import generator_of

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
    doubled = CudaGraphed(lambda values: [2 * values])
    results = [doubled(torch.full((size,), value, device=device))[0] for size, value in ((2, 1.0), (2, 2.0), (1, 3.0))]
    assert [result.tolist() for result in results] == [[2, 2], [4, 4], [6]]


@pytest.mark.parametrize("kind", ["compact", "regressing", "measuring"])
def test_a_step_stays_on_its_device_and_never_reads_a_value(kind, monkeypatch):
    """A CUDA graph can do neither. On torch's meta device, which has shapes but no values, both are errors."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which does not know that device
    generator = generator_of(kind).to("meta")
    if kind == "compact":
        frames, rows = (
            torch.empty(3, 1, 256, 256, dtype=torch.uint8, device="meta"),
            torch.empty(4, 1, 4, device="meta"),
        )
        basis = Basis.of([ASPECT], generator.device)
        results = generator.step(frames, *basis, *generator.step(frames, *basis)[3:])
        results += generator.steering_step(rows, *generator.steering_step(rows)[1:])
    else:
        frames = torch.empty(3, 256, 256, 3, dtype=torch.uint8, device="meta")
        results = generator.step(frames, torch.empty(3, 5, 256, 256, device="meta"))
    assert len(results[0]) == 3 and all(each.is_meta for each in results)


@needs_cuda
@pytest.mark.parametrize("kind", ["compact", "regressing", "measuring", "paper"])
def test_cuda_follows_within_a_tenth_of_a_pixel_of_the_cpu_at_1080p(kind):
    pictures, results = list(plain_take().unstable_frames()), []
    squares = np.stack([square(each) for each in (grey(pictures) if kind in RECIPE_NAMES else pictures)])
    for device in ("cpu", "cuda"):
        estimator = generator_of(kind).to(device).start_video(Framing(ASPECT))
        for numbers in np.arange(24).reshape(3, 8):
            motion = estimator.measure(squares[numbers], numbers / 30)
            results.append([motion.flow, estimator.steer(motion, numbers / 30)])
    assert np.abs(np.subtract(results[:3], results[3:])).max() * 960 < 0.1
    assert CudaGraphed.off_because is None


@on_each_device
@pytest.mark.parametrize("kind", RECIPE_NAMES)
def test_every_part_passes_its_self_check(device, kind):
    check, on_cpu = SelfCheck(device, is_strict=True), generator_of(kind)
    generator, warper = check.generator_and_warper(on_cpu)
    assert generator is not on_cpu and isinstance(warper, DeviceWarp) and check.fallbacks == []


def test_a_step_on_a_gpu_has_neither_tf32_nor_magma_and_the_caller_keeps_both(monkeypatch):
    def choices():
        return torch.backends.cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision, solvers[-1]

    solvers = ["magma"]
    monkeypatch.setattr(
        torch.backends.cuda, "preferred_linalg_library", lambda *name: solvers.extend(name) or solvers[-1]
    )
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(graphs, "_is_gpu", lambda device: True)
    monkeypatch.setattr(CudaGraphed, "off_because", "this test")
    before = choices()
    assert CudaGraphed(lambda values: choices())(torch.zeros(1)) == ("ieee", "ieee", "cusolver")
    assert choices() == before and torch.backends.cudnn.allow_tf32
