"""A run's counters and throughput, as Ray exports them to Prometheus under `ray_steadyreel_*`."""

from ray.util.metrics import Counter, Gauge


class Counters:
    def __init__(self, stage: str) -> None:
        self._tags = {"stage": stage}
        self._files = Counter("steadyreel_files", "Files handled, by status.", ("stage", "status"))
        self._frames = Counter("steadyreel_frames", "Frames in the files handled.", ("stage",))
        self._retries = Counter("steadyreel_retries", "Attempts that failed and are repeated.", ("stage",))
        self._files_left = Gauge("steadyreel_files_left", "Files that the run has yet to handle.", ("stage",))
        self._workers = Gauge("steadyreel_workers", "Workers that are loaded.", ("stage",))
        self._speed = Gauge("steadyreel_frames_per_second", "The run's mean throughput.", ("stage",))

    def count_file(self, status: str, frames: int) -> None:
        self._files.inc(tags={**self._tags, "status": status})
        if frames > 0:
            self._frames.inc(frames, self._tags)

    def count_retry(self) -> None:
        self._retries.inc(tags=self._tags)

    def show_state(self, files_left: int, workers: int, frames_per_second: float) -> None:
        self._files_left.set(files_left, self._tags)
        self._workers.set(workers, self._tags)
        self._speed.set(frames_per_second, self._tags)
