"""A check on the tracker, for pictures with two layers: a watermark, a fence, a reflection.

Tracked points cling to the layer with the strongest edges, and then agree on a wrong answer. So two frames are aligned
as the points say, and every pixel that still changes gets one vote, whatever its contrast, on which way it moved.
Noise, parallax and a moving subject leave no common direction in most regions. A second layer does.
"""

import cv2
import numpy as np

from steadyreel.core.mesh import LATTICE, MESH_SIDE, Floats, Pixels

_FINE_DETAIL = (11, 11)
_REGIONS = (7, 7)
_SLACK_PIXELS = 0.2
_NOISE = 0.7  # grey levels
_HARMLESS, _DAMNING = 0.035, 0.075


def layer_doubt(before: Pixels, after: Pixels, half_interior: tuple[slice, ...], flow: Floats) -> float:
    """From 0 to 1: how plainly two frames' detail denies that the scenery moved by a flow (9, 9, 2)."""
    halves = [cv2.pyrDown(detail).astype(np.float32) for detail in (before, after)]
    first, second = (half - cv2.blur(half, _FINE_DETAIL) for half in halves)
    size = np.array(first.shape[::-1])
    cells = (MESH_SIDE - 1) / size
    to_mesh = np.column_stack([np.diag(cells), cells / 2])
    vertices = ((LATTICE + flow + 1) * size / 2 - 0.5).astype(np.float32)
    targets = cv2.warpAffine(vertices, to_mesh, first.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    aligned = cv2.remap(second, targets[..., 0], targets[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    change, both = (aligned - first)[half_interior], (aligned + first)[half_interior]
    across, down = (cv2.Sobel(both, -1, *order, ksize=1, scale=0.25) for order in ((1, 0), (0, 1)))
    slope = cv2.magnitude(across, down)
    votes = np.sign(change) * (np.abs(change) > _SLACK_PIXELS * slope + _NOISE) / (slope + 1)
    drift = [np.median(cv2.resize(votes * axis, _REGIONS, interpolation=cv2.INTER_AREA)) for axis in (across, down)]
    return float(np.interp(np.hypot(*drift), [_HARMLESS, _DAMNING], [0, 1]))
