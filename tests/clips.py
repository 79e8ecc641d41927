"""Makes small test videos, and reads videos back, with PyAV alone and none of the code under test."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

MILLISECOND = Fraction(1, 1000)


def scene(count=12, size=(96, 64), shake=0.0, pan=0.0, seed=0):
    """RGB pictures of a textured wall. The camera shakes by `shake` and pans by `pan` pixels a frame."""
    random = np.random.default_rng(seed)
    width, height = size
    wall_size = (2 * width, 2 * height)
    layers = (random.uniform(0, 255, (2 * height // cell + 2, 2 * width // cell + 2, 3)) for cell in (4, 12))
    wall = np.clip(sum(cv2.resize(layer, wall_size, interpolation=cv2.INTER_CUBIC) for layer in layers) / 2, 0, 255)
    wall = wall.astype(np.uint8)
    offsets = random.normal(0, shake, (count, 2)) + np.outer(np.arange(count), [pan, 0]) + [width / 2, height / 2]
    return [
        cv2.warpAffine(wall, np.array([[1, 0, -x], [0, 1, -y]]), size, borderMode=cv2.BORDER_REFLECT)
        for x, y in offsets
    ]


def shaky_clip(path, count=30, size=(160, 96), shake=2.0, seed=0, **options):
    """A clip that needs stabilizing. `options` are those of `make_clip`."""
    return make_clip(path, scene(count, size, shake, seed=seed), **options)


def steady_clip(path, count=30, size=(160, 96), pan=0.0, seed=0, **options):
    """A clip from a tripod. `options` are those of `make_clip`."""
    return make_clip(path, scene(count, size, pan=pan, seed=seed), **options)


def make_clip(
    path,
    pictures=None,
    *,
    rate=25,
    times_s=None,
    muxer=None,
    muxer_options=None,
    codec="libx264",
    codec_options=None,
    pixel_format="yuv420p",
    picture_settings=None,
    rotation=None,
    mirrored=False,
    audio=(),
    sample_rate=48_000,
    beep_s=None,
    audio_start_s=0.0,
    subtitles=(),
    subtitle_codec="mov_text",
    chapters=(),
    tags=None,
    picture_tags=None,
):
    """Write a video and return its path.

    `pictures` are RGB arrays or `av.VideoFrame`s. `picture_settings` are set on the encoder, as `color_range` is.
    `audio` names an encoder for each track, which is silent but for a beep at `beep_s`.
    `subtitles` and `chapters` are (start_s, end_s, text).
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = [_frame(picture) for picture in (scene() if pictures is None else pictures)]
    times_s = [number / rate for number in range(len(frames))] if times_s is None else times_s
    with av.open(str(path), "w", format=muxer, container_options=muxer_options or {}) as output:
        output.metadata.update(tags or {})
        # Old codecs and AVI count in frames.
        tick = Fraction(1, rate) if codec.startswith(("mpeg", "mjpeg")) or path.suffix == ".avi" else MILLISECOND
        video = output.add_stream(codec, rate, _quiet(codec) | (codec_options or {}), time_base=tick)
        encoder = video.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frames[0].width, frames[0].height, pixel_format
        encoder.thread_count = 1
        video.metadata.update(picture_tags or {})
        for name, value in (picture_settings or {}).items():
            setattr(encoder, name, value)
        if rotation is not None:
            video.set_display_rotation(rotation, hflip=mirrored)
        sounds = [output.add_stream(name, 8000 if name == "pcm_alaw" else sample_rate, layout="mono") for name in audio]
        text = output.add_mux_stream(subtitle_codec, time_base=MILLISECOND) if subtitles else None
        output.set_chapters([_chapter(number, *chapter) for number, chapter in enumerate(chapters)])
        packets = []
        for frame, time_s in zip(frames, times_s, strict=True):
            frame.time_base, frame.pts, frame.duration = tick, round(time_s / tick), round(1 / rate / tick)
            packets += video.encode(frame)
        packets += video.encode(None)
        for sound in sounds:
            packets += _sound(sound, audio_start_s, times_s[-1] + 1 / rate, beep_s)
        packets += [_cue(text, subtitle_codec, *cue) for cue in subtitles]
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def read_frames(path):
    """Every frame of the first video stream, as `av.VideoFrame`s."""
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def frame_times(path):
    """When each frame is shown, in seconds."""
    return [frame.time for frame in read_frames(path)]


def codecs_of(path):
    """The codec of each stream that has a decoder."""
    with av.open(str(path)) as container:
        return [stream.codec_context.codec.canonical_name for stream in container.streams if stream.codec_context]


def beep_time(path, track=0):
    """When an audio track first becomes loud, in seconds."""
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("flt", "mono")
        for frame in container.decode(audio=track):
            loud = np.flatnonzero(np.abs(resampler.resample(frame)[0].to_ndarray()[0]) > 0.25)
            if len(loud):
                return frame.time + loud[0] / frame.sample_rate
    return None


def _frame(picture):
    return picture if isinstance(picture, av.VideoFrame) else av.VideoFrame.from_ndarray(picture, "rgb24")


def _quiet(codec):
    # Without cpu-independent, the same pictures give another clip now and then on a CPU with AVX-512.
    x264 = {"preset": "veryfast", "crf": "18", "x264opts": "cpu-independent=1"}
    return {"libx264": x264, "libx265": {"x265-params": "log-level=none:pools=1"}}.get(codec, {})


def _chapter(number, start_s, end_s, title):
    start, end = round(start_s * 1000), round(end_s * 1000)
    return {"id": number + 1, "start": start, "end": end, "time_base": MILLISECOND, "metadata": {"title": title}}


def _sound(stream, start_s, end_s, beep_s):
    rate = stream.codec_context.rate
    times_s = np.arange(round(start_s * rate), round(end_s * rate)) / rate
    since_s = times_s - (np.inf if beep_s is None else beep_s)
    samples = 0.8 * np.cos(2 * np.pi * 1000 * times_s) * ((since_s >= 0) & (since_s < 0.05))
    packets = []
    for first in range(0, len(samples), 1024):
        frame = av.AudioFrame.from_ndarray(samples[None, first : first + 1024].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
        frame.pts = round(times_s[first] * rate)
        packets += stream.encode(frame)
    return packets + stream.encode(None)


def _cue(stream, codec, start_s, end_s, text):
    data = text.encode()
    packet = av.Packet(len(data).to_bytes(2, "big") + data if codec == "mov_text" else data)
    packet.stream, packet.time_base = stream, MILLISECOND
    packet.pts = packet.dts = round(start_s * 1000)
    packet.duration = round((end_s - start_s) * 1000)
    return packet
