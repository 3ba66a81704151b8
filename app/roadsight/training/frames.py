"""Labelled frames for the detector: YOLO folders and video, completed by the teacher."""

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roadsight.footage.discovery import discover
from roadsight.footage.stills import encode
from roadsight.footage.survey import survey
from roadsight.footage.video import read_frames, shown_times
from roadsight.training.recipe import DataSet

Corners = NDArray[np.float32]  # (n, 4) left, top, right, bottom, as shares of the frame
FRAMES_A_VIDEO = 30
TEACHER_SURE = 0.92


@dataclass(frozen=True)
class LabelledFrame:
    file: Path
    vehicles: Corners
    unsure: Corners  # neither vehicle nor background: no loss is taken there
    complete: bool  # every vehicle is boxed or marked unsure


def frame_files(data: DataSet, work: Path) -> list[Path]:
    """Every frame of a set in one seeded order, so that the teacher's first N are a fair sample."""
    folder = _extract(data, work) if data.kind == "video" else data.path
    files = sorted(f for f in folder.rglob("*") if f.suffix.lower() in (".jpg", ".jpeg", ".png"))
    files = [f for f in files if data.kind == "video" or "images" in f.parts]
    random.Random(0).shuffle(files)
    return files


def _extract(data: DataSet, work: Path) -> Path:
    folder = work / "frames" / data.name
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        for number, video in enumerate(found.path for found in discover([data.path]) if found.kind == "video"):
            stretches = survey(video).stretches
            step = max(1, sum(len(shown_times(stretch)) for stretch in stretches) // FRAMES_A_VIDEO)
            times = np.unique(np.concatenate([shown_times(stretch) for stretch in stretches]))[::step]
            for stretch in stretches:
                for frame in read_frames(video, stretch, times[(times >= stretch.start) & (times < stretch.end)]):
                    (partial / f"{number}-{video.stem}-{frame.seconds:.3f}.jpg").write_bytes(encode(frame.picture))
        partial.rename(folder)
    return folder


def teacher_file(data: DataSet, work: Path) -> Path:
    return work / "teacher" / f"{data.name}.jsonl"


def teacher_boxes(data: DataSet, work: Path) -> dict[str, list[list[float]]]:
    """Corners and score of each box that the teacher saw, by file name."""
    file = teacher_file(data, work)
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return dict(map(json.loads, lines))


def labelled_frames(data: DataSet, work: Path, *, held_out: bool = False) -> list[LabelledFrame]:
    taught, frames = teacher_boxes(data, work), []
    for file in frame_files(data, work):
        if bool(re.search(data.held_out, file.name)) != held_out:
            continue
        if data.kind == "boxes" or file.name in taught:
            boxes, _ = publisher_boxes(file, data)
            seen = np.array(taught.get(file.name, []), np.float32).reshape(-1, 5)
            frame = LabelledFrame(file, *_complete(boxes, seen), data.thorough or file.name in taught)
            if len(frame.vehicles) or data.keep_classes or data.kind == "video":
                frames.append(frame)
    return frames


def publisher_boxes(image: Path, data: DataSet) -> tuple[Corners, list[int]]:
    """The boxes and polygons in an image's YOLO label file."""
    parts = list(image.parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    file = Path(*parts).with_suffix(".txt")
    boxes, classes = [], []
    for line in file.read_text(encoding="utf-8-sig").splitlines() if file.exists() else []:
        if not line.strip():
            continue
        label, *numbers = map(float, line.split())
        if label in data.drop_classes or (data.keep_classes and label not in data.keep_classes):
            continue
        points = np.reshape(numbers, (-1, 2))
        if len(points) == 2:
            points = np.array([points[0] - points[1] / 2, points[0] + points[1] / 2])
        boxes.append([*points.min(axis=0), *points.max(axis=0)])
        classes.append(int(label))
    return np.array(boxes, np.float32).reshape(-1, 4), classes


def _complete(labelled: Corners, seen: NDArray[np.float32]) -> tuple[Corners, Corners]:
    vehicles, unsure = labelled, []
    for *corners, score in seen[np.argsort(-seen[:, 4])]:
        box = np.array(corners, np.float32)
        sides = np.minimum(box[2:], vehicles[:, 2:]) - np.maximum(box[:2], vehicles[:, :2])
        shared = sides.clip(0).prod(axis=1)
        smaller = np.minimum((box[2:] - box[:2]).prod(), (vehicles[:, 2:] - vehicles[:, :2]).prod(axis=1))
        if score >= TEACHER_SURE and not (shared > 0.6 * smaller).any():
            vehicles = np.vstack([vehicles, box])
        elif not (shared > 0.6 * (box[2:] - box[:2]).prod()).any():
            unsure.append(box)
    return vehicles, np.array(unsure, np.float32).reshape(-1, 4)
