"""Runs the detector only where the picture has changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray

from roadsight.boxes import NOTHING, Detections, shared_area
from roadsight.footage.video import Frame
from roadsight.networks.detector import STRIDE, Detector
from roadsight.records import Picture

AREA = 280_000  # pixels that the detector sees of a frame
LARGEST_ZOOM = 1.3  # a small frame is enlarged, but there is little more to find beyond this
CELL = 4  # detector pixels in one cell of the motion picture
CHANGE = 9  # grey levels; sensor noise averages out far below this
REFRESH = 5.0  # seconds after which the whole frame is looked at again, changed or not
MARGIN = 32

Corners = NDArray[np.int_]
Sight = tuple[Detections, NDArray[np.bool_]]  # every vehicle, in shares of the frame, and which were detected afresh


@dataclass(frozen=True, slots=True)
class _Change:
    """The part of a frame that the detector must see, in its own pixels."""

    region: Corners
    everything: Corners
    image: Picture


class Watcher:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._reference = np.zeros((0, 0), np.uint8)  # each cell as the detector last saw it
        self._found, self._refreshed = NOTHING, -np.inf

    def watch(self, frames: Iterator[Frame], last: float) -> Iterator[tuple[Frame, Sight | None]]:
        """Each frame with what is in it, or with None if nothing changed. The frame at `last` is seen whole."""
        while batch := list(islice(frames, self._detector.batch)):
            changes = [self._change(frame, whole=frame.seconds == last) for frame in batch]
            found = iter(self._detector.in_each([change.image for change in changes if change]))
            for frame, change in zip(batch, changes, strict=True):
                yield frame, self._sight(frame, change, next(found)) if change else None

    def _change(self, frame: Frame, *, whole: bool) -> _Change | None:
        width, height = self._detector.input_size(
            *frame.size, min(AREA, LARGEST_ZOOM**2 * frame.size[0] * frame.size[1])
        )
        grey = frame.brightness(max(1, width // CELL), max(1, height // CELL))
        region = everything = np.array([0, 0, width, height])
        if not whole and grey.shape == self._reference.shape and frame.seconds - self._refreshed < REFRESH:
            changed = np.asarray(cv2.absdiff(grey, self._reference) > CHANGE, np.uint8)
            changed &= cv2.boxFilter(changed, -1, (3, 3), normalize=False) >= 3
            if not changed.any():
                return None
            if self._detector.batch == 1 and not self._detector.fixed_size:  # else every picture is of one size
                region = self._region(np.array(cv2.boundingRect(changed)) * CELL, everything)
        if (region == everything).all():
            self._reference, self._refreshed = grey, frame.seconds
        left, top, right, bottom = region
        cells = np.s_[top // CELL : bottom // CELL, left // CELL : right // CELL]
        self._reference[cells] = grey[cells]
        return _Change(region, everything, frame.scaled(width, height)[top:bottom, left:right])

    def _sight(self, frame: Frame, change: _Change, found: Detections) -> Sight:
        region, partial = change.region, change.region != change.everything
        found.boxes[:, :2] += region[:2]
        corners = np.c_[found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]]
        cut = ((np.abs(corners - region) < 3) & partial)[found.scores > 0.3].any()
        if cut and (whole := self._change(frame, whole=True)):
            return self._sight(frame, whole, self._detector(whole.image))
        centres = self._found.boxes[:, :2] + self._found.boxes[:, 2:] / 2
        outside = ((centres < region[:2]) | (centres > region[2:])).any(axis=1) & partial.any()
        self._found = found + self._found[outside]
        boxes = self._found.boxes / np.tile(change.everything[2:], 2)
        return Detections(boxes.astype(np.float32), self._found.scores), np.arange(len(boxes)) < len(found)

    def _region(self, changed: Corners, everything: Corners) -> Corners:
        """Corners of the changed box, grown until it cuts no known vehicle."""
        boxes, region = self._found.boxes, np.r_[changed[:2] - MARGIN, changed[:2] + changed[2:] + MARGIN]
        while True:
            region = (np.r_[region[:2] // STRIDE, -(-region[2:] // STRIDE)] * STRIDE).astype(int)
            region = region.clip(0, np.tile(everything[2:], 2))
            touched = boxes[
                shared_area(boxes, np.r_[region[:2], region[2:] - region[:2]][None].astype(float))[:, 0] > 0
            ]
            low = np.vstack([region[:2], touched[:, :2] - 8]).min(axis=0).clip(0)
            high = np.minimum(np.vstack([region[2:], touched[:, :2] + touched[:, 2:] + 8]).max(axis=0), everything[2:])
            if (high - low).prod() > 0.75 * everything[2:].prod():
                return everything
            if (np.r_[low, high] == region).all():
                return np.asarray(region)
            region = np.r_[low, high]
