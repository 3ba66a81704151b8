"""Chooses a track's best shot and a few other views."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from roadsight.boxes import Detections, shared_area
from roadsight.records import SHOTS_A_SIGHTING, Box, Floats
from roadsight.scan.motion import at_edge

WORST_OTHER_VIEW = 0.4  # of the best shot's merit


class _Placed(Protocol):
    @property
    def box(self) -> Box: ...
    @property
    def merit(self) -> float: ...


Placed = TypeVar("Placed", bound=_Placed)


def promise(found: Detections, size: tuple[int, int]) -> Floats:
    """Each box's merit before its pixels are looked at: large, sure and not behind another."""
    boxes = found.boxes.astype(float)
    areas, bottoms = boxes[:, 2] * boxes[:, 3], boxes[:, 1] + boxes[:, 3]
    in_front = (bottoms > bottoms[:, None]) & (found.scores > 0.35)  # lower in the picture is nearer
    hidden = ((shared_area(boxes, boxes) * in_front).sum(axis=1) / areas).clip(0, 0.8)
    return np.asarray(np.sqrt(areas * size[0] * size[1]) * found.scores**0.7 * (1 - hidden), np.float32)


def steadiness(box: Sequence[float], others: Sequence[Sequence[float]]) -> float:
    """Below 1 when a box has no company in its track, or outgrows it as one that takes in a neighbour does."""
    if not others:
        return 0.9
    return float(min(1, (1.15 * max(other[2] * other[3] for other in others) / (box[2] * box[3])) ** 0.8))


def wholeness(box: Sequence[float], others: Sequence[Sequence[float]]) -> float:
    """Below 1 at the edge of the frame: far below, unless the box has the shape of one of its track's whole ones."""
    boxes = np.array([box, *others])
    near = at_edge(boxes, 0.02)  # a cut vehicle's box may stop short of the edge
    if not near[0]:
        return 1.0
    ratios = boxes[0, 2] / boxes[0, 3] * boxes[~near, 3] / boxes[~near, 2]
    in_view = np.minimum(ratios, 1 / ratios).max(initial=0)
    return float(max(0.4 if at_edge(boxes[0]) else 0.8, 0.97 * in_view))


def same_view(first: Box, second: Box) -> bool:
    """A vehicle shows another side only once it has moved by about its own size, or turned."""
    (x, y, width, height), (other_x, other_y, other_width, other_height) = first, second
    near = abs(x + width / 2 - other_x - other_width / 2) < max(width, other_width)
    near = near and abs(y + height / 2 - other_y - other_height / 2) < max(height, other_height)
    return near and 0.7 < width * other_height / (height * other_width) < 1.43


def best_views(shots: Iterable[Placed]) -> list[Placed]:
    """The best shot, then the best of each other view."""
    kept: list[Placed] = []
    for shot in sorted(shots, key=lambda shot: (-shot.merit, shot.box)):
        good = not kept or shot.merit >= WORST_OTHER_VIEW * kept[0].merit
        if good and not any(same_view(shot.box, other.box) for other in kept):
            kept.append(shot)
    return kept[:SHOTS_A_SIGHTING]
