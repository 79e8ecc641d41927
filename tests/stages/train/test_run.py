import os
import signal
from functools import partial
from itertools import islice

import pytest
import torch
from torch import distributed

from steadyreel.errors import UsageError
from steadyreel.model.data.shards import Shards
from steadyreel.model.training.loop import CHECKPOINT_NAME, Trainer
from steadyreel.model.training.settings import LoopSettings
from steadyreel.model.weights import load_generator
from steadyreel.runtime.training import Group, run_on_group
from steadyreel.stages.train.run import train
from steadyreel.stages.train.settings import WorkerSettings
from steadyreel.store.places import Place
from tests.pairs import small_shards, tiny_plan


def test_two_workers_learn_as_one_from_their_own_shards_and_outlive_a_kill(shared_ray, tmp_path):
    small_shards(tmp_path / "shards")
    plan = tiny_plan(4, LoopSettings(log_every=1, checkpoint_every_s=0))

    def job(folder, device):
        rank = distributed.get_rank()
        for run in ("unbroken", "killed"):
            trainer = Trainer(plan, Shards.in_folder(folder / "shards"), folder / run, device)
            began_at = trainer.position.steps
            for progress in trainer.run():
                if (run, began_at, progress.step) == ("killed", 0, 3):
                    os.kill(os.getpid(), signal.SIGKILL)
        weights = torch.cat([parameter.flatten() for parameter in trainer.recipe.parameters()])
        yield rank, began_at, {segment.video for segment in trainer.stream.segments}, weights.tolist()
        raise UsageError("a refusal reaches the caller as it is, and is not retried")

    messages = run_on_group(partial(job, tmp_path), Group(workers=2, threads=1, on_gpus=False), attempts=3)
    restart, *reports = islice(messages, 3)
    with pytest.raises(UsageError, match=r"^a refusal reaches"):
        next(messages)

    ranks, began_at, videos, weights = zip(*sorted(reports), strict=True)
    assert "Resuming from the last checkpoint" in restart
    assert (ranks, began_at, videos) == ((0, 1), (2, 2), ({"train0", "train2"}, {"train1", "train3"}))
    assert weights[0] == weights[1]
    assert (tmp_path / "killed" / CHECKPOINT_NAME).read_bytes() == (
        tmp_path / "unbroken" / CHECKPOINT_NAME
    ).read_bytes()


def test_a_run_on_s3_resumes_from_there(bucket, tmp_path, capsys):
    small_shards(tmp_path / "shards")
    for file in (tmp_path / "shards").iterdir():
        Place.of(f"{bucket}/shards/{file.name}").publish(file)

    for steps in (2, 3):
        capsys.readouterr()
        plan = tiny_plan(steps, LoopSettings(log_every=1))
        weights = train(f"{bucket}/shards", f"{bucket}/run", plan, WorkerSettings(in_process=True))

    assert capsys.readouterr().err.startswith("step 3/3")
    assert load_generator(weights.fetch(tmp_path)).settings == plan.network
    assert len(list((weights.parent / "tensorboard").list())) == 2
