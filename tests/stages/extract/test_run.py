import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from steadyreel.core.thumbnail import square
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.errors import UsageError
from steadyreel.media.writer import write_video
from steadyreel.model.data.frames import decoded, has_truth, truth_of
from steadyreel.stages.extract.run import extract
from steadyreel.stages.extract.settings import ExtractSettings
from tests.pairs import shaken, write_pair


def run(tmp_path, **corpus):
    return extract(
        tmp_path / "pairs", tmp_path / "frames", ExtractSettings(), CorpusSettings(in_process=True, **corpus)
    )


def indexed(tmp_path):
    index = json.loads((tmp_path / "frames/index.json").read_text())
    return sorted(
        name.removeprefix("pairs/").removesuffix(".parquet") for name in index["training"] + index["validation"]
    )


def test_a_pair_becomes_its_frames_with_their_times_and_truth(tmp_path):
    write_pair(tmp_path / "pairs", "walk #1", frames=6)
    scene, unstable, transforms, flow = shaken(6)

    assert run(tmp_path).counts == {"extracted": 1}

    table = pq.read_table(tmp_path / "frames/pairs/walk #1.parquet")
    assert table["time_s"].to_pylist() == pytest.approx(np.arange(6) / 30, abs=1e-3)
    assert table["aspect"][0].as_py() == pytest.approx(16 / 9)
    np.testing.assert_allclose(truth_of(table, "transform"), transforms, atol=1e-6)
    np.testing.assert_allclose(truth_of(table, "flow"), flow, atol=1e-6)
    for side, picture in (("unstable", unstable[4]), ("stable", scene)):
        assert np.abs(decoded(table, side, 4, colour=True) - square(picture).astype(int)).mean() < 8


def test_deepstab_as_it_unpacks_with_unmatched_files_and_unequal_lengths(tmp_path, capsys):
    root = tmp_path / "pairs/DeepStab"
    for name in "1234":
        write_pair(root, name, frames=6, truth=False)
    (root / "stable/3.mp4").unlink()
    write_video(root / "stable/2.mp4", shaken(4)[1])
    (root / "stable/4.mp4").rename(root / "stable/4.MOV")
    (root / "stable/._1.mp4").write_text("a resource fork")

    summary = run(tmp_path)

    printed, trimmed = capsys.readouterr().out, pq.read_table(tmp_path / "frames/pairs/DeepStab/2.parquet")
    assert (summary.counts, summary.exit_status) == ({"extracted": 2, "trimmed": 1, "rejected": 1}, 0)
    assert "unmatched: DeepStab/unstable/3.mp4 has no stable video" in printed
    assert "unequal lengths: DeepStab/2: 6 unstable and 4 stable frames" in printed
    assert "2 pair(s) to train on, 1 held out" in printed
    assert (len(trimmed), has_truth(trimmed)) == (4, False)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda pairs: (pairs / "stable/b.mp4").write_text("no video"), "the stable video: "),
        (lambda pairs: write_video(pairs / "stable/b.mp4", shaken(4)[1], rate=60), "30 and 60 a second"),
        (lambda pairs: (pairs / "truth/b.npz").write_text("no arrays"), "not an .npz"),
        (lambda pairs: np.savez(pairs / "truth/b.npz", version=2), "upgrade steadyreel"),
        (lambda pairs: np.savez(pairs / "truth/b.npz", version=1, transforms=[1], flow=[1]), "do not fit 4 frames"),
        (lambda pairs: (pairs / "stable/b.avi").write_text("a second one"), "claim the same place"),
    ],
)
def test_a_pair_that_goes_bad_is_rejected_and_leaves_the_index(tmp_path, spoil, reason):
    for name in "ab":
        write_pair(tmp_path / "pairs", name, frames=4)
    run(tmp_path)
    spoil(tmp_path / "pairs")

    summary = run(tmp_path)

    assert set(summary.counts) == {"rejected"}
    assert all(reason in given for given in summary.reasons)
    assert indexed(tmp_path) == ["a"]


def test_a_second_run_adds_what_is_new_and_keeps_the_rest(tmp_path):
    write_pair(tmp_path / "pairs", "a", frames=4)
    run(tmp_path)
    write_pair(tmp_path / "pairs", "b", frames=4)

    assert run(tmp_path).counts == {"extracted": 1}
    assert indexed(tmp_path) == ["a", "b"]
    assert not run(tmp_path, since="2999-01-01").counts
    assert indexed(tmp_path) == ["a", "b"]


def test_a_folder_without_pairs_is_a_wrong_call(tmp_path):
    write_pair(tmp_path / "pairs", "a", frames=4)
    (tmp_path / "pairs/stable/a.mp4").unlink()

    with pytest.raises(UsageError, match="has no pair"):
        run(tmp_path)
