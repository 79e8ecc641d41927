"""Sets the scene, runs the driver until the job is finished, and does the damage that must come from outside."""

import os
import random
import signal
import subprocess
import sys
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from unittest import mock

from benchmarks.fault_drill.audit import Audit, audit
from benchmarks.fault_drill.flaky_s3 import S3_FAULTS, FlakyS3
from benchmarks.fault_drill.saboteur import POISON
from benchmarks.loopback import ray_nodes
from steadyreel.store import s3
from steadyreel.store.places import Place
from tests.clips import shaky_clip

_SIGNALS = {"Ctrl-C": signal.SIGINT, "SIGTERM": signal.SIGTERM, "SIGKILL": signal.SIGKILL}
KINDS = (
    *("killed actor", "hang", "frozen process", "GPU error", "full disk"),
    *("lost node", "replaced upload", "overlapping run", *S3_FAULTS, *_SIGNALS),
)
_STABILIZE = [sys.executable, "-m", "steadyreel", "stabilize"]


class Drill:
    """Needs an S3 server at AWS_ENDPOINT_URL."""

    def __init__(self, folder: Path, videos: int, faults: Sequence[str], method: str, head_cores: int) -> None:
        self.fired: Counter[str] = Counter()
        self.drivers = 0
        self._folder, self._board, self._head_cores = folder, folder / "board", head_cores
        self._flags = ["--method", method, "--render", "always", "--save-motion", "--threads", "1"]
        self._names = [f"clip {number:03} [#%é].mp4" for number in range(videos)]
        self._bucket = Place(f"s3://drill-{uuid.uuid4().hex}")
        self._places = [f"{self._bucket}/uploads", f"{self._bucket}/out"]
        self._bystanders: list[subprocess.Popen] = []
        self._make_uploads(faults)

    def run(self) -> Audit:
        calm = [self._folder / "uploads", self._folder / "calm", "--in-process", "--quiet"]
        os.environ["OMP_NUM_THREADS"] = "1"  # as Ray sets it for actors: BLAS rounds differently on more threads
        subprocess.run([*_STABILIZE, *calm, *self._flags], check=True)
        with (
            closing(FlakyS3(os.environ["AWS_ENDPOINT_URL"])) as self._proxy,
            mock.patch.dict(os.environ, AWS_ENDPOINT_URL=self._proxy.endpoint),
            ray_nodes(self._head_cores) as self._cluster,
        ):
            self._add_second_node()
            while self._drive() not in (0, 1):
                pass
            for bystander in self._bystanders:
                bystander.wait()
        self.fired.subtract((+self._proxy.armed).keys())  # armed, but no request came for it to hit
        return audit(self._names, self._folder / "calm", self._bucket / "out", self._proxy.videos_put)

    def _make_uploads(self, faults: Sequence[str]) -> None:
        for folder in ("uploads", "board/orders", "board/fired", "board/done"):
            (self._folder / folder).mkdir(parents=True)
        s3.filesystem().mkdir(self._bucket.url)
        sources = {name: self._folder / "uploads" / name for name in self._names}
        for seed, path in enumerate(sources.values()):
            shaky_clip(path, count=20 + seed % 11, seed=seed)
        # The smallest go last, and are spared so that each fault has work left to upset.
        by_size = sorted(self._names, key=lambda name: sources[name].stat().st_size)
        victims = dict(zip(random.Random(0).sample(by_size[len(by_size) // 4 :], len(faults)), faults, strict=True))
        for name, kind in victims.items():
            (self._board / "orders" / name).write_text(kind)
        (self._folder / "spared.txt").write_text("\n".join(name for name in self._names if name not in victims))
        decoy = sources[by_size[0]]
        for name, path in (sources | {POISON: decoy}).items():
            self._upload(name, decoy if victims.get(name) == "replaced upload" else path)

    def _upload(self, name: str, path: Path) -> None:
        (self._bucket / "uploads" / name).write_bytes(path.read_bytes())

    def _add_second_node(self) -> None:
        self._second_node = self._cluster.add_node(num_cpus=1)
        Place.of(self._board / "second-node").write_bytes(self._second_node.node_id.encode())

    def _drive(self) -> int:
        self.drivers += 1
        joining = [
            "--ray-address",
            self._cluster.address,
            "--stall-seconds",
            "20",
            "--scratch",
            self._folder / "scratch",
        ]
        saboteur = [sys.executable, "-m", "benchmarks.fault_drill.saboteur", self._board]
        with subprocess.Popen([*saboteur, *self._places, *self._flags, *joining], stdout=sys.stderr) as driver:
            while driver.poll() is None:
                time.sleep(0.05)
                for order in (self._board / "fired").iterdir():
                    if not (answer := self._board / "done" / order.name).exists():
                        self._strike(order.read_text(), order.name, driver)
                        answer.touch()
        return driver.returncode

    def _strike(self, kind: str, video: str, driver: subprocess.Popen) -> None:
        self.fired[kind] += 1
        print(f"drill: {kind}, during {video}", file=sys.stderr, flush=True)
        if kind in S3_FAULTS:
            self._proxy.arm(kind)
        elif kind in _SIGNALS:
            driver.send_signal(_SIGNALS[kind])
            driver.wait()
        elif kind == "lost node":
            self._cluster.remove_node(self._second_node, allow_graceful=False)
            self._add_second_node()
        elif kind == "replaced upload":
            self._upload(video, self._folder / "uploads" / video)
        elif kind == "overlapping run":
            others = ["--manifest", self._folder / "spared.txt", "--limit", "20", "--in-process", "--quiet"]
            self._bystanders.append(subprocess.Popen([*_STABILIZE, *self._places, *self._flags, *others]))
