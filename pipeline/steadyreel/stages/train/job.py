"""What each training worker does: the loop, between shards and a run that may both lie on S3."""

import shutil
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from steadyreel.errors import UsageError
from steadyreel.model.training.loop import CHECKPOINT_NAME, Trainer, TrainingProgress
from steadyreel.model.training.settings import TrainingPlan
from steadyreel.store.places import Place
from steadyreel.store.shards import open_shards


def train_on_device(plan: TrainingPlan, shards: Place, run: Place, device: torch.device) -> Iterator[TrainingProgress]:
    if run.is_local:
        if not run.is_folder():
            raise UsageError(f"{socket.gethostname()} cannot see {run}: use S3, or mount it on every node")
        yield from Trainer(plan, open_shards(shards), Path(run.url), device).run()
        return
    with tempfile.TemporaryDirectory(prefix="steadyreel-run-") as scratch:
        folder = Path(scratch) / "run"
        if (run / CHECKPOINT_NAME).stat():
            (run / CHECKPOINT_NAME).fetch(folder)
        yield from Trainer(plan, open_shards(shards), folder, device).run(after_saving=lambda: _upload(folder, run))


def _upload(folder: Path, run: Place) -> None:
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        # Publishing uses its file up, and TensorBoard's is still being written.
        (run / path.relative_to(folder).as_posix()).publish(shutil.copyfile(path, folder.with_name("upload")))
