"""Gathers the vehicle crops of every kind of set, with whatever labels each has."""

import csv
import random
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from roadsight.errors import WrongCallError
from roadsight.evaluation.layouts import Labelled, named_crops, read_benchmark
from roadsight.training.frames import frame_files, publisher_boxes
from roadsight.training.recipe import DataSet

STANFORD_COLOURS = ("black", "blue", "brown", "green", "grey", "orange", "red", "silver", "white", "yellow")
STANFORD_TYPES = {"SUV": "suv", "Cab": "pickup", "SUT": "pickup", "Van": "van", "Minivan": "van"}
SMALLEST_CUT = 36  # pixels


def gather(data: DataSet, work: Path) -> list[Labelled]:
    """A set's crops in a seeded order, with vehicles, models and cameras named apart from other sets'."""
    if data.kind == "boxes":
        crops = _cut_from_frames(data, work)
    elif data.kind == "video":
        from roadsight.training.tracks import track_crops

        crops = track_crops(data, work)
    elif data.kind == "colours":
        crops = [Labelled(file, colour=file.parent.name) for file in sorted(data.path.rglob("*.jpg"))]
    elif data.layout == "stanford":
        crops = _stanford(data.path)
    elif data.layout == "named":
        crops = _at_most(12, named_crops(data.path))
    else:
        crops = list(read_benchmark(data.path).train)
    random.Random(0).shuffle(crops)
    folder = data.crops_folder(work)
    views = {folder / name.replace("\\", "/"): view for name, view in data.views.items()}
    if strays := views.keys() - {crop.file for crop in crops}:
        raise WrongCallError(f"The recipe gives a view for {min(strays)}, which is not a crop of '{data.name}'.")

    def apart(label: str) -> str:
        return label and f"{data.name}/{label}"

    return [
        replace(
            crop,
            colour=data.colour_names.get(crop.colour, crop.colour),
            view=views.get(crop.file, crop.view),
            vehicle=apart(crop.vehicle),
            model=apart(crop.model),
            camera=apart(crop.camera),
        )
        for crop in crops
    ]


def is_held_out(crop: Labelled, data: DataSet) -> bool:
    return data.kind != "boxes" and bool(re.search(data.held_out, crop.vehicle or crop.model or str(crop.file)))


def _at_most(count: int, crops: list[Labelled]) -> list[Labelled]:
    by_vehicle = defaultdict(list)
    for crop in crops:
        by_vehicle[crop.vehicle].append(crop)
    return [crop for own in by_vehicle.values() for crop in own[:: -(-len(own) // count)]]


def _stanford(folder: Path) -> list[Labelled]:
    """Stanford Cars, less each class whose number is a multiple of 4: those are kept for scoring."""

    def column(name: str, key: str, value: str) -> dict[str, str]:
        with (folder / name).open(newline="") as file:
            return {row[key]: row[value] for row in csv.DictReader(file)}

    tested, names = column("anno_test.csv", "image_name", "label"), column("names.csv", "class_id", "class_name")
    refined, crops = column("refined_train.csv", "image", "Class"), []
    for file in sorted(folder.rglob("*.jpg")):
        in_test = file.parent.name == "test"
        model = int(tested[file.name] if in_test else file.parent.name)
        if model % 4 == 0 or str(model) not in names:
            continue
        colour = "" if in_test or file.name not in refined else STANFORD_COLOURS[int(refined[file.name].split("_")[1])]
        body = next((STANFORD_TYPES[word] for word in names[str(model)].split() if word in STANFORD_TYPES), "car")
        crops.append(Labelled(file, model=str(model), colour=colour, type=body))
    return crops


def _cut_from_frames(data: DataSet, work: Path) -> list[Labelled]:
    folder = data.crops_folder(work)
    if not folder.exists():
        (partial := folder.with_suffix(".partial")).mkdir(parents=True, exist_ok=True)
        cut = 0
        for file in frame_files(data, work):
            if cut >= data.crops:
                break
            with Image.open(file) as image:
                boxes, classes = publisher_boxes(file, data)
                boxes = boxes.clip(0, 1) * np.tile(image.size, 2)
                sizes = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) ** 0.5
                for row in [row for row in np.argsort(-sizes)[:3] if sizes[row] >= SMALLEST_CUT]:
                    crop = image.crop(tuple(boxes[row])).convert("RGB")
                    crop.thumbnail((256, 256))
                    crop.save(partial / f"{(cut := cut + 1)}-{classes[row]}.jpg", quality=95)
        partial.rename(folder)
    return [Labelled(file, type=data.types.get(file.stem.split("-")[1], "")) for file in sorted(folder.iterdir())]
