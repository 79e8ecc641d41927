"""Hides parts of a picture. A mask is a uint8 plane that is 255 where the picture is hidden."""

import cv2
import numpy as np

_COARSEST_SIDE = 2


def painted_over(picture: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """The picture with a smooth continuation of its surroundings where it is hidden: no detail, and no new edge."""
    left, top, width, height = cv2.boundingRect(hidden)
    box, painted = np.s_[max(0, top - 6) : top + height + 6, max(0, left - 6) : left + width + 6], picture.copy()
    known = (hidden[box] == 0).astype(np.float32)
    known = known if picture.ndim == 2 else np.dstack([known] * picture.shape[2])
    cv2.copyTo((_continued(picture[box] * known, known) + 0.5).astype(picture.dtype), hidden[box], painted[box])
    return painted


def _continued(weighted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Means of what is known, over ever larger areas where little is (Gortler et al.'s pull-push)."""
    height, width = weights.shape[:2]
    if max(height, width) <= _COARSEST_SIDE:
        return np.full_like(weighted, weighted.sum() / (weights.sum() + 1e-9))
    size = (width + 2) // 3, (height + 2) // 3
    weighted, weights = (cv2.resize(cv2.blur(each, (3, 3)), size) for each in (weighted, weights))
    means = (weighted + 0.02 * _continued(weighted, weights)) / (weights + 0.02)
    return cv2.resize(means, (width, height))
