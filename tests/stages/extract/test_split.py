from hypothesis import given, settings
from hypothesis import strategies as st

from steadyreel.stages.extract.settings import ExtractSettings
from steadyreel.stages.extract.split import split


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(1, 9), min_size=2, max_size=12), st.floats(0.01, 0.99), st.integers(0, 9))
def test_no_scene_is_on_both_sides_and_neither_side_is_empty(takes, share, seed):
    names = [f"clip{scene}--{take:03}" for scene, count in enumerate(takes) for take in range(count)]

    training, validation = split(names, ExtractSettings(share, seed))

    assert sorted(training + validation) == sorted(names)
    assert training and validation
    assert not {name.split("--")[0] for name in training} & {name.split("--")[0] for name in validation}


def test_the_share_is_met_and_a_new_pair_hardly_moves_the_others():
    names = [str(number) for number in range(1, 62)]

    before, after = (set(split(pairs, ExtractSettings())[1]) for pairs in (names, [*names, "62"]))

    assert len(before) == 6
    assert len(before - after) <= 1


def test_pairs_of_one_clip_are_split_after_all_and_one_pair_is_trained_on():
    assert [len(side) for side in split(["a--000", "a--001", "a--002"], ExtractSettings())] == [2, 1]
    assert split(["only"], ExtractSettings()) == (["only"], [])
    assert split(["a", "b"], ExtractSettings(validation_share=0))[1] == []
