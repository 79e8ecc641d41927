"""Shaky footage cut from a larger picture, so that what lies beyond its edges and behind its graphics is known."""

import cv2
import numpy as np
import pyarrow.parquet as pq

import steadyreel
from steadyreel.core.mesh import pixel_centres, sample
from steadyreel.store.metrics_motion import read_motion
from tests.clips import make_clip, read_frames, scene

MARGIN_PX = 48


class Film:
    """A hand-held camera before a wall. `wide` are its frames with MARGIN_PX more on every side."""

    def __init__(self, count=40, size=(256, 144), shake_px=4.0, seed=0):
        self.size, wide_size = size, (size[0] + 2 * MARGIN_PX, size[1] + 2 * MARGIN_PX)
        (wall,) = scene(1, wide_size, seed=seed)
        rng = np.random.default_rng(seed)
        phases = np.arange(count)[:, None, None] * rng.uniform(0.4, 1.3, (3, 3)) + rng.uniform(0, 7, (3, 3))
        self.poses = np.sin(phases).sum(axis=2) * np.array([1, 1, 0.1]) * shake_px / 1.2
        self.wide = []
        for x, y, degrees in self.poses:
            matrix = cv2.getRotationMatrix2D((wide_size[0] / 2, wide_size[1] / 2), degrees, 1)
            matrix[:, 2] += x, y
            self.wide.append(cv2.warpAffine(wall, matrix, wide_size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT))

    @property
    def frames(self):
        return [each[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX].copy() for each in self.wide]

    def true_view(self, number, warp):
        """The grey scenery that a frame's warp asks for, and which of its pixels lie beyond the frame."""
        centres = np.stack(np.meshgrid(*map(pixel_centres, self.size)), axis=-1)
        places = sample(warp[None], centres[None])[0]
        places_px = ((places + 1) * np.divide(self.size, 2) - 0.5 + MARGIN_PX).astype(np.float32)
        grey = cv2.cvtColor(self.wide[number], cv2.COLOR_RGB2GRAY)
        return cv2.remap(grey, places_px, None, cv2.INTER_CUBIC).astype(float), np.abs(places).max(axis=2) > 1


def captioned(picture, words="Down by the harbour", at=(30, 125), opacity=1.0):
    """The picture with outlined text on it, and the text's mask."""
    ink = np.zeros(picture.shape[:2], np.uint8)
    cv2.putText(ink, words, at, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2)
    mask = cv2.dilate(ink, np.ones((3, 3), np.uint8)) > 127
    text = np.where(mask[..., None], (ink > 127)[..., None] * np.uint8(255), picture)
    return cv2.addWeighted(text, opacity, picture, 1 - opacity, 0), mask


def stabilized(clip, **settings):
    """The row and the warps of one clip."""
    output = clip.parent / f"out-{len(list(clip.parent.iterdir()))}"
    assert steadyreel.stabilize(clip, output, save_motion=True, quiet=True, **settings).exit_status == 0
    (row,) = pq.read_table(output / "metrics").to_pylist()
    return row, read_motion(output / "motion" / f"{clip.name}.parquet")[1]


def shown(folder, pictures, clip_options=None, method="tracker", **settings):
    """The row, the warps and the grey output frames of pictures, stabilized with little loss."""
    clip = make_clip(folder / "a.mp4", pictures, rate=30, **clip_options or {})
    row, warps = stabilized(clip, method=method, crf=10, max_growth=np.inf, **settings)
    return row, warps, np.array([frame.to_ndarray(format="gray") for frame in read_frames(row["output"])], float)
