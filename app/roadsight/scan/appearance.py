"""Cheap measures of a crop: a coarse look for tracking, its sharpness, and whether it has colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

from roadsight.records import Floats, Picture

LOOK_SIDE = 5
LOOK_SIZE = LOOK_SIDE * LOOK_SIDE * 3
_TO_OPPONENT = np.array([[0.3, 0.59, 0.11], [1, -1, 0], [0.5, 0.5, -1]], np.float32).T / 255


def cut(picture: Picture, box: NDArray[np.floating]) -> Picture:
    """The pixels under a box, at least one."""
    x, y, width, height = box.tolist()
    left, top = min(max(0, round(x)), picture.shape[1] - 1), min(max(0, round(y)), picture.shape[0] - 1)
    return picture[top : max(top + 1, round(y + height)), left : max(left + 1, round(x + width))]


def look_of(crop: Picture) -> Floats:
    """Brightness and colour on a small grid over the middle of the crop."""
    middle = cv2.resize(crop, (LOOK_SIDE * 4 + 4,) * 2)[2:-2, 2:-2]
    return np.ravel(cv2.resize(middle, (LOOK_SIDE,) * 2, interpolation=cv2.INTER_AREA) @ _TO_OPPONENT)


def sharpness(crop: Picture) -> float:
    """Fine detail against overall contrast, so that neither size nor exposure counts."""
    grey = cv2.cvtColor(cv2.resize(crop, (40, 40)), cv2.COLOR_RGB2GRAY)
    return float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1][0, 0] / (cv2.meanStdDev(grey)[1][0, 0] + 10))


def is_mostly_flat(crop: Picture) -> bool:
    """As a road with a marking on it is. Judged against the crop's own contrast, so that fog does not count."""
    grey = cv2.cvtColor(cv2.resize(crop, (24, 24), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY).astype(float)
    return bool(np.median(np.abs(grey - np.median(grey))) < 0.2 * grey.std())


def _chroma(picture: Picture) -> Floats:
    small = cv2.resize(cv2.resize(picture, (64, 64)), (32, 32), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb).reshape(-1, 3)[:, 1:] - np.float32(128))


def has_no_chroma(crop: Picture) -> bool:
    """For a crop with no frame. Many daytime crops are nearly colourless, so nearly is not enough."""
    return bool(np.abs(_chroma(crop)).max() <= 1)


def is_monochrome(frame: Picture, crop: Picture) -> bool:
    """Infrared has one tint all over. A coloured clock does not make it colour, but a coloured vehicle does."""
    whole = _chroma(frame)
    tint = np.median(whole, axis=0)
    return bool(
        np.quantile(np.abs(whole - tint).max(axis=1), 0.95) <= 1
        and np.quantile(np.abs(_chroma(crop) - tint), 0.95) <= 2
    )
