"""Follows vehicles from one sampled frame to the next, by motion and by look."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from roadsight.boxes import Detections, iou, shared_area
from roadsight.records import Floats
from roadsight.scan.motion import Course, at_edge, cheapest_pairs, course_of, surprise, unlikeness

STARTS_A_TRACK = 0.22
PATIENCE = 1.0  # seconds unseen after which a track ends; linking may still join it to a later one
MOST_COST = 7.5
LOOK_WEIGHT = 14.0
DOUBLE_OVERLAP = 0.35
PART_INSIDE, SUREST_PART = 0.7, 0.5


def doubles(found: Detections) -> NDArray[np.bool_]:
    """The boxes that lie mostly on a surer one: a second box on its vehicle, a part of it, or one nearly hidden."""
    boxes, scores = found.boxes, found.scores[:, None]
    part = (shared_area(boxes, boxes) > PART_INSIDE * boxes[:, 2:3] * boxes[:, 3:]) & (scores < SUREST_PART)
    return np.asarray(((part | (iou(boxes, boxes) > DOUBLE_OVERLAP)) & (scores < scores.T)).any(axis=1))


@dataclass(eq=False, slots=True)
class Followed:
    first_look: Floats
    look: Floats
    course: Course = field(init=False)
    rows: list[tuple[float, ...]] = field(default_factory=list)  # as in Track.detections
    scores: list[float] = field(default_factory=list)  # of the frames where the detector really ran on it

    def add(self, row: tuple[float, ...]) -> None:
        self.rows.append(row)
        self.course = course_of(np.array(self.rows[-5:]))


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Followed] = []
        self._active: list[Followed] = []
        self._previous = self._held = -np.inf

    def hold(self, seconds: float) -> None:
        """Nothing has changed, so whatever was last seen is still there."""
        self._held = seconds

    def update(
        self, seconds: float, size: tuple[int, int], found: Detections, fresh: NDArray[np.bool_], looks: Floats
    ) -> dict[int, Followed]:
        """The track that each detection now belongs to, by its row. A double carries a track on, but is left out."""
        self._catch_up()
        self._active = [t for t in self._active if t.course.seconds >= min(seconds - PATIENCE, self._previous)]
        boxes, owners, self._previous = found.boxes.astype(float), {}, seconds
        if self._active and len(found):
            costs = surprise([track.course for track in self._active], boxes, seconds)
            # The part of a vehicle that the frame cuts off changes its look.
            cut = at_edge(np.array([track.course.box for track in self._active]))[:, None] | at_edge(boxes)
            costs += LOOK_WEIGHT * (1 - 0.4 * cut) * unlikeness(np.array([track.look for track in self._active]), looks)
            costs += 8 * (0.4 - found.scores).clip(0)  # a faint box must fit better
            owners = {column: self._active[row] for row, column in cheapest_pairs(costs, MOST_COST)}
        # A box on a standing vehicle that fits it badly is that vehicle, half hidden by one that is passing.
        standing = [t.course.box for t in self._active if t.course.standing and seconds - t.course.seconds < PATIENCE]
        double = doubles(found)
        for row in sorted(set(np.flatnonzero((found.scores >= STARTS_A_TRACK) & ~double).tolist()) - set(owners)):
            if iou(boxes[[row]], np.vstack([boxes[list(owners)], *standing])).max(initial=0) < 0.5:
                owners[row] = track = Followed(looks[row], looks[row])
                self._active.append(track)
                self.tracks.append(track)
        for row, track in owners.items():
            score = float(found.scores[row])
            track.add((seconds, *boxes[row], score, *size))
            if fresh[row] and not double[row]:
                track.scores.append(score)
                track.look = track.look + 0.7 * score * (looks[row] - track.look)
                track.first_look = track.look if len(track.scores) <= 3 else track.first_look
        return {row: track for row, track in owners.items() if not double[row]}

    def finish(self) -> list[Followed]:
        self._catch_up()
        return self.tracks

    def _catch_up(self) -> None:
        if self._held > self._previous:
            for track in self._active:
                if track.course.seconds == self._previous:
                    track.add((self._held, *track.rows[-1][1:]))
            self._previous = self._held
