"""Wang et al.'s 20 vehicle keypoints, and the orientation that follows from them."""

import csv
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from roadsight.records import Floats

COUNT = 20
# Counted from 0: wheels 0-3 (left front, left back, right front, right back), fog lamps 4-5, headlights 6-7,
# front logo and plate 8-9, mirrors 10-11, roof corners 12-15, rear lamps 16-17, rear logo and plate 18-19.
MIRRORED = [2, 3, 0, 1, 5, 4, 7, 6, 8, 9, 11, 10, 13, 12, 15, 14, 17, 16, 18, 19]
SURFACES = {
    "front": [4, 5, 7, 6],
    "windscreen": [6, 7, 13, 12],
    "roof": [12, 13, 14, 15],
    "rear": [14, 15, 17, 16],
    "left": [0, 1, 14, 13],
    "right": [2, 3, 15, 12],
}


def read_keypoints(folder: Path) -> dict[Path, Floats]:
    """(20, 3) for each crop in a keypoints.csv: x and y as shares of the crop, and 1 if the point is visible."""
    if not (file := folder / "keypoints.csv").exists():
        return {}
    keypoints = {}
    with file.open(newline="", encoding="utf-8-sig") as lines:
        for row in csv.DictReader(lines):
            points = np.array([[row[f"x{n}"], row[f"y{n}"]] for n in range(1, COUNT + 1)], np.float32)
            with Image.open(folder / row["file"]) as image:
                keypoints[folder / row["file"]] = np.c_[points / image.size, points[:, 0] >= 0].astype(np.float32)
    return keypoints


def orientation(points: Tensor, visible: Tensor) -> Tensor:
    """(b, surfaces): each surface's signed area in the picture, weighted by how much of it is visible."""
    corners = torch.tensor(list(SURFACES.values()), device=points.device)
    x, y = points[:, corners, 0], points[:, corners, 1]
    following = [1, 2, 3, 0]
    areas = (x * y[..., following] - x[..., following] * y).sum(-1) / 2
    return areas * visible[:, corners].mean(-1)
