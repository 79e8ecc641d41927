"""The most memory that a worker takes over one video. `python -m benchmarks.memory` sets this beside measurements."""

from steadyreel.media.info import VideoInfo
from steadyreel.stages.stabilize.frames import held_bytes
from steadyreel.stages.stabilize.settings import StabilizeSettings

_LIBRARY_BYTES = 700_000_000  # torch, the generator, PyAV and Ray
_SCORING_LIBRARY_BYTES = 300_000_000  # without torch
_BYTES_PER_FRAME = 1_500  # of the whole video: its times, scores and index
_MOTION_BYTES_PER_FRAME = 2_000

# The rest is counted in frames' worth of memory.
_DECODER_FRAMES, _DECODER_FRAMES_PER_THREAD = 10, 2
_FRAMES_PER_THREAD = 11
# An encoder's look-ahead, B-frames and references, for x264 and for x265, and what it takes for each of them.
_ENCODER_DEPTHS = {
    "ultrafast": (1, 9),
    "superfast": (4, 14),
    "veryfast": (14, 21),
    "faster": (25, 21),
    "fast": (35, 22),
    "medium": (46, 27),
    "slow": (58, 33),
    "slower": (71, 53),
    "veryslow": (84, 53),
}
_X264_FRAMES_PER_DEPTH, _X265_FRAMES_PER_DEPTH = 2.2, 3.0


def peak_bytes(info: VideoInfo, settings: StabilizeSettings, threads: int) -> int:
    encoding = settings.encoding
    x264_depth, x265_depth = _ENCODER_DEPTHS[encoding.encoder_preset]
    is_hevc = encoding.codec_for(info.bit_depth) == "hevc"
    encoder_frames = x265_depth * _X265_FRAMES_PER_DEPTH if is_hevc else x264_depth * _X264_FRAMES_PER_DEPTH
    frames = _DECODER_FRAMES + encoder_frames + _FRAMES_PER_THREAD * (threads - 1)
    length_bytes = info.frame_count * (_BYTES_PER_FRAME + _MOTION_BYTES_PER_FRAME * settings.save_motion)
    return _LIBRARY_BYTES + held_bytes(info, settings) + int(frames * info.frame_bytes) + length_bytes


def scoring_bytes(infos: list[VideoInfo], threads: int) -> int:
    """The peak of `evaluate`, which decodes a video and its original side by side."""
    frames = _DECODER_FRAMES + _DECODER_FRAMES_PER_THREAD * threads
    return _SCORING_LIBRARY_BYTES + sum(
        frames * info.frame_bytes + info.frame_count * _BYTES_PER_FRAME for info in infos
    )
