"""Makes probes from pictures, and describes them."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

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
    in_a_scene = boxes and boxes[0][2] * boxes[0][3] < ALREADY_A_CROP * picture.shape[0] * picture.shape[1]
    return replace(probe, vehicles=boxes, box=boxes[0] if in_a_scene else None)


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
