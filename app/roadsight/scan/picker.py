"""Keeps each track's best views as the frames go by."""

from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

from roadsight.boxes import Detections
from roadsight.footage.stills import encode
from roadsight.footage.video import Frame
from roadsight.records import Box, Picture, Shot
from roadsight.scan.appearance import cut, is_monochrome, sharpness
from roadsight.scan.shots import best_views, promise, same_view, steadiness, wholeness
from roadsight.scan.tracker import Followed


@dataclass(frozen=True, slots=True)
class Candidate:
    """A shot that is not yet encoded, since most are beaten by a later one."""

    seconds: float
    box: Box
    merit: float
    crop: Picture
    frame: Picture  # a thumbnail

    def as_shot(self) -> Shot:
        return Shot(self.seconds, self.box, self.merit, is_monochrome(self.frame, self.crop), encode(self.crop))


class Picker:
    """Judges each frame one frame late, when a box can be compared with the next one as well."""

    def __init__(self) -> None:
        self._views: dict[Followed, list[Candidate]] = defaultdict(list)
        self._frame: Frame | None = None
        self._waiting: list[tuple[Followed, int, float]] = []  # a track, one of its rows, and that box's promise

    def offer(self, frame: Frame, found: Detections, owners: dict[int, Followed]) -> None:
        self._judge()
        merits = promise(found, frame.size) * (0.5 if frame.damaged else 1)
        self._frame = frame
        self._waiting = [(track, len(track.rows) - 1, float(merits[row])) for row, track in owners.items()]

    def finish(self) -> dict[Followed, list[Candidate]]:
        self._judge()
        return self._views

    def _judge(self) -> None:
        if (frame := self._frame) is None or not self._waiting:
            return
        thumbnail = np.asarray(cv2.resize(frame.picture, (64, 64)))
        for track, place, merit in self._waiting:
            shares = track.rows[place][1:5]
            pixels = np.array(shares) * (frame.size * 2)
            x, y, width, height = (round(value, 1) for value in pixels.tolist())
            box, views = (x, y, width, height), self._views[track]
            if any(view.merit >= merit and same_view(view.box, box) for view in views):
                continue
            others = [row[1:5] for row in track.rows[max(0, place - 2) : place] + track.rows[place + 1 :]]
            crop = cut(frame.picture, pixels)
            merit *= steadiness(shares, others) * wholeness(shares, others) * min(1, sharpness(crop)) ** 0.3
            views[:] = best_views([*views, Candidate(frame.seconds, box, merit, crop.copy(), thumbnail)])
