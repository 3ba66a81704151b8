"""The large encoder's features of clean, poor and grey copies of the training crops, kept on disk."""

import logging
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from roadsight.evaluation.layouts import Labelled
from roadsight.networks.runtime import open_session
from roadsight.networks.siglip import vision_graph
from roadsight.networks.towers import VisionTower, as_pixels, published_weights, side_for
from roadsight.records import Floats, Picture
from roadsight.training.degrade import compress, fog, grey, relight
from roadsight.training.recipe import DataSet

log = logging.getLogger(__name__)
BLOCK = 100  # copies in one cached file, which is also the most that an interruption loses


@dataclass(frozen=True, slots=True)
class Copy:
    crop: Labelled
    look: str  # clean, poor or grey
    seed: int

    def picture(self) -> Picture:
        image, random = load(self.crop.file), np.random.default_rng(self.seed)
        if self.look == "poor" or (self.look == "grey" and random.random() < 0.4):
            image = poor(image, random)
        return grey(image) if self.look == "grey" else image


def load(file: Path) -> Picture:
    with Image.open(file) as image:
        image.thumbnail((320, 320))
        return np.asarray(image.convert("RGB"))


def poor(image: Picture, random: Generator) -> Picture:
    """The crop as a far camera would give it: small, loosely boxed, in other light and compressed."""
    height, width = image.shape[:2]
    left, top, right, bottom = (random.uniform(0, 0.05, 4) * [width, height, width, height]).astype(int)
    scale = min(1, np.exp(random.uniform(np.log(34), np.log(115))) / (height * width) ** 0.5)
    stretch = random.uniform(1, 1.5) if height == width else 1  # some sets were squashed square
    size = max(8, round(width * scale * stretch)), max(8, round(height * scale / stretch))
    image = np.asarray(
        cv2.resize(image[top : height - bottom, left : width - right], size, interpolation=cv2.INTER_AREA)
    )
    image = relight(image[:, :: random.choice([-1, 1])].copy(), random, gamma=0.15, gain=0.12, cast=0.02)
    return compress(fog(image, random, 0.4) if random.random() < 0.1 else image, random, 1)


def copies_of(crops: list[Labelled], data: DataSet) -> list[Copy]:
    """Each look is given to the share of the crops that the set's `looks` asks for."""
    listed = {"clean": 1, "poor": 1} if data.views else {}  # views from a table are too few to leave any out
    return [
        Copy(crop, look, seed=row * 7 + len(look))
        for row, crop in enumerate(crops)
        for look, share in (data.looks | listed if crop.view else data.looks).items()
        if int((row + 1) * share) > int(row * share)
    ]


def calibrate(copies: list[Copy], work: Path) -> dict[str, Floats]:
    """The largest input on each channel of each dense layer, which quantisation is shaped to."""
    if not (file := work / "ranges.npz").exists():
        session = open_session(vision_graph(published_weights(), None, calibrating=True), threads=0)
        ranges = {output.name: np.zeros(1, np.float32) for output in session.get_outputs()}
        for copy in copies[:: max(1, len(copies) // 48)]:
            picture = copy.picture()
            inputs = session.run(None, {"pixels": as_pixels([picture], side_for(picture))})
            ranges = {n: np.maximum(r, np.abs(x).max((0, 1))) for (n, r), x in zip(ranges.items(), inputs, strict=True)}
        np.savez(file, allow_pickle=False, **ranges)
    return dict(np.load(file))


def large_features(copies: list[Copy], folder: Path, ranges: dict[str, Floats], adapters: dict[str, Floats]) -> Floats:
    """(copies, rows, 768)."""
    tower, blocks = cache(lambda: VisionTower(ranges, adapters, threads=0)), []
    folder.mkdir(parents=True, exist_ok=True)
    for start in range(0, len(copies), BLOCK):
        if not (file := folder / f"{start}.npy").exists():
            features = tower()([copy.picture() for copy in copies[start : start + BLOCK]])
            np.save(partial := folder / "partial.npy", features.astype(np.float16))
            partial.replace(file)
            log.info("features of %s: %d of %d", folder.name, start + len(features), len(copies))
        blocks.append(np.load(file))
    return np.concatenate(blocks, dtype=np.float32)
