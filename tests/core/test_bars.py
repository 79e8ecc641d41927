import numpy as np
import pytest

from steadyreel.core.bars import NO_BARS, BarFinder, Bars
from steadyreel.core.mesh import LATTICE


def boxed(rows=0, columns=0, level=120):
    luma = np.full((180, 320), 16, np.uint8)
    luma[rows : 180 - rows, columns : 320 - columns] = level
    return luma


def found(*frames):
    finder = BarFinder(black=16)
    return [finder.add(frame) for frame in frames][-1]


@pytest.mark.parametrize(("rows", "columns"), [(24, 0), (0, 110), (20, 40), (0, 0)])
def test_the_picture_is_found_to_the_pixel(rows, columns):
    assert found(boxed(rows, columns)).picture(boxed()).shape == (180 - 2 * rows, 320 - 2 * columns)


def test_bars_are_found_after_a_fade_from_black():
    assert found(boxed(level=16), boxed(24, level=22), boxed(24)) == found(boxed(24)) != NO_BARS


def test_darkness_is_no_bar():
    fading = np.tile(16 + np.maximum(0, 40 - np.abs(np.arange(180) - 90))[:, None], 320).astype(np.uint8)
    assert found(boxed(level=16)) == found(fading) == found(boxed(24), boxed()) == NO_BARS


def test_flow_and_warps_carry_over_between_frame_and_picture():
    bars, shift = Bars(1, 0.5), np.ones((1, 9, 9, 2)) * 0.1
    assert bars.flow(shift) == pytest.approx(shift * [1, 2])
    assert bars.frame_warps(0.9 * LATTICE + shift) == pytest.approx(0.9 * LATTICE + shift * [1, 0.5])
