"""Finds vehicles in a picture, with our detector or a user's own in the YOLO layout."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from roadsight.boxes import NOTHING, Detections, iou, shared_area
from roadsight.errors import WrongCallError
from roadsight.networks.runtime import open_session
from roadsight.records import Picture

COCO_VEHICLES = [2, 3, 5, 7]
STRIDE = 32
FAINTEST = 0.12  # a weaker box is not even used to carry a track on
SURE_IN_A_STILL = 0.25
STILL_AREAS = (90_000, 230_000, 450_000)  # pixels; a still has no other frames to make up for a miss


def _merged(proposed: Detections) -> tuple[Detections, NDArray[np.floating]]:
    """One box for each cluster of proposals, at their weighted mean, and each box's overlap with the proposals."""
    kept = np.array(cv2.dnn.NMSBoxes(proposed.boxes, proposed.scores, FAINTEST, 0.5), np.intp)  # type: ignore[arg-type]
    overlap = iou(proposed.boxes[kept], proposed.boxes)
    votes = (overlap > 0.6) * proposed.scores**2
    boxes, scores = votes @ proposed.boxes / votes.sum(axis=1, keepdims=True), proposed.scores[kept]
    # A faint box inside a surer one is a part of the same vehicle, such as a lorry's cab.
    inside = shared_area(boxes, boxes) > 0.85 * (boxes[:, 2] * boxes[:, 3])[:, None]
    part = (inside & (scores > scores[:, None] + 0.1)).any(axis=1) & (scores < 0.55)
    return Detections(boxes.astype(np.float32), scores)[~part], overlap[~part]


class Detector:
    def __init__(self, file: Path, threads: int = 1) -> None:
        try:
            self._session = open_session(file, threads)
            (source,) = self._session.get_inputs()
            _, _, height, width = source.shape
            self._input, self._precision = source.name, np.float16 if "16" in source.type else np.float32
            self.fixed_size = (width, height) if isinstance(width, int) and isinstance(height, int) else None
            self._propose(np.zeros((64, 64, 3), np.uint8))
        except Exception as error:  # the library's errors share no narrower base class
            raise WrongCallError(f"{file} is not an ONNX detector in the YOLO layout: {error}") from error

    def input_size(self, width: int, height: int, area: float) -> tuple[int, int]:
        """The size to scale a frame to: about `area` pixels, or whatever fits a fixed input."""
        scale = min(np.divide(self.fixed_size, (width, height))) if self.fixed_size else (area / width / height) ** 0.5
        step = 1 if self.fixed_size else STRIDE
        return max(1, round(width * scale / step)) * step, max(1, round(height * scale / step)) * step

    def _propose(self, image: Picture) -> Detections:
        height, width = image.shape[:2]
        pixels = np.full((1, 3, *(self.fixed_size or (width, height))[::-1]), 0.447, self._precision)
        part = image[: pixels.shape[2], : pixels.shape[3]]
        np.multiply(cv2.split(part), np.float32(1 / 255), out=pixels[0, :, :height, :width])
        table = self._session.run(None, {self._input: pixels})[0][0].astype(np.float32, copy=False)
        if table.shape[0] < table.shape[1]:  # YOLOv8 and later: centre, size, then a score for each class
            boxes, classes = table[:4].T, table[4:].T
        elif table.shape[1] == 6 and len(table) <= 300 and not (table[:, 5] % 1).any():  # corners, score, class
            boxes = np.c_[(table[:, :2] + table[:, 2:4]) / 2, table[:, 2:4] - table[:, :2]]
            classes = table[:, 4:5] * np.isin(table[:, 5:], COCO_VEHICLES)
        else:  # YOLOv5: an objectness score comes before the classes
            boxes, classes = table[:, :4], table[:, 5:] * table[:, 4:5]
        scores = (classes[:, COCO_VEHICLES] if classes.shape[1] == 80 else classes).max(axis=1)
        boxes, scores = boxes[scores > FAINTEST], scores[scores > FAINTEST]
        low, high = (
            (boxes[:, :2] + sign * boxes[:, 2:] / 2).clip(0, np.array([width, height], np.float32)) for sign in (-1, 1)
        )
        return Detections(np.c_[low, high - low], scores)[(high - low).min(axis=1) >= 2]

    def __call__(self, image: Picture) -> Detections:
        """The vehicles in an RGB picture that is already at an `input_size`, in its pixels."""
        return _merged(self._propose(image))[0]

    def in_still(self, picture: Picture) -> Detections:
        """The vehicles in a picture of any size, largest first. It is read at several scales, and mirrored."""
        height, width = picture.shape[:2]
        passes = []
        for area in STILL_AREAS[:1] if self.fixed_size else STILL_AREAS:
            size = self.input_size(width, height, area)
            image = cv2.resize(picture, size, interpolation=cv2.INTER_AREA if size[0] < width else cv2.INTER_LINEAR)
            for mirrored in (False, True):
                found = self(np.asarray(cv2.flip(image, 1) if mirrored else image))
                if mirrored:
                    found.boxes[:, 0] = size[0] - found.boxes[:, 0] - found.boxes[:, 2]
                found.boxes[:] *= np.tile([width / size[0], height / size[1]], 2)
                passes.append(found)
        proposed = sum(passes, NOTHING)
        found, overlap = _merged(proposed)
        # A vehicle is too small or too large for some scale, so its score is the mean of the best two thirds.
        agreeing = np.split((overlap > 0.5) * proposed.scores, np.cumsum(list(map(len, passes)))[:-1], axis=1)
        scores = np.sort([each.max(axis=1, initial=0) for each in agreeing], axis=0)[len(passes) // 3 :].mean(axis=0)
        found = Detections(found.boxes, scores.astype(np.float32))[scores >= SURE_IN_A_STILL]
        return found[np.argsort(-found.boxes[:, 2:].prod(axis=1))]
