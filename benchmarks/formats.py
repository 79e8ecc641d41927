"""Stabilizes a folder of videos in several ways, checks each output with ffprobe, and plays `--web`'s in Chromium."""

import json
import os
import queue
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import duckdb
import numpy as np
import tyro

from benchmarks.contenders import STEADYREEL, print_table

COLOUR_TAGS = ("color_range", "color_space", "color_primaries", "color_transfer")
HDR10_SIDE_DATA = ("Mastering display metadata", "Content light level metadata")
TEXT_SUBTITLES = ("mov_text", "subrip", "ass", "webvtt")
LOCATION = re.compile(rb"location|\xa9xyz|loci\0|[+-]\d\d\.\d{3,}[+-]\d{3}\.\d{3,}", re.IGNORECASE)
WEB_HEIGHT = 720
RUNS = {
    "default": [],
    "always": ["--render", "always"],
    "web": ["--web", "--max-height", str(WEB_HEIGHT)],
    "web-always": ["--web", "--max-height", str(WEB_HEIGHT), "--render", "always"],
}
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    " --disable-sync --autoplay-policy=no-user-gesture-required --mute-audio"
)
PLAYER = """<!doctype html><video></video><script>
(async () => {
  const video = document.querySelector("video");
  for (const url of %s) {
    video.src = url;
    video.playbackRate = 4;
    await new Promise(done => { video.onended = video.onerror = done; video.play().catch(done); });
    await fetch("/", {method: "POST", body: JSON.stringify({
      ended: video.ended && !video.error, width: video.videoWidth, height: video.videoHeight,
      frames: video.getVideoPlaybackQuality().totalVideoFrames, sound: video.webkitAudioDecodedByteCount > 0})});
  }
})();
</script>"""


@dataclass
class Probed:
    """A file as ffprobe reads it."""

    path: Path
    format: dict
    streams: list[dict]
    chapters: list[dict]
    picture: dict
    frames: list[dict]

    def of_kind(self, kind: str) -> list[dict]:
        return [stream for stream in self.streams if stream["codec_type"] == kind]

    @property
    def times_s(self) -> np.ndarray:
        return np.array([float(frame.get("best_effort_timestamp_time", "nan")) for frame in self.frames])

    @property
    def shape(self) -> float:
        pixel = Fraction(self.picture.get("sample_aspect_ratio", "1:1").replace(":", "/")) or 1
        return float(self.frames[0]["width"] * pixel / self.frames[0]["height"])

    @property
    def deep(self) -> bool:
        return bool(re.search(r"p1\d[lb]e", self.picture["pix_fmt"]))

    def side_data(self, kind: str) -> dict:
        found = self.picture.get("side_data_list", []) + self.frames[0].get("side_data_list", [])
        return next((data for data in found if data.get("side_data_type") == kind), {})


def ffprobe(path: Path, *flags: str) -> dict:
    command = ["ffprobe", "-v", "quiet", "-of", "json", *flags, str(path.absolute())]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def probe(path: Path) -> Probed:
    found = ffprobe(path, "-show_format", "-show_streams", "-show_chapters")
    pictures = [s for s in found["streams"] if s["codec_type"] == "video" and not s["disposition"]["attached_pic"]]
    picture = max(pictures, key=lambda stream: (stream["disposition"]["default"], stream["width"] * stream["height"]))
    frames = ffprobe(path, "-show_frames", "-select_streams", str(picture["index"]))["frames"]
    return Probed(path, found["format"], found["streams"], found["chapters"], picture, frames)


def faults(source: Probed, output: Probed, encoded: bool, played: dict | None) -> list[str]:
    """The rules that an output breaks. `played` is what the browser saw of one that is meant for it."""
    looks = [partial(_web, played)] if played else [_display, _encoding if encoded else _copy]
    checks = [_timing, _tracks, _tags, _container, *looks]
    return [rule for check in checks for rule, holds in check(source, output) if not holds]


def _timing(source: Probed, output: Probed) -> Iterator[tuple[str, bool]]:
    before, after = source.times_s, output.times_s
    yield "frame count", len(before) == len(after)
    if len(before) == len(after) and not np.isnan(before[0]):
        yield "frame times", np.nanmax(np.abs((after - after[0]) - (before - before[0]))) <= 0.001
        for old, new in zip(source.of_kind("audio"), output.of_kind("audio"), strict=False):
            lead_s = (float(old["start_time"]) - before[0]) - (float(new["start_time"]) - after[0])
            priming_s = 0 if old["codec_name"] == new["codec_name"] else 1024 / int(new["sample_rate"])
            yield "audio sync", -0.002 <= lead_s <= priming_s + 0.002
    declared_s = float(source.picture.get("duration", "nan"))
    if "mp4" in source.format["format_name"] and declared_s < before[-1] + 10:  # Some declare hours that they lack.
        yield "duration", abs(float(output.picture.get("duration", "nan")) - declared_s) <= 0.035


def _display(source: Probed, output: Probed) -> Iterator[tuple[str, bool]]:
    yield "shape", abs(output.shape / source.shape - 1) < 0.001
    yield "size", all(abs(output.frames[0][side] - source.frames[0][side]) <= 1 for side in ("width", "height"))
    yield "orientation", output.side_data("Display Matrix") == source.side_data("Display Matrix")
    yield "bit depth", output.deep == source.deep
    for tag in COLOUR_TAGS:
        yield (
            tag,
            output.picture.get(tag)
            in (source.picture.get(tag), source.frames[0].get(tag, "none"), _implied(source, tag)),
        )
    for kind in HDR10_SIDE_DATA:
        old, new = (_numbers(probed.side_data(kind)) for probed in (source, output))
        yield kind, len(old) == len(new) and np.allclose(old, new, rtol=0.001, atol=0.0001)


def _implied(source: Probed, tag: str) -> str | None:
    """A source with no range tag has limited range, so an output may say so."""
    return source.picture.get(tag, "tv" if tag == "color_range" else None)


def _numbers(side_data: dict) -> list[float]:
    return [float(Fraction(value)) for key, value in sorted(side_data.items()) if key != "side_data_type"]


def _tracks(source: Probed, output: Probed) -> Iterator[tuple[str, bool]]:
    def texts(probed: Probed) -> int:
        return sum(stream["codec_name"] in TEXT_SUBTITLES for stream in probed.of_kind("subtitle"))

    yield "one picture", len(output.of_kind("video")) == 1
    yield "audio tracks", len(output.of_kind("audio")) == sum("codec_name" in s for s in source.of_kind("audio"))
    yield "subtitles", texts(output) == texts(source)
    yield "chapters", len(output.chapters) == len(source.chapters)


def _tags(source: Probed, output: Probed) -> Iterator[tuple[str, bool]]:
    def capture_time(probed: Probed) -> str:
        tags = {key.lower(): value for key, value in probed.format.get("tags", {}).items()}
        return re.sub(r"\D", "", tags.get("creation_time", ""))[:14]

    yield "location", not LOCATION.search(output.path.read_bytes())
    yield "capture time", capture_time(output) == capture_time(source)


def _container(source: Probed, output: Probed) -> Iterator[tuple[str, bool]]:
    if output.path.suffix == ".mp4":
        data = output.path.read_bytes()
        yield "fast start", data.index(b"moov") < data.index(b"mdat")
        yield "hvc1", output.picture["codec_name"] != "hevc" or output.picture["codec_tag_string"] == "hvc1"


def _encoding(source: Probed, output: Probed) -> Iterator[tuple[str, bool]]:
    yield "MP4", output.path.suffix == ".mp4"
    yield "codec", output.picture["codec_name"] == ("hevc" if source.deep else "h264")
    yield "4:2:0", "420" in output.picture["pix_fmt"]
    yield "progressive", not any(frame["interlaced_frame"] for frame in output.frames)
    yield "one size", len({(frame["width"], frame["height"]) for frame in output.frames}) == 1
    yield "rising times", bool((np.diff(output.times_s) > 0).all())


def _copy(source: Probed, output: Probed) -> Iterator[tuple[str, bool]]:
    def codecs(probed: Probed) -> list[str]:
        return [stream["codec_name"] for stream in [probed.picture, *probed.of_kind("audio")] if "codec_name" in stream]

    yield "streams copied", codecs(output) == codecs(source)


def _web(played: dict, source: Probed, output: Probed) -> Iterator[tuple[str, bool]]:
    sounds, size = output.of_kind("audio"), (played["width"], played["height"])
    turned = round(source.side_data("Display Matrix").get("rotation", 0)) % 180
    yield "H.264 in MP4", (output.picture["codec_name"], output.path.suffix) == ("h264", ".mp4")
    yield "8-bit 4:2:0", output.picture["pix_fmt"] in ("yuv420p", "yuvj420p")
    yield "SDR", output.picture.get("color_transfer") not in ("smpte2084", "arib-std-b67")
    yield "AAC", all(sound["codec_name"] == "aac" for sound in sounds)
    yield "plays to its end", played["ended"] and played["frames"] > 0
    yield "sound plays", played["sound"] == bool(sounds)
    yield "height", min(size) <= WEB_HEIGHT
    yield "shape as shown", all(size) and abs(size[bool(turned)] / size[not turned] / source.shape - 1) < 0.01


def play(folder: Path, videos: list[Path]) -> dict[Path, dict]:
    """What Chromium saw of each video in a folder, which is served on loopback."""
    reports: queue.Queue[dict] = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self) -> None:
            reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    (folder / "index.html").write_text(PLAYER % json.dumps([quote(str(video.relative_to(folder))) for video in videos]))
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        url = f"http://127.0.0.1:{server.server_port}/"
        with subprocess.Popen(
            [shutil.which("chromium") or "google-chrome", *flags, url], stderr=subprocess.DEVNULL
        ) as browser:
            try:
                return {video: reports.get(timeout=120) for video in videos}
            finally:
                browser.terminate()
                server.shutdown()


def stabilize(footage: Path, output: Path, *flags: str) -> dict[str, tuple[str, str | None, str | None]]:
    """Run the command, and return each source's status, output and reason."""
    command = [STEADYREEL, "stabilize", footage, output, "--quiet", "--in-process", *flags]
    subprocess.run(command, stdout=sys.stderr, check=False)  # The rows say what failed.
    query = "SELECT source, status, output, reason FROM read_parquet(?)"
    rows = duckdb.execute(query, [str(output / "metrics/*/*.parquet")]).fetchall()
    return {source: (status, path, reason) for source, status, path, reason in rows}


def verdict(
    source: Probed, status: str, output: str | None, reason: str | None, played: dict[Path, dict]
) -> tuple[bool, str]:
    """Whether a row's output keeps every rule, and the table's cell for it."""
    if output is None:
        return False, f"**{status}**: {reason}"
    probed = probe(Path(output))
    broken = faults(source, probed, status == "stabilized", played.get(Path(output)))
    growth = int(probed.format["size"]) / int(source.format["size"])
    cell = f"{status}, {probed.picture['codec_name']} in {probed.path.suffix[1:]}, {growth:.2f}× the size"
    return not broken, cell + (f", **breaks {', '.join(broken)}**" if broken else "")


def main(footage: Path, /, keep: Path | None = None) -> None:
    """Check every video in a folder. Exits with 1 if any breaks a rule.

    Args:
        footage: A folder of videos that ffprobe can read.
        keep: A folder to leave the outputs in.
    """
    with tempfile.TemporaryDirectory() as scratch:
        root = (keep or Path(scratch)).resolve()
        runs = [stabilize(footage, root / name, *flags) for name, flags in RUNS.items()]
        played = play(root, sorted(root.glob("web*/videos/**/*.mp4")))
        rows, passed = [], 0
        for name in sorted(runs[0]):
            source = probe(Path(name))
            verdicts = [verdict(source, *run[name], played) for run in runs]
            passed += all(good for good, _ in verdicts)
            rows.append([source.path.name, *(cell for _, cell in verdicts)])
    print_table(["file", *(" ".join(flags) or "by default" for flags in RUNS.values())], rows)
    print(f"{passed} of {len(runs[0])} files keep every rule in every run.")
    sys.exit(passed < len(runs[0]))


if __name__ == "__main__":
    tyro.cli(main)
