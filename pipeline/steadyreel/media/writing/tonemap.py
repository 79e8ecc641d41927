"""Brings frames to 8-bit SDR. HLG and PQ are tone-mapped to BT.709.

The mapping is worked out once for a grid of YUV values. A frame then costs one look-up for each chroma sample, which
gives its colour and what that colour adds to luma, and one look-up in the grey curve for each luma sample.
"""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from steadyreel.media.frame import Frame
from steadyreel.media.info import BT709, FULL_RANGE, Colour, VideoInfo

_HALF_WAY_NITS = 170  # Puts BT.2408's 18% grey at 43% of the SDR signal, and its reference white at 79%.
_USUAL_PEAK_NITS = 1000
_SDR_GAMMA = 2.4
_LUMA_STEPS, _CHROMA_STEPS = 128, 65
_BT709_LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
_TO_BT709_PRIMARIES = {
    1: np.eye(3),
    9: np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]),  # BT.2020
    12: np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]),  # Display P3
}
_M1, _M2, _C1, _C2, _C3 = 0.1593017578125, 78.84375, 0.8359375, 18.8515625, 18.6875  # SMPTE ST 2084


def sdr_info(info: VideoInfo) -> VideoInfo:
    """Describes 4:2:0 frames once `to_sdr` has converted them."""
    return replace(info, pixel_format="yuv420p", bit_depth=8, colour=BT709 if info.colour.hdr else info.colour)


def to_sdr(frame: Frame, info: VideoInfo, target: Frame) -> None:
    """Fill the 8-bit planes of `target` from a frame of the same size, which `info` describes."""
    if not info.colour.hdr:
        scale = 255 / (2**info.bit_depth - 1) if info.full_range else 2.0 ** (8 - info.bit_depth)
        for plane, new_plane in zip(frame.planes, target.planes, strict=True):
            cv2.convertScaleAbs(plane, new_plane, scale)
        return
    (y, u, v), (new_y, new_u, new_v) = frame.planes, target.planes
    greys, grid = _tables(info.colour, info.bit_depth)
    levels = 2**info.bit_depth
    # The grid is a stack of (V, U) tiles, one for each step of luma, so that `remap` interpolates within a tile.
    tiles = cv2.resize(y, u.shape[::-1], interpolation=cv2.INTER_AREA) // (levels // _LUMA_STEPS)
    step = (_CHROMA_STEPS - 1) / levels
    rows = cv2.addWeighted(tiles, _CHROMA_STEPS, v, step, 0, dtype=cv2.CV_32F)
    found = cv2.remap(grid, u * np.float32(step), rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    added_y, found_u, found_v = cv2.split(found)
    cv2.convertScaleAbs(found_u, new_u)
    cv2.convertScaleAbs(found_v, new_v)
    cv2.add(cv2.LUT(y, greys), cv2.resize(added_y, y.shape[::-1]), new_y, dtype=cv2.CV_8U)


@lru_cache(maxsize=8)
def _tables(colour: Colour, bit_depth: int) -> tuple[np.ndarray, np.ndarray]:
    """The new luma of each grey; and for a grid of colours, what they add to that, and their new U and V."""
    levels = 2**bit_depth

    def mapped(y: np.ndarray, u: np.ndarray | float, v: np.ndarray | float) -> np.ndarray:
        codes = np.stack(np.broadcast_arrays(y, u, v), axis=-1) - [0, levels / 2, levels / 2]
        full = colour.range == FULL_RANGE
        yuv = codes / (levels - 1) if full else (codes * 256 / levels - [16, 0, 0]) / [219, 224, 224]
        return (_tone_mapped(yuv.reshape(-1, 3), colour) * [219, 224, 224] + [16, 128, 128]).reshape(codes.shape)

    greys = mapped(np.arange(levels), levels / 2, levels / 2)[:, 0]
    luma = (np.arange(_LUMA_STEPS)[:, None, None] + 0.5) * levels / _LUMA_STEPS - 0.5
    chroma = np.linspace(0, levels, _CHROMA_STEPS)
    grid = mapped(luma, chroma, chroma[:, None])
    grid[..., 0] -= mapped(luma, levels / 2, levels / 2)[..., 0]
    greys = np.pad(greys, (0, (256 if bit_depth == 8 else 65_536) - levels), "edge")  # `LUT` wants every value.
    return greys.astype(np.float32), grid.reshape(-1, _CHROMA_STEPS, 3).astype(np.float32)


def _tone_mapped(yuv: np.ndarray, colour: Colour) -> np.ndarray:
    """HDR colours (n, 3) as BT.709 ones. Y runs from 0 to 1, and U and V from −0.5 to 0.5."""
    weights = _BT709_LUMA if colour.matrix == BT709.matrix else _BT2020_LUMA
    signal = np.clip(yuv @ np.linalg.inv(_rgb_to_yuv(weights)).T, 0, 1).astype(np.float32)
    nits = _hlg_to_nits(signal) if colour.hdr == "hlg" else _pq_to_nits(signal)
    nits = nits @ _TO_BT709_PRIMARIES.get(colour.primaries, _TO_BT709_PRIMARIES[9]).T.astype(np.float32)
    # A colour outside BT.709 moves towards the grey of its own luminance, which keeps its hue.
    grey = np.maximum(nits @ _BT709_LUMA, 1e-6)[:, None]
    nits = grey + (nits - grey) * grey / (grey - np.minimum(nits.min(axis=1, keepdims=True), 0))
    # Dark colours keep their saturation. Bright ones pale as each channel rolls off, or a white sky would be tinted.
    light = _rolled_off(np.maximum(nits, 0), _peak_nits(colour))
    brightest = light.max(axis=1, keepdims=True)
    saturated = nits * brightest / np.maximum(nits.max(axis=1, keepdims=True), 1e-6)
    light = saturated + (light - saturated) * brightest
    return np.clip(light, 0, 1) ** (1 / _SDR_GAMMA) @ _rgb_to_yuv(_BT709_LUMA).T


def _rolled_off(nits: np.ndarray, peak_nits: float) -> np.ndarray:
    """Reinhard's curve, from 0 to 1 at the peak. Phones put whole skies above reference white, so it bends early."""
    light, peak = np.minimum(nits, peak_nits) / _HALF_WAY_NITS, peak_nits / _HALF_WAY_NITS
    return light * (1 + light / peak**2) / (1 + light)


def _peak_nits(colour: Colour) -> float:
    """The brightest pixel, where HDR10's metadata tells it."""
    brightest = int(colour.light_level.split(",")[0]) if colour.light_level and colour.hdr == "pq" else 0
    return float(np.clip(brightest or _USUAL_PEAK_NITS, 400, 10_000))


def _rgb_to_yuv(luma: np.ndarray) -> np.ndarray:
    red, _, blue = np.eye(3)
    return np.array([luma, (blue - luma) / (2 - 2 * luma[2]), (red - luma) / (2 - 2 * luma[0])])


def _hlg_to_nits(signal: np.ndarray) -> np.ndarray:
    """As BT.2100 shows it on a display of 1000 nits."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return _USUAL_PEAK_NITS * scene * (scene @ _BT2020_LUMA)[:, None] ** 0.2


def _pq_to_nits(signal: np.ndarray) -> np.ndarray:
    power = signal ** (1 / _M2)
    return 10_000 * (np.maximum(power - _C1, 0) / (_C2 - _C3 * power)) ** (1 / _M1)
