"""Makes probes from pictures, and describes them."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from roadsight.boxes import iou
from roadsight.errors import UnreadableError, WrongCallError
from roadsight.footage.discovery import discover
from roadsight.footage.stills import read_picture
from roadsight.limits import PICTURE_BYTES
from roadsight.networks.models import Models
from roadsight.query import Probe
from roadsight.records import Picture
from roadsight.scan.appearance import cut, has_no_chroma, is_monochrome
from roadsight.templates import ProbeTemplates, fuse_classes

ALREADY_A_CROP = 0.55  # share of the picture; a vehicle that fills more was cut out by the user
LARGEST_DOUBTFUL = 500  # pixels; a larger picture with no large vehicle in it is a scene


def probe_files(paths: list[Path], limit: int) -> list[Path]:
    """Each picture named, and each one in a named folder, spelled as the user spelled it."""
    files = []
    for path in paths:
        inside = (
            (path / f.path.relative_to(f.root) for f in discover([path]) if f.kind == "still")
            if path.is_dir()
            else [path]
        )
        for file in inside:
            files.append(file)
            if len(files) > limit:
                raise WrongCallError(f"That is more than {limit:,} probes, which is the limit.")
    if paths and not files:
        raise WrongCallError(f"{paths[0]} holds no pictures.")
    return files


def make_probe(source: Path | bytes, name: str, models: Models, *, crop: bool) -> Probe:
    try:
        if isinstance(source, Path) and source.stat().st_size > PICTURE_BYTES:
            raise UnreadableError(f"it is larger than {PICTURE_BYTES:,} bytes, so it is not taken for a picture.")
        data = source if isinstance(source, bytes) else source.read_bytes()
        picture = read_picture(data)
    except (UnreadableError, OSError) as error:
        raise UnreadableError(f"{name}: {getattr(error, 'strerror', None) or error}") from error
    probe = Probe(name, data, hashlib.sha256(data).hexdigest())
    if crop:
        return probe
    boxes = tuple(tuple(box) for box in models.detector().in_still(picture).boxes.astype(float).round(1).tolist())
    height, width = picture.shape[:2]
    share = boxes[0][2] * boxes[0][3] / (width * height) if boxes else 0
    doubtful = max(width, height) <= LARGEST_DOUBTFUL and not 0 < share < 0.15
    if share >= ALREADY_A_CROP or (doubtful and _is_one_vehicle(picture, models)):
        return replace(probe, vehicles=((0.0, 0.0, float(width), float(height)), *boxes))
    return replace(probe, vehicles=boxes, box=boxes[0] if boxes else None)


def _is_one_vehicle(picture: Picture, models: Models) -> bool:
    """The detector knows vehicles in scenes, and of a tight crop finds a part or nothing. So give it a surround."""
    detector, (height, width) = models.detector(), picture.shape[:2]
    across, down = detector.input_size(1, 1, 256**2)
    scale = 0.45 * min(across / width, down / height)
    small = cv2.resize(
        picture, (max(1, round(width * scale)), max(1, round(height * scale))), interpolation=cv2.INTER_AREA
    )
    canvas, (top, left) = np.full((down, across, 3), 114, np.uint8), (down // 4, across // 4)
    canvas[top : top + small.shape[0], left : left + small.shape[1]] = small
    found = detector(canvas)
    fits = iou(found.boxes, np.array([[left, top, *small.shape[1::-1]]], np.float32))[:, 0] > 0.75
    return bool((found.scores[fits] > 0.4).any())


def vehicle_in(probe: Probe) -> Picture:
    picture = read_picture(probe.picture)
    return cut(picture, np.array(probe.box)) if probe.box else picture


@lru_cache(maxsize=256)
def describe_probe(probe: Probe, models: Models, *, large: bool) -> ProbeTemplates:
    picture = read_picture(probe.picture)
    crop = cut(picture, np.array(probe.box)) if probe.box else picture
    descriptions = {"small": models.small()([crop])[0]} | ({"large": models.large()([crop])[0]} if large else {})
    classes = fuse_classes([description.classes for description in descriptions.values()])
    return ProbeTemplates(descriptions, classes, is_monochrome(picture, crop) if probe.box else has_no_chroma(crop))  # type: ignore[arg-type]
