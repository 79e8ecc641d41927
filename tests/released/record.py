"""Records what a release stores, for later releases to open:

    PYTHONPATH=RELEASE/pipeline python -m tests.released.record tests/released/NAME

It works in a bucket on a local server, so that no path or time of one machine gets into the files.
"""

import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.loopback import confine_to_this_machine, s3_server

BUCKET = "s3://released"
CORPUS_COMMANDS = [
    f"stabilize {BUCKET}/uploads {BUCKET}/out --save-motion",
    f"evaluate {BUCKET}/pairs/stable {BUCKET}/out --originals {BUCKET}/pairs/unstable --label truth",
    f"extract {BUCKET}/pairs {BUCKET}/frames",
    f"shard {BUCKET}/frames {BUCKET}/shards",
]
RECIPES = {
    "compact": "--hidden-channels 2 --steering-units 2 --batch-size 2",
    "paper": "--width 1 --transformers 4 --run-length 2 --perceptual-weight 0 --d2-weight 0",
}


def steadyreel(command):
    from steadyreel.cli.main import main

    assert main([*command.split(), "--in-process", "--quiet"]) == 0


def train(recipe, steps):
    steadyreel(f"train {BUCKET}/shards {BUCKET}/{recipe} --recipe {recipe} {RECIPES[recipe]} --steps {steps}")


def measured_flow(folder, name):
    """The motion that the weights which ship, or those trained by a recipe, see in the first pair."""
    import pyarrow.parquet as pq

    from steadyreel.core.crop import Framing
    from steadyreel.model.compact.settings import SHIPPED_WEIGHTS
    from steadyreel.model.data.frames import decoded
    from steadyreel.model.weights import load_generator

    generator = load_generator(SHIPPED_WEIGHTS if name == "shipped" else folder / name / "generator.safetensors")
    table = pq.read_table(folder / "shards/training-00000.parquet")
    squares = np.stack([decoded(table, "unstable", row, generator.sees_colour) for row in range(3)])
    start = getattr(generator, "start_video", None) or generator.follow  # its name in 66f9ebe
    return start(Framing(16 / 9)).measure(squares, np.arange(3) / 30).flow


def record(folder):
    import boto3

    s3, bucket = boto3.resource("s3"), BUCKET.removeprefix("s3://")
    files = s3.create_bucket(Bucket=bucket)
    with tempfile.TemporaryDirectory() as scratch:
        steadyreel(f"synthesize {scratch} --procedural 1 --pair-frames 40 --diagonal 200 --seed 2")
        for name, side in (("shaky", "unstable"), ("steady", "stable")):
            files.upload_file(next(Path(scratch, side).iterdir()), f"uploads/{name}.mp4")
    files.put_object(Key="uploads/notes.mp4", Body=b"not a video")
    steadyreel(f"synthesize {BUCKET}/pairs --procedural 2 --pair-frames 3 --diagonal 200")
    for command in CORPUS_COMMANDS:
        steadyreel(command)
    for recipe in RECIPES:
        train(recipe, steps=2)
    for file in files.objects.all():
        if "/tensorboard/" not in file.key:
            (folder / file.key).parent.mkdir(parents=True, exist_ok=True)
            files.download_file(file.key, folder / file.key)
    np.savez(folder / "flow.npz", **{name: measured_flow(folder, name) for name in ("shipped", *RECIPES)})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        confine_to_this_machine(Path(home))
        with s3_server(), mock.patch("socket.gethostname", lambda: "node"):
            record(Path(sys.argv[1]))
