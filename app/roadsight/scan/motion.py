"""Where a tracked box will be, and how surprising another box is as its continuation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roadsight.records import Floats

Array = NDArray[np.float64]
WOBBLE = 0.11  # box sizes by which a centre wanders between two detections
EDGE = 0.008  # of the frame
TURNING_BACK = 6.0  # the surprise when a vehicle that was leaving grows again; as a rule another is coming in
UNKNOWN_SPEED, STILL_SPEED = 3.0, 0.35  # box sizes a second


@dataclass(frozen=True, slots=True)
class Course:
    """A box's state at one end of a track. Boxes are shares of the frame."""

    seconds: float
    box: Array
    velocity: Array  # of the centre, a second
    growth: float  # of the logarithm of its size, a second
    doubt: float  # of the velocity, in box sizes a second
    leaving: bool = False  # the edge of the frame is swallowing it

    @property
    def speed(self) -> float:
        """In box sizes a second."""
        return float(np.hypot(*(self.velocity / self.box[2:])))

    @property
    def standing(self) -> bool:
        return self.doubt < UNKNOWN_SPEED and self.speed < STILL_SPEED


def centres(boxes: Array) -> Array:
    return boxes[..., :2] + boxes[..., 2:] / 2


def cut_sides(boxes: Array, margin: float = EDGE) -> NDArray[np.bool_]:
    """Whether the frame cuts each box's width, and its height."""
    return np.asarray(np.minimum(boxes[..., :2], 1 - boxes[..., :2] - boxes[..., 2:]) < margin)


def at_edge(boxes: Array, margin: float = EDGE) -> NDArray[np.bool_]:
    return np.asarray(cut_sides(boxes, margin).any(axis=-1))


def course_of(detections: Array, window: float = 0.65) -> Course:
    """The course at the last of these rows. Give them in reverse for the course at a track's start."""
    seconds, box = detections[-1, 0], detections[-1, 1:5]
    recent = detections[-max(2, int((np.abs(detections[:, 0] - seconds) <= window).sum())) :]
    elapsed = seconds - recent[0, 0]
    if not elapsed:
        return Course(seconds, box, np.zeros(2), 0.0, UNKNOWN_SPEED)
    earlier = recent[0, 1:5]
    ratio = (
        1.0
        if at_edge(recent[:, 1:5]).any()
        else min(1.6, max(0.6, (box[2] * box[3] / (earlier[2] * earlier[3])) ** 0.5))
    )
    # In perspective a steady vehicle's picture speeds up as it grows, so the mean velocity lags by that ratio.
    velocity = (centres(box) - centres(earlier)) / elapsed * ratio
    shrunk = cut_sides(box) & (box[2:] < 0.8 * earlier[2:])
    leaving = bool((shrunk & ((centres(box) - centres(earlier)) * (centres(box) - 0.5) > 0)).any())
    return Course(seconds, box, velocity, 0.7 * (ratio - 1) / elapsed, 0.25 + 0.07 / abs(elapsed), leaving)


def surprise(courses: list[Course], boxes: Array, seconds: float | Array) -> Array:
    """(courses, boxes): roughly a negative log likelihood, zero for a perfect continuation."""
    known, velocity = np.array([c.box for c in courses])[:, None], np.array([c.velocity for c in courses])[:, None]
    last, growth, doubt, speed = np.array([(c.seconds, c.growth, c.doubt, c.speed) for c in courses]).T[..., None]
    elapsed = seconds - last
    scale = 1 / (1 - growth * elapsed).clip(0.55, 3)
    size = known[..., 2:] * scale[..., None]
    centre = centres(known) + velocity * (elapsed * scale)[..., None]
    # What will be seen of a vehicle that is leaving is the part still inside the frame.
    low, high = (centre - size / 2).clip(0, 1 - 0.2 * size), (centre + size / 2).clip(0.2 * size, 1)
    gone = (np.abs(centre - 0.5) > 0.5 + 0.5 * size).any(axis=-1)
    miss = (centres(boxes) - np.where(gone[..., None], centre, (low + high) / 2)) / np.maximum(size, boxes[:, 2:])
    size, edge = np.maximum(high - low, 1e-4), at_edge(known) | at_edge(boxes)  # a cut box changes shape quickly
    spread = np.sqrt((WOBBLE + 0.05 * edge) ** 2 + ((doubt + 0.22 * speed) * elapsed) ** 2)
    stretch = (
        np.log(boxes[:, 2:] / size) / (0.15 + 0.3 * edge + 0.08 * (doubt + 0.3 * speed) * np.abs(elapsed))[..., None]
    )
    # Heavy tails: a box jumps when another vehicle hides a part of it.
    place, shape = (miss**2).sum(axis=-1) / spread**2, (stretch**2).sum(axis=-1)
    back = np.array([[c.leaving] for c in courses]) & (boxes[:, 2:].prod(axis=-1) > 1.4 * known[..., 2:].prod(axis=-1))
    return np.asarray(
        4 * np.log1p(place / 6) + 2.5 * np.log1p(shape / 5) + 1.2 * np.log(spread / WOBBLE) + TURNING_BACK * back
    )


def unlikeness(first: Floats, second: Floats) -> Floats:
    """(n, m) for looks of three channels: about 0.1 between frames of one vehicle, and 0.3 between two vehicles."""
    return np.asarray(3 * np.abs(first[:, None] - second).mean(axis=2))


def cheapest_pairs(costs: Array, limit: float) -> list[tuple[int, int]]:
    """Pair rows with columns, cheapest first, while the cost is under `limit`."""
    rows, columns = np.nonzero(costs < limit)
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for index in np.argsort(costs[rows, columns], kind="stable"):
        row, column = int(rows[index]), int(columns[index])
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return list(pairs.items())
