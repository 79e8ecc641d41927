"""Layers in the manner of pix2pix (Isola et al.), which stands in where Xu et al. give no detail."""

import torch
from torch import Tensor, nn

_LUMA = (0.299, 0.587, 0.114)


def halving(inputs: int, outputs: int, normalised: bool = True) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 4, stride=2, padding=1, bias=not normalised),
        per_channel_norm(outputs) if normalised else nn.Identity(),
        nn.LeakyReLU(0.2),
    )


def doubling(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=False), per_channel_norm(outputs), nn.ReLU()
    )


def per_channel_norm(channels: int) -> nn.Module:
    """Instance normalisation, which is what pix2pix has at batch size 1. No frame affects another."""
    return nn.GroupNorm(channels, channels)


def initialise(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, 0.0, 0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def signed(pixels: Tensor) -> Tensor:
    """8-bit pixels in the range that the networks use, -1 to 1."""
    return pixels.float() / 127.5 - 1


def grey(rgb: Tensor) -> Tensor:
    """(..., 3, height, width) to (..., 1, height, width)."""
    red, green, blue = rgb.split(1, dim=-3)
    return torch.add(red * _LUMA[0], green, alpha=_LUMA[1]).add(blue, alpha=_LUMA[2])
