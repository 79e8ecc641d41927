"""CUDA graphs. A generator's step is hundreds of tiny kernels, which take longer to launch than to run."""

import warnings
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Step = Callable[..., Sequence[Tensor]]

_WARM_UP_RUNS = 3  # libraries choose their kernels and make their plans at first use, which cannot be recorded


class Replayed:
    """A pure function of tensors. On a GPU it is recorded once for each set of shapes, and then replayed."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._recordings: dict[tuple[torch.Size, ...], Step] = {}

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        if not inputs[0].is_cuda:
            return self._step(*inputs)
        shapes = tuple(each.shape for each in inputs)
        if shapes not in self._recordings:
            try:
                self._recordings[shapes] = _recorded(self._step, inputs)
            except RuntimeError as error:  # which solvers can be recorded depends on the build of torch
                warnings.warn(f"running without CUDA graphs, which is slower: {error}", stacklevel=2)
                self._recordings[shapes] = self._step
        return self._recordings[shapes](*inputs)


def _recorded(step: Step, examples: Sequence[Tensor]) -> Step:
    slots = [each.clone() for each in examples]
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UP_RUNS):
            step(*slots)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            results = step(*slots)
    torch.cuda.current_stream().wait_stream(stream)

    def replay(*inputs: Tensor) -> Sequence[Tensor]:
        for slot, given in zip(slots, inputs, strict=True):
            slot.copy_(given)
        graph.replay()
        return [each.clone() for each in results]  # the next replay writes over the graph's own

    return replay
