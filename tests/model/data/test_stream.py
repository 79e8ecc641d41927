from collections import Counter
from contextlib import closing
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
import torch

from steadyreel.errors import UsageError
from steadyreel.model.data.batch import Needs, Pick
from steadyreel.model.data.frames import encoded, frames_table
from steadyreel.model.data.shards import Shards
from steadyreel.model.data.stream import BatchStream, WorkerRank
from tests.pairs import shards_of

PICTURES = [encoded(np.full((4, 4, 3), (level, level, 0), np.uint8)) for level in range(0, 250, 10)]
RUN = Needs(4, {"run": Pick("unstable", (0, 1, 2))})


def numbered(video, frames, fps=30, truth=True):
    """A pair whose aspect tells which it is, and whose pictures and truth tell each frame's number."""
    unstable, numbers = [PICTURES[frame % 25] for frame in range(frames)], np.arange(frames)
    known = (np.multiply.outer(numbers, np.ones(shape)) for shape in ((3, 3), (9, 9, 2)) if truth)
    return frames_table(str(video), video, list(numbers / fps), unstable, [PICTURES[24]] * frames, *known)


def drawn(stream, batches, first=0):
    with closing(stream.batches(first)) as endless:
        return [
            list(zip(batch.aspect.tolist(), batch.frames["run"].numbers[:, 0].tolist(), strict=True))
            for batch in islice(endless, batches)
        ]


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return shards_of(tmp_path_factory.mktemp("many"), [numbered(video, 12) for video in range(50)])


@pytest.mark.parametrize(("fps", "frames_back"), [(30, [7, 31]), (60, [14, 62])])
def test_every_run_of_a_long_video_has_its_history_and_its_truth(tmp_path, fps, frames_back):
    shards = shards_of(tmp_path, [numbered(1, 600, fps)])
    picks = {"run": Pick("unstable", (0, 1), colour=True), "history": Pick("stable", (0,), (7 / 30, 31 / 30))}

    frames = BatchStream(shards, Needs(60, picks), seed=0).batch(0).frames

    run, history = frames["run"], frames["history"]
    assert [segment.frames for segment in shards.training] == [200, 200, 200]
    assert (run.pixels.shape, history.pixels.shape) == ((60, 2, 3, 256, 256), (60, 2, 1, 256, 256))
    assert torch.equal(history.numbers, (run.numbers[:, :1] - torch.tensor(frames_back)).clamp(min=0))
    assert torch.equal((run.pixels[:, :, 0, 0, 0] / 10).round().long(), run.numbers % 25)
    assert run.pixels[:, :, 2].max() < 3
    assert torch.equal(run.flow[..., 0, 0, 0].long(), run.numbers)
    assert torch.equal(run.transforms[..., 0, 0].long(), run.numbers)


def test_a_video_comes_back_whole_from_its_segments(tmp_path):
    shards = shards_of(tmp_path, [], [numbered(1, 600), numbered(2, 5)])

    assert pa.concat_tables(shards.pieces(shards.validation, "1")).equals(numbered(1, 600))


def test_the_seed_decides_the_order_and_any_place_in_it_can_be_taken_up(many):
    unbroken = drawn(BatchStream(many, RUN, seed=1), 80)

    assert drawn(BatchStream(many, RUN, seed=1), 10, first=70) == unbroken[70:]
    assert drawn(BatchStream(many, RUN, seed=2), 10) != unbroken[:10]


def test_batches_mix_videos_and_all_get_their_turn(many):
    batches = drawn(BatchStream(many, Needs(4, {"run": Pick("unstable", (0,))}), seed=0), 300)

    turns = Counter(video for batch in batches for video, _ in batch)
    assert len(turns) == 50
    assert max(turns.values()) <= 3 * min(turns.values())
    assert np.mean([len({video for video, _ in batch}) for batch in batches]) > 3.9


def test_workers_divide_the_segments(many):
    shares = [{each.video for each in BatchStream(many, RUN, 0, WorkerRank(rank, 3)).segments} for rank in range(3)]

    assert sorted(map(len, shares)) == [16, 17, 17]
    assert len(set.union(*shares)) == 50


@pytest.mark.parametrize(
    ("video", "needs", "share", "message"),
    [
        (numbered(1, 9, truth=False), Needs(1, RUN.picks, truth=True), WorkerRank(), "true transforms.*--recipe paper"),
        (numbered(1, 2), RUN, WorkerRank(), "the 3 frames"),
        (numbered(1, 9), RUN, WorkerRank(0, 2), "too few for 2 workers"),
    ],
)
def test_shards_that_cannot_feed_the_recipe_say_why(tmp_path, video, needs, share, message):
    with pytest.raises(UsageError, match=message):
        BatchStream(shards_of(tmp_path, [video]), needs, 0, share)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("index.json", "[]", "output of `steadyreel shard`"),
        ("index.json", '{"kind": "frames", "version": 1}', "holds frames, not shards"),
        ("index.json", '{"kind": "shards", "version": 2}', "upgrade steadyreel"),
        ("training.parquet", "PAR1", "training.parquet .* damaged"),
    ],
)
def test_wrong_shards_are_refused(tmp_path, file, content, message):
    shards_of(tmp_path, [numbered(1, 3)])
    (tmp_path / file).write_text(content)

    with pytest.raises(UsageError, match=message):
        Shards.in_folder(tmp_path)
