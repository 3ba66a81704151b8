"""Runs the detector only where the picture has changed."""

import cv2
import numpy as np
from numpy.typing import NDArray

from roadsight.boxes import NOTHING, Detections, shared_area
from roadsight.footage.video import Frame
from roadsight.networks.detector import STRIDE, Detector

AREA = 280_000  # pixels that the detector sees of a frame
LARGEST_ZOOM = 1.3  # a small frame is enlarged, but there is little more to find beyond this
CELL = 4  # detector pixels in one cell of the motion picture
CHANGE = 9  # grey levels; sensor noise averages out far below this
REFRESH = 5.0  # seconds after which the whole frame is looked at again, changed or not
MARGIN = 32


class Watcher:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._reference = np.zeros((0, 0), np.uint8)  # each cell as the detector last saw it
        self._found, self._refreshed = NOTHING, -np.inf

    def look(self, frame: Frame, *, whole: bool = False) -> tuple[Detections, NDArray[np.bool_]] | None:
        """Every vehicle, in shares of the frame, and which were detected afresh. None if nothing changed."""
        width, height = self._detector.input_size(
            *frame.size, min(AREA, LARGEST_ZOOM**2 * frame.size[0] * frame.size[1])
        )
        grey, everything = (
            frame.brightness(max(1, width // CELL), max(1, height // CELL)),
            np.array([0, 0, width, height]),
        )
        if whole or grey.shape != self._reference.shape or frame.seconds - self._refreshed >= REFRESH:
            region = everything
        else:
            changed = np.asarray(cv2.absdiff(grey, self._reference) > CHANGE, np.uint8)
            changed &= cv2.boxFilter(changed, -1, (3, 3), normalize=False) >= 3
            if not changed.any():
                return None
            region = self._region(np.array(cv2.boundingRect(changed)) * CELL, everything)
        image = frame.scaled(width, height)
        left, top, right, bottom = region
        found = self._detector(image[top:bottom, left:right])
        corners = np.c_[found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]] + np.tile(region[:2], 2)
        if ((np.abs(corners - region) < 3) & (region != everything))[found.scores > 0.3].any():
            return self.look(frame, whole=True)  # the region cut a vehicle
        if (region == everything).all():
            self._reference, self._refreshed = grey, frame.seconds
        cells = np.s_[top // CELL : bottom // CELL, left // CELL : right // CELL]
        self._reference[cells] = grey[cells]
        found.boxes[:, :2] += region[:2]
        centres = self._found.boxes[:, :2] + self._found.boxes[:, 2:] / 2
        outside = ((centres < region[:2]) | (centres > region[2:])).any(axis=1) & (region != everything).any()
        self._found = found + self._found[outside]
        shares = Detections((self._found.boxes / ([width, height] * 2)).astype(np.float32), self._found.scores)
        return shares, np.arange(len(shares)) < len(found)

    def _region(self, changed: NDArray[np.int_], everything: NDArray[np.int_]) -> NDArray[np.int_]:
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
            if self._detector.fixed_size or (high - low).prod() > 0.75 * everything[2:].prod():
                return everything
            if (np.r_[low, high] == region).all():
                return np.asarray(region)
            region = np.r_[low, high]
