"""The VGG loss. The network is read from a safetensors file with torchvision's names, as timm publishes them."""

import re
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from steadyreel.errors import UsageError

_REPOSITORIES = {"vgg19": "timm/vgg19.tv_in1k", "vgg16": "timm/vgg16.tv_in1k"}
_CHOICES = "--perceptual-network takes vgg19, vgg16 or a safetensors file of either"
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class PerceptualLoss(nn.Module):
    """The mean absolute difference of VGG's features after the first convolution of each block, averaged over blocks.

    Its tensors are buffers that stay out of `state_dict()`: they never change, so checkpoints need not hold them.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, network: str, blocks: int, side: int) -> None:
        super().__init__()
        self._side = side
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(3, 1, 1) * 2 - 1, persistent=False)
        self.register_buffer("spread", torch.tensor(_IMAGENET_SPREAD).view(3, 1, 1) * 2, persistent=False)
        self._layers: list[tuple[int, bool]] = []  # each convolution's number, and whether it opens a block
        for number, (weight, bias) in _convolutions(network).items():
            if sum(opens for _, opens in self._layers) == blocks:
                break
            # A convolution and its ReLU take two numbers, so a larger gap is a pooling layer.
            self._layers.append((number, not self._layers or number - self._layers[-1][0] > 2))
            self.register_buffer(f"weight{number}", weight.float(), persistent=False)
            self.register_buffer(f"bias{number}", bias.float(), persistent=False)

    def forward(self, generated: Tensor, true: Tensor) -> Tensor:
        pairs = zip(self._features(generated), self._features(true), strict=True)
        return torch.stack([functional.l1_loss(ours, theirs) for ours, theirs in pairs]).mean()

    def _features(self, rgb: Tensor) -> list[Tensor]:
        if rgb.shape[-1] != self._side:
            rgb = functional.adaptive_avg_pool2d(rgb, self._side)
        maps, features = (rgb - self.mean) / self.spread, list[Tensor]()
        for number, opens_block in self._layers:
            if opens_block and features:
                maps = functional.max_pool2d(maps, 2)
            weight, bias = self.get_buffer(f"weight{number}"), self.get_buffer(f"bias{number}")
            maps = functional.conv2d(maps, weight, bias, padding=1).relu()
            if opens_block:
                features.append(maps)
        return features


def _convolutions(network: str) -> dict[int, tuple[Tensor, Tensor]]:
    try:
        with safe_open(_file_of(network), "pt") as file:
            found = (re.fullmatch(r"features\.(\d+)\.weight", name) for name in file.keys())  # noqa: SIM118
            layers = {
                number: (file.get_tensor(f"features.{number}.weight"), file.get_tensor(f"features.{number}.bias"))
                for number in sorted(int(match[1]) for match in found if match)
            }
    except (SafetensorError, OSError) as error:
        raise UsageError(f"cannot read {network} ({error}). {_CHOICES}") from error
    if not layers or any(weight.shape[2:] != (3, 3) for weight, _ in layers.values()):
        raise UsageError(f"{network} holds no VGG without batch normalisation. {_CHOICES}")
    return layers


def _file_of(network: str) -> Path:
    if network not in _REPOSITORIES:
        return Path(network).expanduser()
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(_REPOSITORIES[network], "model.safetensors"))
    except OSError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UsageError(f"cannot fetch {_REPOSITORIES[network]} ({cause}). {_CHOICES}") from error
