"""CUDA graphs. A generator's step is hundreds of tiny kernels, which take longer to launch than to run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

Step = Callable[..., Sequence[Tensor]]

_WARM_UP_RUNS = 3  # libraries choose their kernels and make their plans at first use, which cannot be recorded


class CudaGraphed:
    """A pure function of tensors. On a GPU it is recorded once for each set of shapes, and then replayed."""

    off_because: ClassVar[str | None] = None
    """A recording that fails can leave torch's allocator unfit for another, so one fault ends them in the process."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._shared: tuple[torch.cuda.Stream, Any] | None = None
        self._recordings: dict[tuple[torch.Size, ...], Step] = {}

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        device = inputs[0].device
        if not _is_gpu(device):
            return self._step(*inputs)
        shapes = tuple(each.shape for each in inputs)
        with _as_on_the_cpu(device):
            if not CudaGraphed.off_because and shapes not in self._recordings:
                try:
                    self._recordings[shapes] = self._record(inputs)
                except RuntimeError as error:
                    CudaGraphed.off_because = first_line(error)
            return (self._step if CudaGraphed.off_because else self._recordings[shapes])(*inputs)

    def _record(self, examples: Sequence[Tensor]) -> Step:
        # Recordings never run at once, so they can share their working memory, which belongs to a stream.
        stream, pool = self._shared = self._shared or (torch.cuda.Stream(), torch.cuda.graph_pool_handle())
        slots, graph = [each.clone() for each in examples], torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_RUNS):
                self._step(*slots)
            with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                results = self._step(*slots)
        torch.cuda.current_stream().wait_stream(stream)

        def replay(*inputs: Tensor) -> Sequence[Tensor]:
            for slot, given in zip(slots, inputs, strict=True):
                slot.copy_(given)
            graph.replay()
            return [each.clone() for each in results]  # the next replay writes over the graph's own

        return replay


def uploaded(values: np.ndarray, device: torch.device) -> Tensor:
    """To a GPU it goes through pinned memory, so that the copy is queued with the kernels and nobody waits for it."""
    tensor = torch.from_numpy(np.ascontiguousarray(values))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def first_line(error: Exception) -> str:
    """CUDA's errors go on with advice on debugging."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def _is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


@contextmanager
def _as_on_the_cpu(device: torch.device) -> Iterator[None]:
    """Sets torch's global choices for a step, and puts the caller's back.

    TF32 would keep 10 bits of a coordinate, which is a pixel at 1080p. MAGMA, which torch may choose to solve a batch,
    allocates and waits, so it cannot be recorded. New streams belong to the current device, not to the tensors'.
    """
    backends = torch.backends.cudnn.conv, torch.backends.cuda.matmul  # type: ignore[attr-defined]
    precisions, solver = [each.fp32_precision for each in backends], torch.backends.cuda.preferred_linalg_library()
    try:
        for each in backends:
            each.fp32_precision = "ieee"
        torch.backends.cuda.preferred_linalg_library("cusolver")
        with torch.cuda.device(device):
            yield
    finally:
        torch.backends.cuda.preferred_linalg_library(solver)
        for each, precision in zip(backends, precisions, strict=True):
            each.fp32_precision = precision
