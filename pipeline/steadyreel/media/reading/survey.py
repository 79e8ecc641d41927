"""What a file really holds, from one read of its packets. Declared rates, durations and counts are often wrong."""

import re
from array import array
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from steadyreel.errors import RejectedError
from steadyreel.media.location import mentions_position, packet_without_location
from steadyreel.media.reading.demux import is_mp4, read_packets, time_base_of
from steadyreel.media.settings import Limits

_USUAL_INTERVAL_S = 1 / 30
_SHORTEST_INTERVAL_S = 1 / 250
_EVEN_WITHIN_S = 0.005
_AUDIO_TRIALS = 50
_TRANSPORT_PACKETS = re.compile(rb"\x47(.{187}\x47){2}|\x47(.{191}\x47){2}", re.DOTALL)
_FLV_SIZE = b"\x08filesize\0"
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"


@dataclass
class StreamStats:
    """The packets of one stream that are played, which leaves out those that an edit list hides."""

    tick_s: float
    packets: int = 0
    size_bytes: int = 0
    first_tick: int = 0
    end_tick: int = 0
    decodes: bool = False
    """For audio: whether one of its first packets gave sound."""
    positions: int = 0
    """How many subtitles are GPS readings, as drones and dashcams write. For video: 1 if its first frame has some."""
    stamps: array = field(default_factory=lambda: array("q"))
    """For video: each packet's time in ticks."""

    @property
    def start_s(self) -> float:
        return self.first_tick * self.tick_s

    @property
    def end_s(self) -> float:
        return self.end_tick * self.tick_s

    @property
    def interval_s(self) -> float:
        """The usual time from one packet to the next."""
        steps = np.diff(np.unique(self.stamps))
        if not len(steps):
            return _USUAL_INTERVAL_S
        return min(float(np.median(steps)), float(steps.sum()) / (self.packets - 1)) * self.tick_s

    @property
    def has_even_ends(self) -> bool:
        """Whether the first and the last few frames all last about as long as each other."""
        stamps = np.sort(self.stamps)
        steps = np.diff(stamps if self.end_tick == stamps[-1] else np.append(stamps, self.end_tick))
        return len(steps) < 2 or int(np.ptp([*steps[:2], *steps[-3:]])) * self.tick_s < _EVEN_WITHIN_S

    def add(self, packet: av.Packet, kind: str) -> None:
        stamp, duration = packet.pts if packet.pts is not None else packet.dts, packet.duration or 0
        if stamp is None:  # A raw stream has only its declared rate, which may be that of some clock.
            stamp = self.end_tick
            if kind == "video" and duration * self.tick_s < _SHORTEST_INTERVAL_S:
                duration = round(_USUAL_INTERVAL_S / self.tick_s)
        end = stamp + duration
        self.first_tick = min(self.first_tick, stamp) if self.packets else stamp
        self.end_tick = max(self.end_tick, end) if self.packets else end
        self.packets += 1
        self.size_bytes += packet.size
        if kind == "video":
            self.stamps.append(stamp)
            if self.packets == 1:
                self.positions = packet_without_location(bytes(packet), "h264") != bytes(packet)
        elif kind == "subtitle":
            self.positions += mentions_position(bytes(packet).decode(errors="replace"))
        elif kind == "audio" and not self.decodes and self.packets <= _AUDIO_TRIALS:
            with suppress(av.FFmpegError):
                self.decodes = bool(packet.decode())


def survey(container: InputContainer, limits: Limits) -> list[StreamStats]:
    """The extent of each stream. Rejects a file that is too long, or has lost its end."""
    kinds = [stream.type for stream in container.streams]
    stats = [StreamStats(float(time_base_of(stream))) for stream in container.streams]
    _check_declared_size(container)
    read_bytes, cut = 0, False
    for packet in read_packets(container, range(len(kinds))):
        extent, kind = stats[packet.stream_index], kinds[packet.stream_index]
        read_bytes, cut = max(read_bytes, (packet.pos or 0) + packet.size), packet.is_corrupt
        if not packet.is_discard:
            extent.add(packet, kind)
        if kind == "video" and extent.end_s - extent.start_s > limits.max_hours * 3600:
            raise RejectedError(f"the video is longer than the limit of {limits.max_hours:g} hours")
    end_s = max((extent.end_s for extent in stats), default=0.0)
    # A transport stream has no declared end, and a recorder may stop in mid-packet.
    streamed = container.format.name == "mpegts"
    if cut and not streamed:
        raise RejectedError(f"the file is cut short: it ends in the middle of a packet, at {end_s:.1f} s")
    size_bytes = container.size or 0
    if streamed:
        ends_early = not _TRANSPORT_PACKETS.search(_bytes_at(container, max(0, size_bytes - 1024)))
    else:
        ends_early = not is_mp4(container) and (container.duration or 0) / av.time_base > end_s + 0.2
    if ends_early and size_bytes - read_bytes > max(size_bytes / 10, 4096):
        raise RejectedError(f"the file is damaged: only its first {read_bytes / size_bytes:.0%} can be read")
    return stats


def _bytes_at(container: InputContainer, offset: int) -> bytes:
    with Path(container.name).open("rb") as file:
        file.seek(offset)
        return file.read(1024)


def _check_declared_size(container: InputContainer) -> None:
    size_bytes, declared_bytes = container.size or 0, _declared_bytes(container)
    if declared_bytes > size_bytes:
        raise RejectedError(
            f"the file is cut short: it has {size_bytes:,} bytes, and its index points to {declared_bytes:,}"
        )


def _declared_bytes(container: InputContainer) -> int:
    """The least size that the file's index or header implies. FFmpeg stops at a missing end without an error."""
    if is_mp4(container):
        indexes = [stream.index_entries for stream in container.streams if stream.type in ("video", "audio")]
        return max((index[-1].pos + index[-1].size for index in indexes if len(index)), default=0)
    head = _bytes_at(container, 0)
    if container.format.name == "avi":
        length = int.from_bytes(head[4:8], "little")
        return 0 if length == 2**32 - 1 else length
    if container.format.name == "flv" and _FLV_SIZE in head[:-8]:
        return int(np.nan_to_num(np.frombuffer(head, ">f8", 1, head.index(_FLV_SIZE) + len(_FLV_SIZE))[0]))
    if container.format.name.startswith("matroska") and _MATROSKA_SEGMENT in head[:-12]:
        at = head.index(_MATROSKA_SEGMENT) + 4
        width = 9 - head[at].bit_length()
        unknown = 2 ** (7 * width) - 1  # What a live recorder writes.
        length = int.from_bytes(head[at : at + width], "big") & unknown
        return 0 if length == unknown else at + width + length
    return 0
