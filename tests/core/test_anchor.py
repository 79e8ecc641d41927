import numpy as np

from steadyreel.core.tracking.drift_correction import DriftCorrector
from tests.cameras import ASPECT, grey, motion_from, plain_take


def test_a_steady_bias_does_not_add_up():
    pictures = grey(plain_take(60, carrier="tripod").unstable_frames())
    biased = motion_from(np.full((60, 9, 9, 2), 0.001))
    mended = DriftCorrector(ASPECT).corrected(biased, pictures)
    assert np.abs(mended.flow[30:].sum(axis=0)).max() < 0.1 * biased.flow[30:].sum(axis=0).max()
