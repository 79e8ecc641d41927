"""How outputs are encoded, and how large an input may be."""

from dataclasses import dataclass
from typing import Literal

from steadyreel.errors import UsageError, check_choices

Codec = Literal["auto", "h264", "hevc"]
Chroma = Literal["420", "source"]
Hardware = Literal["auto", "off"]
Preset = Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow"]
SMALLEST_SIDE = 16  # x265 takes no less.


@dataclass(frozen=True)
class EncodeSettings:
    """How an output is written."""

    crf: float = 20
    """Quality, from 0 to 51. Lower is better and larger."""
    encoder_preset: Preset = "veryfast"
    """Slower presets give smaller files."""
    codec: Codec = "auto"
    """`auto` is H.264 for 8-bit sources and HEVC for deeper ones."""
    chroma: Chroma = "420"
    """`source` keeps 4:2:2 and 4:4:4, which few phones play."""
    max_growth: float = 2.0
    """The bit rate is capped at this many times the source's, allowing for the codec. `inf` lifts the cap."""
    hardware_codecs: Hardware = "auto"
    """`auto` uses NVENC and NVDEC where a trial of them succeeds."""
    keep_location: bool = False
    """Keep all tags, telemetry and camera notes. Otherwise only what is known to name no place is kept."""
    web: bool = False
    """Make every output play in any browser: 8-bit SDR H.264 with AAC in MP4. HDR is tone-mapped."""
    max_height: int | None = None
    """Scale down until the shorter side, as shown, has at most this many pixels."""

    def __post_init__(self) -> None:
        if not 0 <= self.crf <= 51:
            raise UsageError(f"crf must be from 0 to 51, not {self.crf}")
        if not self.max_growth > 0:
            raise UsageError(f"max_growth must be above 0, not {self.max_growth}")
        if self.max_height is not None and self.max_height < SMALLEST_SIDE:
            raise UsageError(f"max_height must be at least {SMALLEST_SIDE}, not {self.max_height}")
        if self.web and (self.codec == "hevc" or self.chroma == "source" or self.crf < 1):
            raise UsageError(
                "web cannot go with codec hevc, chroma source or a crf under 1, which browsers do not play"
            )
        check_choices(self)

    def codec_for(self, bit_depth: int) -> str:
        """The codec in which frames of this depth are encoded."""
        if self.codec != "auto":
            return self.codec
        return "h264" if bit_depth == 8 or self.web else "hevc"


@dataclass(frozen=True)
class Limits:
    """Inputs past any of these are rejected before they are decoded."""

    max_megapixels: float = 100
    """Of one frame. 8K has 33."""
    max_hours: float = 24
    """By the frames' own timestamps, whatever the header declares."""
    max_gigabytes: float = 500
    """Of the file."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise UsageError(f"{name} must be above 0, not {value}")
