"""Each part of the GPU path, with a fault put into it. The CPU stands in for the GPU."""

from contextlib import nullcontext

import numpy as np
import pytest

from steadyreel.core.crop import Framing
from steadyreel.core.warp import warp_planes
from steadyreel.errors import UsageError
from steadyreel.model.compact.generator import CompactGenerator
from steadyreel.model.compact.settings import SHIPPED_WEIGHTS
from steadyreel.model.gpu import graphs
from steadyreel.model.gpu.graphs import CudaGraphed
from steadyreel.model.gpu.self_check import SelfCheck
from steadyreel.model.gpu.warp import DeviceWarp
from steadyreel.model.weights import load_generator


@pytest.fixture
def on_cpu(monkeypatch):
    """The generator. A copy that is moved to a device takes the GPU's way, with graphs that just run its step."""

    def moved(generator, device):
        generator.is_moved = True
        return generator

    def call(graphed, *inputs):
        monkeypatch.setattr(graphs, "_is_gpu", lambda _: hasattr(graphed._step.__self__, "is_moved"))
        return plain_call(graphed, *inputs)

    generator, plain_call = load_generator(SHIPPED_WEIGHTS), CudaGraphed.__call__
    monkeypatch.setattr(CompactGenerator, "to", moved)
    monkeypatch.setattr(CudaGraphed, "__call__", call)
    monkeypatch.setattr(CudaGraphed, "off_because", None)
    monkeypatch.setattr(CudaGraphed, "_record", lambda graphed, examples: graphed._step)
    monkeypatch.setattr(graphs, "_as_on_the_cpu", nullcontext)
    return generator


def cuda_error(*_):
    raise RuntimeError("CUDA error: operation not permitted\nCompile with TORCH_USE_CUDA_DSA")


def stale_graph(graphed, examples):
    results = graphed._step(*examples)
    return lambda *inputs: results


def step_that_errs(px, when=lambda generator: hasattr(generator, "is_moved"), step=CompactGenerator.step):
    def erring(generator, *tensors):
        flow, *rest = step(generator, *tensors)
        return [flow + px / 960 if when(generator) else flow, *rest]

    return erring


def warp_that_errs(px):
    return lambda _, sources, warp, *rest: warp_planes(sources, warp + px / 960, *rest)


@pytest.mark.parametrize(
    ("owner", "name", "faulty", "said"),
    [
        (
            CudaGraphed,
            "_record",
            cuda_error,
            "without CUDA graphs, which is slower: CUDA error: operation not permitted",
        ),
        (CudaGraphed, "_record", stale_graph, "without CUDA graphs, which is slower: it is"),
        (CompactGenerator, "step", step_that_errs(0.15), "the generator runs on the CPU"),
        (CompactGenerator, "step", step_that_errs(float("nan")), "the generator runs on the CPU"),
        (CompactGenerator, "to", cuda_error, "the generator runs on the CPU"),
        (DeviceWarp, "__call__", warp_that_errs(0.15), "frames are warped on the CPU"),
        (DeviceWarp, "__call__", cuda_error, "frames are warped on the CPU"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_only_the_part_that_fails_is_replaced(on_cpu, monkeypatch, owner, name, faulty, said):
    monkeypatch.setattr(owner, name, faulty)
    check = SelfCheck("cpu", is_strict=False)
    generator, warper = check.generator_and_warper(on_cpu)

    [fallback] = check.fallbacks
    assert said in fallback and "\n" not in fallback
    assert (generator is on_cpu, warper is warp_planes) == (owner is CompactGenerator, owner is DeviceWarp)


@pytest.mark.parametrize(
    ("owner", "name"), [(CudaGraphed, "_record"), (CompactGenerator, "to"), (DeviceWarp, "__call__")]
)
def test_a_part_that_fails_is_an_error_where_the_gpu_was_demanded(on_cpu, monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, cuda_error)
    with pytest.raises(UsageError, match=r"--device cuda: .* failed the check"):
        SelfCheck("cpu", is_strict=True).generator_and_warper(on_cpu)


def test_float16_is_given_up_before_the_graphs_or_the_gpu(on_cpu, monkeypatch):
    erring = step_that_errs(0.15, lambda generator: hasattr(generator, "is_moved") and generator.in_float16)
    monkeypatch.setattr(CompactGenerator, "step", erring)
    on_cpu.in_float16, check = True, SelfCheck("cpu", is_strict=False)

    assert not check.generator(on_cpu).in_float16
    assert [fallback.partition(",")[0] for fallback in check.fallbacks] == ["the generator runs in float32"]


def test_a_graph_that_fails_after_the_check_is_reported_too(on_cpu, monkeypatch):
    check = SelfCheck("cpu", is_strict=False)
    generator = check.generator(on_cpu)
    assert check.fallbacks == []

    monkeypatch.setattr(CudaGraphed, "_record", cuda_error)
    squares = np.zeros((3, 256, 256), np.uint8)
    assert len(generator.start_video(Framing(1.0)).measure(squares, np.arange(3) / 30)) == 3
    assert len(check.fallbacks) == 1
