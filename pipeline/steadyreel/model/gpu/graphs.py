"""CUDA graphs. A generator's step is hundreds of tiny kernels, which take longer to launch than to run."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

Step = Callable[..., Sequence[Tensor]]

_WARM_UP_RUNS = 3  # libraries choose their kernels and make their plans at first use, which cannot be recorded


class CudaGraphed:
    """A pure function of tensors. On a GPU it is recorded once for each set of shapes, and then replayed."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._shared: tuple[torch.cuda.Stream, Any] | None = None
        self._recordings: dict[tuple[torch.Size, ...], Step] = {}

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        if not inputs[0].is_cuda:
            return self._step(*inputs)
        shapes = tuple(each.shape for each in inputs)
        if shapes not in self._recordings:
            # Recordings never run at once, so they can share their working memory, which belongs to a stream.
            self._shared = self._shared or (torch.cuda.Stream(), torch.cuda.graph_pool_handle())
            try:
                self._recordings[shapes] = _recorded(self._step, inputs, *self._shared)
            except RuntimeError as error:  # which solvers can be recorded depends on the build of torch
                warnings.warn(f"running without CUDA graphs, which is slower: {error}", stacklevel=2)
                self._recordings[shapes] = self._step
        return self._recordings[shapes](*inputs)


def uploaded(values: np.ndarray, device: torch.device) -> Tensor:
    """To a GPU it goes through pinned memory, so that the copy is queued with the kernels and nobody waits for it."""
    tensor = torch.from_numpy(np.ascontiguousarray(values))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def _recorded(step: Step, examples: Sequence[Tensor], stream: torch.cuda.Stream, pool: Any) -> Step:
    slots, graph = [each.clone() for each in examples], torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UP_RUNS):
            step(*slots)
        with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
            results = step(*slots)
    torch.cuda.current_stream().wait_stream(stream)

    def replay(*inputs: Tensor) -> Sequence[Tensor]:
        for slot, given in zip(slots, inputs, strict=True):
            slot.copy_(given)
        graph.replay()
        return [each.clone() for each in results]  # the next replay writes over the graph's own

    return replay
