"""Scans one still."""

import numpy as np

from roadsight.boxes import Detections
from roadsight.footage.stills import encode
from roadsight.networks.detector import Detector
from roadsight.records import Picture, Scanned, Shot, Track
from roadsight.scan.appearance import LOOK_SIZE, cut, has_no_chroma, is_monochrome


def scan_still(picture: Picture, detector: Detector | None, encoded: bytes | None = None) -> Scanned:
    """With no detector the picture is one vehicle, and `encoded`, its own file, is kept as the shot."""
    height, width = picture.shape[:2]
    found = (
        detector.in_still(picture)
        if detector
        else Detections(np.array([[0, 0, width, height]], np.float32), np.ones(1, np.float32))
    )
    tracks = []
    for box, score in zip(found.boxes, found.scores, strict=True):
        crop = cut(picture, box)
        monochrome = is_monochrome(picture, crop) if detector else has_no_chroma(crop)
        x, y, across, down = (round(float(value), 1) for value in box)
        jpeg = encoded if encoded and not detector else encode(crop)
        shot = Shot(0.0, (x, y, across, down), float(score * (across * down) ** 0.5), monochrome, jpeg)
        rows = np.array([[0, *(box / [width, height, width, height]), score, width, height]])
        tracks.append(Track(rows, np.zeros((2, LOOK_SIZE), np.float32), True, [shot]))
    return Scanned(tracks, [(0.0, 0.0)])
