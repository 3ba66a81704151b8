"""Boxes and their overlaps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float32]  # (n, 4) x, y, w, h


@dataclass(frozen=True, slots=True)
class Detections:
    """The vehicles in one frame."""

    boxes: Boxes  # in pixels of the upright frame
    scores: NDArray[np.float32]  # (n,) 0 to 1

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows])

    def __add__(self, other: "Detections") -> "Detections":
        return Detections(np.vstack([self.boxes, other.boxes]), np.r_[self.scores, other.scores])

    def __len__(self) -> int:
        return len(self.scores)


NOTHING = Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.float32))


def shared_area(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.floating]:
    """(n, m) for n and m boxes."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    sides = np.maximum(np.minimum((first[:, :2] + first[:, 2:])[:, None], second[:, :2] + second[:, 2:]) - low, 0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def iou(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.floating]:
    shared = shared_area(first, second)
    return np.asarray(shared / ((first[:, 2] * first[:, 3])[:, None] + second[:, 2] * second[:, 3] - shared + 1e-12))
