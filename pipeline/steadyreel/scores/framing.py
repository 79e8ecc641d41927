"""Cropping and distortion (Liu et al. 2013), from the homography between an output frame and its source.

The homography always comes from the two pictures. A guess only says where the search starts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from steadyreel.core.mesh import LATTICE, Floats, Pixels, half_sides
from steadyreel.core.tracking.tracker import detail_of, follow, resized, working_size
from steadyreel.scores.settings import ScoreSettings

_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], np.float32)
_POINTS = 80
_POINTS_AN_EDGE = 256
_HALF_MARGIN = 5
_FEWEST_MATCHES = 12
_TOLERANCE_PIXELS = 2.0
_LEAST_COVER = 0.15  # of the frame; a fit to one corner of it says little about the rest
_PATIENCE = 3  # how many more frames than have matched may go through the slow search and fail


@dataclass(frozen=True)
class FramingScores:
    """The three scores are None if no frame could be matched, and `reason` then says so."""

    confidence: float  # the share of the sampled frames that matched
    cropping: float | None = None
    least_crop: float | None = None
    distortion: float | None = None
    reason: str | None = None


class FramingMeter:
    """Takes the frames that it `wants`, as grey thumbnails."""

    def __init__(self, settings: ScoreSettings) -> None:
        self._every = settings.framing_every
        self._crops: list[float] = []
        self._distortions: list[float] = []
        self._samples = self._vain_searches = 0

    def wants(self, frame_number: int) -> bool:
        return frame_number % self._every == 0

    def add(self, source: Pixels, output: Pixels, aspects: Sequence[float], warp: Floats | None = None) -> None:
        """`aspects` are the two pictures' as shown. `warp` (9, 9, 2) is what the output should show, if known."""
        self._samples += 1
        pictures = zip((source, output), aspects, strict=True)
        source_detail, output_detail = (detail_of(resized(each, *working_size(aspect))) for each, aspect in pictures)
        if source_detail is None or output_detail is None:
            return
        for guess in self._guesses(source_detail, output_detail, warp):
            transform = _refined(source_detail, output_detail, guess)
            if transform is not None:
                view = _mapped(transform, _CORNERS).astype(np.float32)
                self._crops.append(share_of_source(view) ** 0.5)
                source_sides, output_sides = map(half_sides, aspects)
                affine = np.linalg.pinv(_CORNERS * output_sides) @ (view * source_sides)
                largest, smallest = np.linalg.svd(affine, compute_uv=False)
                self._distortions.append(float(smallest / largest))
                return

    def result(self) -> FramingScores:
        if not self._crops:
            return FramingScores(0.0, reason="no frame could be matched with its source")
        confidence = len(self._crops) / self._samples
        return FramingScores(confidence, float(np.mean(self._crops)), min(self._crops), min(self._distortions))

    def _guesses(self, source: Pixels, output: Pixels, warp: Floats | None) -> Iterator[Floats]:
        """Transforms to start from, the cheapest first."""
        if warp is None:
            crop = self._crops[-1] if self._crops else 0.9
            yield np.diag([crop, crop, 1])
        elif (planned := cv2.findHomography(LATTICE.reshape(-1, 2), warp.reshape(-1, 2))[0]) is not None:
            yield planned.astype(float)
        if self._vain_searches < len(self._crops) + _PATIENCE or self._samples % 8 == 0:
            if (found := _searched(source, output)) is not None:
                yield found
            self._vain_searches += 1


def share_of_source(view: Floats) -> float:
    """How much of the source's area lies inside a view's corners (4, 2).

    An outline that is pressed into the source encloses just their overlap. OpenCV's `intersectConvexConvex` can lose
    half of it where edges nearly coincide, as they do in a video that was not cropped.
    """
    outline = np.linspace(view, np.roll(view, -1, axis=0), _POINTS_AN_EDGE, axis=1).reshape(-1, 2)
    return cv2.contourArea(outline.clip(-1, 1).astype(np.float32)) / 4


def _refined(source: Pixels, output: Pixels, transform: Floats) -> Floats | None:
    """The transform from output to source, found by tracking from the output into the source as a guess warps it."""
    interior = cv2.pyrDown(output)[_HALF_MARGIN:-_HALF_MARGIN, _HALF_MARGIN:-_HALF_MARGIN]
    corners = cv2.goodFeaturesToTrack(interior, _POINTS, 0.001, 14)
    if corners is None:
        return None
    points = 2 * (corners.reshape(-1, 2).astype(np.float32) + _HALF_MARGIN)
    for _ in range(4):
        in_pixels = np.linalg.inv(_to_units(source)) @ transform @ _to_units(output)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpPerspective(source, in_pixels, output.shape[::-1], flags=flags, borderValue=128)
        found, mismatch = follow(output, np.asarray(warped, np.uint8), points, points)
        kept = np.isfinite(mismatch)
        correction, agreeing = _homography(points[kept], found[kept])
        if correction is None:
            return None
        transform = _to_units(source) @ in_pixels @ correction @ np.linalg.inv(_to_units(output))
        if not cv2.isContourConvex(_mapped(transform, _CORNERS).astype(np.float32)):
            return None
        # Tracking is exact under a shift, but not under a turn or zoom: go again unless little of those is left.
        if np.ptp(_mapped(correction, agreeing) - agreeing, axis=0).max() < 4:
            covered = cv2.contourArea(cv2.convexHull(agreeing)) > _LEAST_COVER * output.size
            return transform if covered and len(agreeing) > len(points) / 3 else None
    return None


def _searched(source: Pixels, output: Pixels) -> Floats | None:
    """A rough transform by SIFT, which needs no guess and takes twenty times as long."""
    sift = cv2.SIFT.create(500)
    (source_keys, source_looks), (output_keys, output_looks) = (
        sift.detectAndCompute(p, None) for p in (source, output)
    )
    if min(len(source_keys), len(output_keys)) < _FEWEST_MATCHES:
        return None
    matches = cv2.BFMatcher(crossCheck=True).match(output_looks, source_looks)
    in_output = np.array([output_keys[match.queryIdx].pt for match in matches])
    in_pixels, _ = _homography(in_output, np.array([source_keys[match.trainIdx].pt for match in matches]))
    return None if in_pixels is None else _to_units(source) @ in_pixels @ np.linalg.inv(_to_units(output))


def _homography(points: Floats, targets: Floats) -> tuple[Floats | None, Floats]:
    """The homography that most pairs of points agree on, if enough do, and those points."""
    if len(points) < _FEWEST_MATCHES:
        return None, points
    homography, agreeing = cv2.findHomography(points, targets, cv2.RANSAC, _TOLERANCE_PIXELS, maxIters=400)
    if homography is None or agreeing.sum() < _FEWEST_MATCHES:
        return None, points
    return homography.astype(float), points[agreeing.ravel() > 0]


def _to_units(picture: Pixels) -> Floats:
    height, width = picture.shape
    return np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])


def _mapped(transform: Floats, points: Floats) -> Floats:
    return cv2.perspectiveTransform(points[None], transform)[0].astype(np.float32)
