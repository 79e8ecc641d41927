import pytest

from steadyreel.corpus.contract import Item
from steadyreel.stages.evaluate.pairing import paired
from steadyreel.store.places import Entry


def listed(folder, *names):
    return [Item(name, Entry(name, f"/{folder}/{name}", 1, 0, "1")) for name in names]


@pytest.mark.parametrize(
    ("video", "originals", "original"),
    [
        ("trip/a.mp4", ["trip/a.MOV", "a.mp4"], "/in/trip/a.MOV"),
        ("a.mp4", ["a.MOV", "a.mp4"], "/in/a.mp4"),
        ("a.MOV.mp4", ["a.MOV", "a.mp4"], "/in/a.MOV"),
        ("a.mp4.mp4", ["a.MOV", "a.mp4"], "/in/a.mp4"),
        ("v1.2.mp4", ["v1.2.avi", "v1.3.avi"], "/in/v1.2.avi"),
        ("Crowd/3stb.avi", ["Crowd/3.avi"], "/in/Crowd/3.avi"),
        ("Crowd/3.mp4", ["Crowd/3.avi", "Crowd/3stb.avi"], "/in/Crowd/3.avi"),
    ],
)
def test_a_video_finds_its_original_by_name(video, originals, original):
    [item] = paired(listed("out", video), listed("in", *originals))
    assert item.companions["original"].url == item.details.original == original


def test_an_original_is_never_guessed():
    unsure, alone = paired(listed("out", "a.mp4", "b.mp4"), listed("in", "a.avi", "a.MOV"))
    assert unsure.companions is alone.companions is None
    assert unsure.details.why_alone == "its original could be a.MOV or a.avi"
    assert alone.details.why_alone == "no original has its name"


@pytest.mark.parametrize("is_its_own_originals", [False, True])
def test_nus_results_pair_with_their_neighbours(is_its_own_originals):
    nus = listed("nus", "Crowd/0.avi", "Crowd/0stb.avi", "Crowd/1.avi")
    items = paired(nus, nus if is_its_own_originals else None)
    assert [item.name for item in items] == ["Crowd/0stb.avi", "Crowd/1.avi"]
    assert items[0].details.original == "/nus/Crowd/0.avi"
