"""2D-VE, from Ma and Reibman's "A perceptually-inspired 2D video stability estimator".

A grid of points is followed through the flow from every starting frame. A viewer sees a point while the eye can
pursue it smoothly, and nothing during the saccade that follows a loss. The score is the share of frames seen.
Flows are meshes of complex pixels, as in core/consensus.py.
"""

import cv2
import numpy as np

from steadyreel.core.mesh import Floats
from steadyreel.core.tracking.consensus import Complexes, Flags, to_pixels
from steadyreel.core.units import DIAGONAL_PX, TICKS_PER_S
from steadyreel.scores.settings import ScoreSettings

_STARTS_AT_ONCE = 120


class ViewingExperience:
    """Takes a video's flows in order, in unbroken stretches, and holds only the last few seconds of them."""

    def __init__(self, aspect: float, settings: ScoreSettings) -> None:
        self._aspect, self._settings = aspect, settings
        self._flows: list[Complexes] = []
        self._ticks = [0.0]  # when the held frames are shown, in frames at 30 fps; the next window starts at 0
        self._squares, self._windows = 0.0, 0  # of this stretch
        self._total, self._weight = 0.0, 0.0  # of those before it

    def add(self, flow: Complexes, interval_s: float) -> None:
        self._flows.append(flow)
        ticks = interval_s * TICKS_PER_S
        # 29.97 fps is taken as it is: resampling it would only blur the shake.
        self._ticks.append(self._ticks[-1] + (1.0 if abs(ticks - 1) < 0.02 else ticks))
        if self._ticks[-1] >= _STARTS_AT_ONCE + self._settings.window_frames + 4:
            self._score(_STARTS_AT_ONCE + self._settings.window_frames - 2)
            spent = max(0, int(np.searchsorted(self._ticks, _STARTS_AT_ONCE)) - 3)  # the spline needs a run-up
            self._flows, self._ticks = self._flows[spent:], [tick - _STARTS_AT_ONCE for tick in self._ticks[spent:]]

    def end_stretch(self) -> None:
        """Call at a cut, or where motion is unknown. A stretch shorter than a window is one window."""
        steps = int(self._ticks[-1] + 1e-3)
        if steps >= 2 and len(self._flows) >= 2:
            length = self._windows + steps
            self._score(steps)
            self._total += length * self._squares / self._windows
            self._weight += length
        self._flows, self._ticks, self._squares, self._windows = [], [0.0], 0.0, 0

    def result(self) -> float | None:
        """Equation 6, with stretches weighted by their length. None if no stretch had three frames."""
        self.end_stretch()
        return (self._total / self._weight) ** 0.5 if self._weight else None

    def _score(self, steps: int) -> None:
        shares = seen_shares(
            _at_30_fps(np.array(self._flows), np.array(self._ticks), steps), self._aspect, self._settings
        )
        self._squares += float(shares @ shares)
        self._windows += len(shares)


def seen_shares(flows: Complexes, aspect: float, settings: ScoreSettings) -> Floats:
    """For each window of flows (steps, rows, columns) at 30 fps, the mean share of it in which a point is seen."""
    length = min(settings.window_frames - 1, len(flows))
    starts, (rows, columns) = len(flows) - length + 1, flows.shape[1:]
    across, down = ((np.arange(count) + 0.5) * 2 / count - 1 for count in (settings.grid_columns, settings.grid_rows))
    grid = to_pixels(np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2), aspect)
    corner = complex(to_pixels(np.ones(2), aspect))

    # The meshes are stacked into one picture, so that one remap moves the points of every window.
    stacked = flows.astype(np.complex64).view(np.float32).reshape(-1, columns, 2)
    tops = np.arange(starts, dtype=np.float32)[:, None] * rows
    x, y = np.tile(grid.real, (starts, 1)), np.tile(grid.imag, (starts, 1))
    angles = _angles(x, y, settings)
    speeds = None
    pursued: list[Flags] = []
    for step in range(length):
        # A point that has left the frame goes on with the flow at the nearest edge.
        column = np.clip((x / corner.real + 1) * ((columns - 1) / 2), 0, columns - 1)
        row = np.clip((y / corner.imag + 1) * ((rows - 1) / 2), 0, rows - 1) + tops
        moves = cv2.remap(stacked[step * rows :], column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        x, y = x + moves[..., 0], y + moves[..., 1]
        earlier_angles, earlier_speeds, angles = angles, speeds, _angles(x, y, settings)
        speeds = angles - earlier_angles
        if earlier_speeds is not None:
            pursued.append(can_pursue(np.abs(speeds - earlier_speeds), settings))
    return seen(np.logical_and.reduce(pursued, axis=1), settings.saccade_frames).mean(axis=(0, 2))


def can_pursue(error_degrees: Floats, settings: ScoreSettings) -> Flags:
    """Condition 1, with the retinal slip (the error times the frame rate) multiplied out of it."""
    distance = error_degrees + settings.bias_degrees
    soon_enough = distance <= error_degrees * (TICKS_PER_S * settings.latest_crossing_s)
    late_enough = distance >= error_degrees * (TICKS_PER_S * settings.earliest_crossing_s)
    return (soon_enough & late_enough) | (error_degrees < settings.acuity_degrees)


def seen(pursued: Flags, saccade_frames: int) -> Flags:
    """Pursuit (frames, ...) with a saccade at each loss: 1011111 becomes 1000001. No saccade starts inside another."""
    visible = np.empty_like(pursued)
    blind_for = np.zeros(pursued.shape[1:], np.int16)
    for frame, held in enumerate(pursued):
        looking = blind_for == 0
        visible[frame] = looking & held
        blind_for += (looking & ~held) * np.int16(saccade_frames)
        blind_for -= blind_for > 0
    return visible


def _angles(x: Floats, y: Floats, settings: ScoreSettings) -> Floats:
    """Equation 2, signed: (2, ...) degrees from the picture's centre, across and down."""
    offsets = np.stack([x, y])
    return np.arctan(offsets / np.sqrt(offsets[::-1] ** 2 + (settings.viewing_distance * DIAGONAL_PX) ** 2)) * (
        180 / np.pi
    )


def _at_30_fps(flows: Complexes, ticks: Floats, steps: int) -> Complexes:
    wanted = np.arange(steps + 1)
    shown = ticks >= 0
    if np.array_equal(ticks[shown][: steps + 1], wanted):
        return flows[shown[:-1]][:steps]
    from scipy.interpolate import CubicSpline  # slow to import, and most videos do without

    path = np.cumsum(np.concatenate([np.zeros_like(flows[:1]), flows]), axis=0, dtype=complex)
    return np.diff(CubicSpline(ticks, path)(wanted), axis=0)
