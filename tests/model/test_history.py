import numpy as np
import pytest

from steadyreel.model.history import frames_aged
from steadyreel.model.paper.settings import PaperSettings

AGES_S = PaperSettings().history_ages_s


@pytest.mark.parametrize(
    ("fps", "frames_back"),
    [(30, [7, 13, 19, 25, 31]), (29.97, [7, 13, 19, 25, 31]), (60, [14, 26, 38, 50, 62]), (1, [1, 1, 1, 1, 1])],
)
def test_history_spans_the_same_time_at_any_frame_rate(fps, frames_back):
    assert (100 - frames_aged(np.arange(120) / fps, [100], AGES_S)).tolist() == [frames_back]


def test_history_stops_at_the_first_frame():
    assert frames_aged(np.arange(30) / 30, [0, 14], AGES_S).tolist() == [[0, 0, 0, 0, 0], [7, 1, 0, 0, 0]]
