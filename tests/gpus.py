"""Stand-ins for NVENC and NVDEC, on the CPU, into which tests put faults."""

import av

from steadyreel.media import hardware
from steadyreel.media.reading import decode
from steadyreel.media.reading.demux import Demuxer
from steadyreel.media.writing import encoder


def pretend_nvenc(monkeypatch, fail_at=None, **options):
    """x264 or x265 passes for NVENC, and fails on that frame. Options override the real ones."""

    def nvenc(codec, info, settings, cap):
        if settings.hardware_codecs == "off":
            return None
        name, pixel_format, usual = encoder._software(codec, info, settings, 1)
        return name, pixel_format, usual | {"tune": "fastdecode"} | options

    class Failing(hardware.NvencGuard):
        def encode(self, picture):
            if self._is_nvenc and picture is not None and picture.pts == fail_at:
                with self.watching():
                    raise av.error.ExternalError(542398533, "Generic error in an external library")
            return super().encode(picture)

    monkeypatch.setattr(encoder, "nvenc", nvenc)
    monkeypatch.setattr(hardware, "is_nvenc", lambda stream: stream.codec_context.options.get("tune") == "fastdecode")
    monkeypatch.setattr("steadyreel.media.render.NvencGuard", Failing)


def pretend_nvdec(monkeypatch, fail_at=None, error=None):
    """The CPU passes for NVDEC: it interleaves chroma, and raises at that frame. Returns the frames that it gave."""
    open_file, try_decode, on_device, given = Demuxer.open, decode.try_decode, [False], []

    def opened(demuxer, decoders=None, device=None, recording=0):
        on_device[0] = device is not None
        return open_file(demuxer, decoders, None, recording)

    def decoded(stream, packet, max_pixels):
        frames = try_decode(stream, packet, max_pixels)
        if not on_device[0]:
            return frames
        if fail_at is not None and len(given) >= fail_at:
            raise error
        given.extend(frames)
        return [frame.reformat(format="p010le" if "10" in frame.format.name else "nv12") for frame in frames]

    monkeypatch.setattr(hardware, "_decodes", lambda: True)
    monkeypatch.setattr(hardware, "_NVDEC_LEAST_PIXELS", 0)
    monkeypatch.setattr(Demuxer, "open", opened)
    monkeypatch.setattr(decode, "try_decode", decoded)
    return given
