"""A whole run on a GPU whose parts fail."""

import json

import pytest
import torch

import steadyreel
from steadyreel.store.metrics.sql import read_rows
from steadyreel.store.places import Place
from tests.clips import shaky_clip
from tests.gpus import pretend_nvenc

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that fails on `cuda`")


@pytest.fixture
def uploads(tmp_path):
    (tmp_path / "uploads").mkdir()
    for seed in range(2):
        shaky_clip(tmp_path / f"uploads/{seed}.mp4", 16, seed=seed)
    return tmp_path / "uploads"


@pytest.fixture
def broken_gpu(monkeypatch):
    monkeypatch.setattr("steadyreel.runtime.gpu.has_gpu", lambda: True)
    monkeypatch.setattr("steadyreel.stages.stabilize.run._GPU_REPAID_BYTES", 0)
    monkeypatch.setattr("steadyreel.runtime.sizing.CUDA_BYTES", 0)
    monkeypatch.setattr("steadyreel.model.gpu.graphs.CudaGraphed.off_because", None)


def stabilize(uploads, output, **settings):
    summary = steadyreel.stabilize(uploads, uploads.parent / output, in_process=True, quiet=True, threads=1, **settings)
    return summary, {path.name: path.read_bytes() for path in (uploads.parent / output / "videos").iterdir()}


def test_a_gpu_that_cannot_be_used_gives_the_cpus_videos_and_is_named_once(uploads, broken_gpu):
    summary, videos = stabilize(uploads, "auto")

    assert summary.counts == {"stabilized": 2} and videos == stabilize(uploads, "cpu", device="cpu")[1]
    assert [warning.partition(",")[0] for warning in summary.warnings] == [
        "frames are warped on the CPU",
        "the generator runs on the CPU",
    ]
    assert json.loads((uploads.parent / "auto/runs/latest-stabilize.json").read_text())["warnings"] == summary.warnings
    assert read_rows(Place.of(uploads.parent / "auto"))["device"].to_pylist() == ["cpu"] * 2
    with pytest.raises(steadyreel.UsageError, match="--device cuda"):
        stabilize(uploads, "cuda", device="cuda")


def test_a_video_on_which_nvenc_fails_is_the_cpus_and_costs_no_attempt(uploads, broken_gpu, monkeypatch):
    pretend_nvenc(monkeypatch, fail_at=10)
    summary, videos = stabilize(uploads, "auto")

    assert (summary.counts, summary.retries) == ({"stabilized": 2}, 0)
    assert videos == stabilize(uploads, "cpu", device="cpu")[1]
    assert sum("NVENC" in warning for warning in summary.warnings) == 1


def test_a_short_run_does_not_wait_for_the_gpu(uploads, broken_gpu, monkeypatch):
    monkeypatch.setattr("steadyreel.stages.stabilize.run._GPU_REPAID_BYTES", 10**6)

    assert stabilize(uploads, "out", limit=1)[0].warnings == []


def test_a_worker_without_a_gpu_tries_no_hardware_codec(uploads, monkeypatch):
    pretend_nvenc(monkeypatch, fail_at=0)
    summary, _ = stabilize(uploads, "out", limit=1)

    assert (summary.counts, summary.warnings) == ({"stabilized": 1}, [])


def test_the_stabilizer_checks_itself_too(broken_gpu):
    with pytest.warns(UserWarning, match="the generator runs on the CPU"):
        steadyreel.Stabilizer()
    for device, words in (("cuda", "failed the check"), ("mps", "must be one of auto, cpu, cuda")):
        with pytest.raises(steadyreel.UsageError, match=words):
            steadyreel.Stabilizer(device=device)


def test_a_driver_without_a_cuda_build_of_torch_is_no_gpu(monkeypatch):
    monkeypatch.setattr("steadyreel.runtime.gpu.has_driver", lambda: True)
    steadyreel.Stabilizer()
    with pytest.raises(steadyreel.UsageError, match="no GPU that its build of torch can use"):
        steadyreel.Stabilizer(device="cuda")
