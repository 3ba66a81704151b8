"""Varies a vehicle's crop for an encoder to learn from."""

import cv2
import numpy as np
from numpy.random import Generator

from roadsight.networks.towers import square
from roadsight.records import Floats, Picture
from roadsight.training import keypoints
from roadsight.training.degrade import compress, fog, grey, relight

MARGIN = 16  # pixels to spare, since the copy is cut from inside the crop


def augmented(
    crop: Picture,
    side: int,
    points: Floats | None,
    random: Generator,
    *,
    jitter: bool,
    monochrome: bool,
    harshness: float,
) -> tuple[Picture, Floats]:
    """A square, loosely boxed, tilted, perhaps mirrored and partly hidden copy, with its keypoints moved to match."""
    picture = square(crop, side + MARGIN)
    points = np.zeros((keypoints.COUNT, 3), np.float32) if points is None else points
    low, high = random.uniform(-0.05, 0.13, 2), 1 - random.uniform(-0.05, 0.13, 2)
    tilt = (np.eye(2) + random.normal(0, 0.08, (2, 2)) * [[0, 1], [1, 0]]) / (high - low)
    warp = np.c_[tilt, 0.5 - tilt @ (low + high) / 2]
    if random.random() < 0.5:
        warp[0], points = [0, 0, 1] - warp[0], points[keypoints.MIRRORED]
    scale = np.array([side / len(picture)] * 2 + [side])
    image = np.asarray(cv2.warpAffine(picture, warp * scale, (side,) * 2, borderMode=cv2.BORDER_REPLICATE))
    image = relight(image, random, gamma=0.25 if jitter else 0.08, gain=0.22 if jitter else 0.08, cast=0.045 * jitter)
    if jitter and random.random() < 0.15:
        image = fog(image, random, 0.45)
    if random.random() < 0.45 * harshness:
        (x, y), (width, height) = (random.uniform([[0.0], [0.1]], [[0.85], [0.45]], (2, 2)) * side).astype(int)
        image[y : y + height, x : x + width] = random.integers(40, 200)
    if random.random() < 0.6 * harshness:
        image = compress(image, random, random.uniform(0.25, 0.8))
    moved = np.c_[points[:, :2] @ warp[:, :2].T + warp[:, 2], points[:, 2]].astype(np.float32)
    return grey(image) if monochrome else image, moved
