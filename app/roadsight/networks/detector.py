"""Finds vehicles in a picture, with our detector or a user's own in the YOLO layout."""

from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from roadsight.boxes import NOTHING, Detections, iou, shared_area
from roadsight.errors import WrongCallError
from roadsight.networks.runtime import device, open_session
from roadsight.records import Picture

COCO_VEHICLES = [2, 3, 5, 7]
STRIDE = 32
GPU_BATCH = 8  # pictures; a CPU is fastest with one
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
            count, _, height, width = source.shape
            self.batch = GPU_BATCH if device().gpu and not isinstance(count, int) else 1
            self._input, self._precision = source.name, np.float16 if "16" in source.type else np.float32
            self.fixed_size = (width, height) if isinstance(width, int) and isinstance(height, int) else None
            self(np.zeros((64, 64, 3), np.uint8))
        except Exception as error:  # the library's errors share no narrower base class
            raise WrongCallError(f"{file} is not an ONNX detector in the YOLO layout: {error}") from error

    def input_size(self, width: int, height: int, area: float) -> tuple[int, int]:
        """The size to scale a frame to: about `area` pixels, or whatever fits a fixed input."""
        scale = min(np.divide(self.fixed_size, (width, height))) if self.fixed_size else (area / width / height) ** 0.5
        step = 1 if self.fixed_size else STRIDE
        return max(1, round(width * scale / step)) * step, max(1, round(height * scale / step)) * step

    def _tables(self, images: list[Picture]) -> NDArray[np.float32]:
        """The network's output for pictures of one size."""
        height, width = images[0].shape[:2]
        pixels = np.full((len(images), 3, *(self.fixed_size or (width, height))[::-1]), 0.447, self._precision)
        for image, planes in zip(images, pixels, strict=True):
            part = image[: planes.shape[1], : planes.shape[2]]
            np.multiply(cv2.split(part), np.float32(1 / 255), out=planes[:, :height, :width])
        return np.asarray(self._session.run(None, {self._input: pixels})[0], np.float32)

    @staticmethod
    def _proposals(table: NDArray[np.float32], width: int, height: int) -> Detections:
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

    def in_each(self, images: list[Picture]) -> list[Detections]:
        """The vehicles in RGB pictures that are already at an `input_size`, in their pixels."""
        found = []
        for (height, width), group in groupby(images, lambda image: image.shape[:2]):
            alike = list(group)
            for start in range(0, len(alike), self.batch):
                tables = self._tables(alike[start : start + self.batch])
                found += [_merged(self._proposals(table, width, height))[0] for table in tables]
        return found

    def __call__(self, image: Picture) -> Detections:
        return self.in_each([image])[0]

    def in_still(self, picture: Picture) -> Detections:
        """The vehicles in a picture of any size, largest first. It is read at several scales, and mirrored."""
        height, width = picture.shape[:2]
        passes = []
        for area in STILL_AREAS[:1] if self.fixed_size else STILL_AREAS:
            size = self.input_size(width, height, area)
            image = cv2.resize(picture, size, interpolation=cv2.INTER_AREA if size[0] < width else cv2.INTER_LINEAR)
            plain, mirrored = self.in_each([np.asarray(image), np.asarray(cv2.flip(image, 1))])
            mirrored.boxes[:, 0] = size[0] - mirrored.boxes[:, 0] - mirrored.boxes[:, 2]
            for found in (plain, mirrored):
                found.boxes[:] *= np.tile([width / size[0], height / size[1]], 2)
                passes.append(found)
        proposed = sum(passes, NOTHING)
        found, overlap = _merged(proposed)
        # A vehicle is too small or too large for some scale, so its score is the mean of the best two thirds.
        agreeing = np.split((overlap > 0.5) * proposed.scores, np.cumsum(list(map(len, passes)))[:-1], axis=1)
        scores = np.sort([each.max(axis=1, initial=0) for each in agreeing], axis=0)[len(passes) // 3 :].mean(axis=0)
        found = Detections(found.boxes, scores.astype(np.float32))[scores >= SURE_IN_A_STILL]
        return found[np.argsort(-found.boxes[:, 2:].prod(axis=1))]
