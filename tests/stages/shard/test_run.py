import pytest

from steadyreel.corpus.settings import CorpusSettings
from steadyreel.errors import SteadyreelError, UsageError
from steadyreel.model.data.shards import Shards
from steadyreel.stages.extract.run import extract
from steadyreel.stages.extract.settings import ExtractSettings
from steadyreel.stages.shard.run import shard
from steadyreel.stages.shard.settings import ShardSettings
from tests.pairs import write_pair

QUIETLY = CorpusSettings(in_process=True, quiet=True)
ONE_PAIR_EACH = ShardSettings(shard_megabytes=0.001)


@pytest.fixture
def frames(tmp_path):
    for seed, name in enumerate("abcd"):
        write_pair(tmp_path / "pairs", name, frames=4, seed=seed)
    extract(tmp_path / "pairs", tmp_path / "frames", ExtractSettings(0.25), QUIETLY)
    return tmp_path / "frames"


def videos(folder):
    shards = Shards.in_folder(folder)
    return [sorted(segment.video for segment in split) for split in (shards.training, shards.validation)]


def test_each_pair_is_packed_once_and_only_once(frames, tmp_path):
    first, second = (shard(frames, tmp_path / "shards", ONE_PAIR_EACH, QUIETLY) for _ in range(2))

    training, validation = videos(tmp_path / "shards")
    assert (first.counts, first.frames, second.counts) == ({"packed": 4}, 16, {})
    assert (sorted(training + validation), len(validation)) == (list("abcd"), 1)


def test_after_a_new_split_no_old_shard_brings_a_held_out_pair_into_training(frames, tmp_path):
    shard(frames, tmp_path / "shards", ONE_PAIR_EACH, QUIETLY)
    extract(tmp_path / "pairs", frames, ExtractSettings(0.75), QUIETLY)

    shard(frames, tmp_path / "shards", ONE_PAIR_EACH, QUIETLY)

    training, validation = videos(tmp_path / "shards")
    assert (sorted(training + validation), len(validation)) == (list("abcd"), 3)


def test_an_unfinished_set_has_no_index(frames, tmp_path):
    shard(frames, tmp_path / "shards", ONE_PAIR_EACH, QUIETLY)
    (frames / "pairs/a.parquet").write_text("damaged")

    with pytest.raises(SteadyreelError, match=r"1 shard\(s\) are not made"):
        shard(frames, tmp_path / "shards", ONE_PAIR_EACH, QUIETLY)
    assert not (tmp_path / "shards/index.json").exists()


def test_wrong_folders_are_named(frames, tmp_path):
    with pytest.raises(UsageError, match="output of `steadyreel extract`"):
        shard(tmp_path / "pairs", tmp_path / "shards", ShardSettings(), QUIETLY)
    with pytest.raises(UsageError, match="different folders"):
        shard(frames, frames, ShardSettings(), QUIETLY)
