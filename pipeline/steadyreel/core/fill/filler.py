"""Chooses, for each hole of a warped frame, the few neighbours that fill it best."""

from collections.abc import Callable, Sequence

import numpy as np

from steadyreel.core.fill.blend import Grid, Layer, blend
from steadyreel.core.fill.holes import Box, Size, edge_strips, feather_px, trails
from steadyreel.core.fill.neighbours import Neighbours
from steadyreel.core.layout.graphic_mask import Graphic, mask_of
from steadyreel.core.mesh import Floats, Pixels, sample_all
from steadyreel.core.planes import Plane

_MOST_LAYERS, _LEAST_SAVING = 3, 0.12
_PROBES = 40, 24  # along a box, and across it
_BASE_COST, _COST_A_FRAME, _HOLE_COST = 2.0, 0.25, 100.0  # in grey levels of doubt
_KEPT_DISCOUNT = 0.8


class HoleFiller:
    """Takes one video's frames in order. It prefers the neighbours that it used last, so that seams do not flicker."""

    def __init__(self) -> None:
        self._last_used: dict[str | int, list[int]] = {}

    def fill(
        self,
        outputs: Sequence[Plane],
        warp: Floats,
        graphics: tuple[Graphic, ...],
        neighbours: Neighbours,
        planes_at: Callable[[int], Sequence[Plane]],
    ) -> None:
        """`outputs` hold the frame, warped. `planes_at` gives a neighbour's planes by its offset."""
        height, width = outputs[0].samples.shape[:2]
        size, offsets = (width, height), neighbours.offsets
        holes: dict[str | int, Box] = dict(enumerate(trails(warp, [each.corners for each in graphics], size)))
        holes |= edge_strips(warp, size) if np.abs(warp).max() > 1 else ()
        last_used, self._last_used = self._last_used, {}
        if not holes:
            return
        spare_px = max(2, feather_px(size) // 3)  # compression smears a graphic into what is around it
        masks = [
            mask_of(each, (height, width), spare_px) if each else None for each in (graphics, *neighbours.graphics)
        ]
        warps = sample_all(neighbours.places, warp) if offsets else warp[:0]
        costs = neighbours.doubts + _BASE_COST + _COST_A_FRAME * np.abs(offsets)[:, None, None]
        for name, box in holes.items():
            discounts = np.array([_KEPT_DISCOUNT if each in last_used.get(name, ()) else 1 for each in offsets])
            chosen = (
                _cheapest(box, size, np.array([warp, *warps]), masks, costs * discounts[:, None, None])
                if offsets
                else []
            )
            layers = [
                Layer(planes_at(offsets[n]), masks[n + 1], warps[n], neighbours.gains[n], costs[n]) for n in chosen
            ]
            blend(outputs, box, warp, masks[0], layers, is_trail=isinstance(name, int))
            self._last_used[name] = [offsets[number] for number in chosen]


def _cheapest(box: Box, size: Size, warps: Floats, masks: list[Pixels | None], costs: Floats) -> list[int]:
    """The neighbours that together cover a box's holes at least cost. `warps` and `masks` start with the frame's."""
    most = _PROBES if box.size[0] > box.size[1] else _PROBES[::-1]
    grid = Grid(box, size, np.clip(np.array(box.size) // 2, 2, most).tolist())
    shown, *covered = grid.coverage(warps, masks).reshape(len(warps), -1)
    is_hole = shown <= shown.min().clip(min=0.5)
    prices = np.where(np.array(covered) > 0.3, grid.spread(costs).reshape(len(costs), -1), _HOLE_COST)[:, is_hole]
    best, chosen = np.full(prices.shape[1], _HOLE_COST), list[int]()
    while len(chosen) < _MOST_LAYERS:
        totals = np.minimum(prices, best).sum(axis=1)
        number = int(totals.argmin())
        closes_hole = (prices[number][best == _HOLE_COST] < _HOLE_COST).any()
        if totals[number] > (1 - _LEAST_SAVING) * best.sum() and not closes_hole:
            break
        chosen.append(number)
        best = np.minimum(best, prices[number])
    return chosen
