"""The facts about a source's main picture that the other stages need."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

FULL_RANGE = 2
_HDR_TRANSFERS = {16: "pq", 18: "hlg"}
_DOLBY_MATRICES = (2, 15)  # Unspecified, and IPT.


@dataclass(frozen=True)
class Colour:
    """Colour tags, by the numbers that ITU-T H.273 and FFmpeg share."""

    range: int
    matrix: int
    primaries: int
    transfer: int
    mastering_display: str | None = None
    """HDR10's display primaries and luminance, as x264 and x265 spell them."""
    light_level: str | None = None
    """HDR10's MaxCLL and MaxFALL, likewise."""

    @property
    def hdr(self) -> str | None:
        """`pq`, `hlg`, or None for SDR."""
        return _HDR_TRANSFERS.get(self.transfer)


BT709 = Colour(range=1, matrix=1, primaries=1, transfer=1)


class Crop(NamedTuple):
    """The part of the stored frame that a player shows, in pixels."""

    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class VideoInfo:
    """Describes the frames that `Source.frames` delivers, and the file that they come from."""

    width: int
    height: int
    frame_rate: Fraction
    """The usual rate. Each frame has its own time."""
    has_even_ends: bool = True
    """Whether the video starts and ends at one rate."""
    pixel_aspect: Fraction = Fraction(1)
    pixel_format: str = "yuv420p"
    bit_depth: int = 8
    source_bit_depth: int = 8
    chroma_location: str = "left"
    """`left` or `center`; see `chroma_offset`."""
    colour: Colour = BT709
    display_matrix: tuple[int, ...] | None = None
    codec: str = "h264"
    profile: str | None = None
    dolby_vision: bool = False
    has_dynamic_hdr: bool = False
    has_captions: bool = False
    """Whether the frames carry closed captions."""
    stored_size: tuple[int, int] = (0, 0)
    """The width and height of the first frame as decoded, before it is cropped and made even."""
    crop: Crop | None = None
    """What the container shows of that."""
    size_bytes: int = 0
    bit_rate: float = 0
    """Of the main picture alone, in bits a second."""
    frame_count: int = 0
    """An estimate, from the packets."""
    duration_s: float = 0
    unwarpable: str | None = None
    """Why a flat warp would ruin this video, if it would."""

    @property
    def aspect(self) -> float:
        """Width over height as displayed, before any turn."""
        return float(self.width * self.pixel_aspect / self.height)

    @property
    def upright_aspect(self) -> float:
        """Width over height as a player shows it."""
        return 1 / self.aspect if self.quarter_turns % 2 else self.aspect

    @property
    def shown_size(self) -> tuple[int, int]:
        """The width and height at which a player shows the frames: stretched to square pixels, and turned."""
        size = round(self.width * self.pixel_aspect), self.height
        return size[::-1] if self.quarter_turns % 2 else size

    @property
    def as_copied(self) -> "VideoInfo":
        """Describes a copy of the stream, whose size need not be even."""
        return self.resized(*self.crop[2:] if self.crop else self.stored_size)

    @property
    def hidden_pixels(self) -> int:
        """How many columns or rows the crop hides, whichever are more."""
        return max(self.stored_size[0] - self.width, self.stored_size[1] - self.height, 0)

    @property
    def lacks_base_layer(self) -> bool:
        """Whether the colours are right only in a Dolby Vision player, as with profile 5."""
        return self.dolby_vision and self.colour.matrix in _DOLBY_MATRICES

    @property
    def frame_bytes(self) -> int:
        """The memory that a frame's samples take."""
        samples_per_pixel = 3 if "444" in self.pixel_format else 2 if "422" in self.pixel_format else 1.5
        return int(self.width * self.height * samples_per_pixel) * (1 if self.bit_depth == 8 else 2)

    @property
    def full_range(self) -> bool:
        return self.colour.range == FULL_RANGE

    @property
    def chroma_offset(self) -> tuple[float, float]:
        """Where the first chroma sample sits (x, y), in luma pixels from the centre of the first luma sample."""
        x = 0.5 if self.chroma_location == "center" and "444" not in self.pixel_format else 0.0
        return x, 0.5 if "420" in self.pixel_format else 0.0

    @property
    def mirrored(self) -> bool:
        """Whether a player swaps left and right, which it does before it turns the picture."""
        a, b, _, c, d, *_ = self.display_matrix or (1, 0, 0, 0, 1)
        return a * d < b * c

    @property
    def quarter_turns(self) -> int:
        """How many quarter turns anticlockwise a player gives the picture, from 0 to 3."""
        _, _, _, c, d, *_ = self.display_matrix or (1, 0, 0, 0, 1)
        return round(np.arctan2(c, d) / (np.pi / 2)) % 4

    def resized(self, width: int, height: int) -> "VideoInfo":
        """The same picture on another number of pixels, whose shape makes up for any change of proportions."""
        pixel_aspect = self.pixel_aspect * Fraction(self.width * height, self.height * width)
        return replace(self, width=width, height=height, pixel_aspect=pixel_aspect.limit_denominator(10_000))

    def limited_to(self, max_height: int | None) -> "VideoInfo":
        """Scaled down to square pixels, if the shorter side as shown is over `max_height`."""
        if max_height is None or min(self.shown_size) <= max_height:
            return self
        scale = (max_height - max_height % 2) / min(self.shown_size)
        width, height = (2 * round(side * scale / 2) for side in (self.width * self.pixel_aspect, self.height))
        # Fewer pixels need fewer bits, though not in proportion.
        smaller = replace(self, bit_rate=self.bit_rate * scale**1.5)
        if width > self.width:  # Square pixels would enlarge an anamorphic picture.
            return smaller.resized(self.width, height)
        return replace(smaller, width=width, height=height, pixel_aspect=Fraction(1))

    def share_of(self, frames: int) -> float:
        """How much of the video so many frames are, from 0 to 1."""
        return min(1.0, frames / max(1, self.frame_count))

    def upright(self, picture: np.ndarray) -> np.ndarray:
        """A view of a stored picture (rows, columns, ...), mirrored and turned as a player shows it."""
        return np.rot90(picture[:, ::-1] if self.mirrored else picture, self.quarter_turns)
