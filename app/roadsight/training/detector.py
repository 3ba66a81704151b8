"""Trains the detector on random, degraded crops of labelled frames."""

from functools import cache
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from PIL import Image, ImageOps
from torch import Tensor

from roadsight.records import Picture
from roadsight.training.degrade import as_cctv, queued
from roadsight.training.detector_network import DetectorNetwork, detection_losses
from roadsight.training.frames import Corners, LabelledFrame, labelled_frames
from roadsight.training.loop import as_batch, optimise
from roadsight.training.recipe import DataSet

# Crop side and batch size. The large crops teach vehicles that fill the frame.
BATCHES = [(256, 16), (256, 16), (256, 16), (416, 6)]
SMALLEST = 9  # pixels; a smaller vehicle is neither wanted nor punished


def _placement(frame: LabelledFrame, size: np.ndarray, data: DataSet, side: int, random: Generator) -> np.ndarray:
    """The affine map from shares of the frame to pixels of the crop."""
    aspect = (1.55 if data.stretched else size[0] / size[1]) * np.exp(random.normal(0, 0.15))
    span = np.array([aspect**0.5, aspect**-0.5]) * np.exp(random.uniform(np.log(280), np.log(760)))
    focus = random.uniform(0.2, 0.8, 2)
    if len(frame.vehicles) and random.random() < 0.8:
        sides = ((frame.vehicles[:, 2:] - frame.vehicles[:, :2]) * span).max(axis=1).clip(1)
        pick = random.choice(len(sides), p=(odds := sides.astype(float)) / odds.sum())
        focus = frame.vehicles[pick].reshape(2, 2).mean(axis=0)
        if sides[pick] > 0.9 * side:
            span *= side * random.uniform(0.3, 1.05) / sides[pick]
        elif sides[pick] < 24:
            span *= random.uniform(1, 1.8)
    slack = side - span
    corner = (side * random.uniform(0.2, 0.8, 2) - focus * span).clip(np.minimum(slack, 0), np.maximum(slack, 0))
    placement = np.array([[span[0], 0, corner[0]], [0, span[1], corner[1]], [0, 0, 1]])
    if random.random() < 0.5:
        placement = np.array([[-1, 0, side], [0, 1, 0], [0, 0, 1]]) @ placement
    if data.overhead and random.random() < 0.15:
        turn = np.array([[0, -1, side], [1, 0, 0], [0, 0, 1]])
        placement = np.linalg.matrix_power(turn, int(random.integers(1, 4))) @ placement
    return placement[:2]


def _placed(boxes: Corners, placement: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Boxes clipped to the crop, and the share of each that is inside it."""
    points = np.sort(boxes.reshape(-1, 2, 2) @ placement[:, :2].T + placement[:, 2], axis=1)
    clipped = points.clip(0, side)
    inside = np.ptp(clipped, axis=1).prod(axis=1) / np.ptp(points, axis=1).prod(axis=1).clip(1e-6)
    return clipped.reshape(-1, 4).astype(np.float32), inside


@cache
def _encoded(file: Path) -> np.ndarray:
    """The file's bytes, shrunk if large: decoding a photo costs more than learning from it."""
    with Image.open(file) as image:
        if max(image.size) <= 1100:
            return np.fromfile(file, np.uint8)
        image.thumbnail((960, 960))
        ImageOps.exif_transpose(image).convert("RGB").save(buffer := BytesIO(), "JPEG", quality=92)
    return np.frombuffer(buffer.getvalue(), np.uint8)


def training_crop(
    frame: LabelledFrame, data: DataSet, side: int, random: Generator
) -> tuple[Picture, Corners, Corners]:
    """A crop with its vehicles and its unsure regions, in its own pixels."""
    image = cv2.imdecode(_encoded(frame.file), cv2.IMREAD_COLOR_RGB)
    assert image is not None
    placement = _placement(frame, np.array(image.shape[1::-1]), data, side, random)
    while np.abs(placement[:, :2]).sum() < 0.5 * sum(image.shape[:2]):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    warp = placement / [*image.shape[1::-1], 1]
    warp[:, 2] += warp[:, :2].sum(axis=1) / 2 - 0.5  # OpenCV counts from pixel centres
    crop = cv2.warpAffine(image, warp, (side, side), borderValue=(int(random.choice([0, 114])),) * 3)
    boxes, inside = _placed(frame.vehicles, placement, side)
    sides = boxes[:, 2:] - boxes[:, :2]
    wanted = (inside > 0.22) & (sides.max(axis=1) >= SMALLEST) & (sides.min(axis=1) >= 4)
    unsure, unsure_inside = _placed(frame.unsure, placement, side)
    unsure = np.vstack([unsure[unsure_inside > 0], boxes[~wanted & (inside > 0.1)]])
    crop, boxes = queued(np.asarray(crop), boxes[wanted], random) if random.random() < 0.25 else (crop, boxes[wanted])
    return as_cctv(np.asarray(crop), random), boxes, unsure


def train_detector(sets: list[DataSet], work: Path, device: torch.device, *, steps: int, seed: int) -> DetectorNetwork:
    torch.manual_seed(seed)
    model = DetectorNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    frames = [labelled_frames(data, work) for data in sets]
    shares = np.array([data.share * bool(own) for data, own in zip(sets, frames, strict=True)])

    def losses(random: Generator, step: int) -> dict[str, Tensor]:
        side, count = BATCHES[step % len(BATCHES)]
        picks = random.choice(len(sets), count, p=shares / shares.sum())
        drawn = [(frames[pick][random.integers(len(frames[pick]))], sets[pick]) for pick in picks]
        crops = [training_crop(frame, data, side, random) for frame, data in drawn]
        images, vehicles, unsure = zip(*crops, strict=True)
        with torch.autocast(device.type, torch.bfloat16):
            corners, logits, centres = model.propose(as_batch(list(images), device))
        wanted, doubtful = ([torch.from_numpy(b).to(device) for b in boxes] for boxes in (vehicles, unsure))
        return detection_losses(corners, logits, centres, wanted, doubtful, [frame.complete for frame, _ in drawn])

    optimise(model, losses, work / "detector.pt", steps=steps, rate=1.2e-3, seed=seed)
    return model  # type: ignore[no-any-return]
