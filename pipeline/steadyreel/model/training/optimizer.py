"""An optimizer with its schedule, which works alike on one CPU and on many GPUs."""

from collections.abc import Callable

import torch
from torch import Tensor, distributed
from torch.nn.utils import clip_grad_norm_


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context for forward passes: half precision on a GPU, and no change on a CPU."""
    on_gpu = device.type == "cuda"
    return torch.autocast(device.type, torch.float16 if _lacks_bfloat16(device) else torch.bfloat16, enabled=on_gpu)


def _lacks_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)


class ScheduledOptimizer:
    """`schedule` gives, for the number of updates so far, the fraction of the optimizer's learning rate to use."""

    def __init__(
        self, optimizer: torch.optim.Optimizer, schedule: Callable[[int], float], max_norm: float | None = None
    ) -> None:
        self.optimizer = optimizer
        self.updates = 0
        self._schedule = schedule
        self._max_norm = max_norm
        self._full_rates = [group["lr"] for group in optimizer.param_groups]
        self._parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        self._scaler = torch.amp.GradScaler(enabled=False)

    def prepare(self, device: torch.device) -> None:
        """The trainer calls this once the parameters are on their device."""
        self._scaler = torch.amp.GradScaler(enabled=_lacks_bfloat16(device))

    @property
    def rate(self) -> float:
        return self.optimizer.param_groups[0]["lr"]

    def step(self, loss: Tensor) -> None:
        """One update of this optimizer's parameters, and of no others, by the mean gradient of all workers."""
        for group, full_rate in zip(self.optimizer.param_groups, self._full_rates, strict=True):
            group["lr"] = full_rate * self._schedule(self.updates)
        self.optimizer.zero_grad()
        self._scaler.scale(loss).backward(inputs=self._parameters)
        if distributed.is_initialized() and distributed.get_world_size() > 1:
            self._average_gradients()
        if self._max_norm is not None:
            self._scaler.unscale_(self.optimizer)
            clip_grad_norm_(self._parameters, self._max_norm)
        self._scaler.step(self.optimizer)
        self._scaler.update()
        self.updates += 1

    def _average_gradients(self) -> None:
        # DistributedDataParallel wants one forward for each backward, which adversarial and recurrent steps break.
        parts = [torch.zeros_like(each) if each.grad is None else each.grad for each in self._parameters]
        flat = torch.cat([part.flatten() for part in parts]) / distributed.get_world_size()
        distributed.all_reduce(flat)
        for parameter, mean in zip(self._parameters, flat.split([part.numel() for part in parts]), strict=True):
            parameter.grad = torch.empty_like(parameter).copy_(mean.view(parameter.shape))

    def state(self) -> dict[str, Tensor]:
        """All that a resumed run needs, as named tensors."""
        moments = self.optimizer.state_dict()["state"]
        return {
            "updates": torch.tensor(self.updates),
            **{f"scaler.{name}": torch.tensor(value) for name, value in self._scaler.state_dict().items()},
            **{f"moments.{index}.{name}": value for index, named in moments.items() for name, value in named.items()},
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        self.updates = int(state["updates"])
        scaler, moments = self._scaler.state_dict(), dict[int, dict[str, Tensor]]()
        for key, value in state.items():
            match key.split("."):
                case ["scaler", name]:
                    scaler[name] = value.item()
                case ["moments", index, name]:
                    moments.setdefault(int(index), {})[name] = value
        self._scaler.load_state_dict(scaler)
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
