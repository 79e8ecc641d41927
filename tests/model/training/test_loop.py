import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.model.training.loop import CHECKPOINT_NAME, LOGS_NAME, WEIGHTS_NAME, Trainer
from steadyreel.model.training.settings import LoopSettings
from steadyreel.model.weights import load_generator
from tests.pairs import pair_table, shards_of, small_shards, tiny_plan

EAGER = LoopSettings(log_every=1, checkpoint_every_s=0)
KILLED_AT_STEP_5 = """
import os, signal, sys, torch
from pathlib import Path
from tests.model.training.test_loop import EAGER, Trainer, tiny_plan
from steadyreel.model.data.shards import Shards

torch.set_num_threads(int(sys.argv[3]))
for progress in Trainer(tiny_plan(8, EAGER), Shards.in_folder(Path(sys.argv[1])), Path(sys.argv[2])).run():
    if progress.step == 5:
        assert not {"ray", "av", "steadyreel.store"} & set(sys.modules)
        os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return small_shards(tmp_path_factory.mktemp("shards"))


@pytest.fixture(scope="module")
def unbroken(shards, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    list(Trainer(tiny_plan(8, EAGER), shards, folder).run())
    return folder


def logs(folder):
    return EventAccumulator(str(folder / LOGS_NAME)).Reload()


def test_a_killed_run_resumes_to_the_very_same_end_without_ray(shards, unbroken, tmp_path):
    command = [sys.executable, "-c", KILLED_AT_STEP_5, shards.place, tmp_path, str(torch.get_num_threads())]
    assert subprocess.run(command, cwd=Path(__file__).parents[3]).returncode == -signal.SIGKILL

    resumed = [progress.step for progress in Trainer(tiny_plan(8, EAGER), shards, tmp_path).run()]

    assert resumed == [5, 6, 7, 8]
    for name in (WEIGHTS_NAME, CHECKPOINT_NAME):
        assert (tmp_path / name).read_bytes() == (unbroken / name).read_bytes()
    assert [event.step for event in logs(tmp_path).Scalars("loss/l1")] == list(range(1, 9))


def test_tensorboard_gets_losses_scores_and_strips(unbroken):
    found = logs(unbroken)

    wanted = {"loss/l1", "loss/d2_own", "learning_rate/d1", "validation/shake_after", "validation/itf_gain_db"}
    assert wanted <= set(found.Tags()["scalars"])
    assert [(image.width, image.height) for image in found.Images("frames")] == [(4 * 256, 256)]


def test_a_finished_run_does_nothing_more_unless_it_is_lengthened(shards, tmp_path):
    def steps_taken(steps):
        return [progress.step for progress in Trainer(tiny_plan(steps, EAGER), shards, tmp_path).run()]

    assert [steps_taken(1), steps_taken(1), steps_taken(3)] == [[1], [], [2, 3]]


def test_another_run_s_folder_is_left_alone(shards, unbroken, tmp_path):
    with pytest.raises(UsageError, match=r"d1_weight was 1.0, now 0.0; seed was 0, now 1"):
        Trainer(tiny_plan(8, replace(EAGER, seed=1), d1_weight=0.0), shards, unbroken)
    with pytest.raises(UsageError, match="shards was"):
        Trainer(tiny_plan(8), shards_of(tmp_path, [pair_table("other", 4)]), unbroken)


def test_weights_that_diverge_do_not_replace_good_ones(shards, tmp_path):
    trainer = Trainer(tiny_plan(4, EAGER), shards, tmp_path)

    with pytest.raises(SteadyreelError, match="diverged"):
        for progress in trainer.run():
            if progress.step == 3:
                trainer.recipe.generator.last.bias.data.fill_(torch.nan)

    assert load_generator(tmp_path / WEIGHTS_NAME).last.bias.isfinite().all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_trains_in_mixed_precision_and_resumes(shards, tmp_path):
    for steps in (2, 4):
        *_, last = Trainer(tiny_plan(steps), shards, tmp_path, "cuda").run()

    assert last.step == 4
    assert 0 < last.losses["l1"] < 1
