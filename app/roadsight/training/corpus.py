"""Every training crop with its labels, and the large encoder's features of its copies."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roadsight.evaluation.layouts import Labelled
from roadsight.records import Floats
from roadsight.templates import VIEW, Indices, Mask
from roadsight.training.crops import gather, is_held_out
from roadsight.training.features import Copy, calibrate, copies_of, large_features
from roadsight.training.keypoints import read_keypoints
from roadsight.training.recipe import DataSet
from roadsight.vocabulary import COLOURS, TYPES, VIEWS


@dataclass(frozen=True)
class Corpus:
    crops: list[Labelled]
    shares: Floats  # of each crop's set
    held_out: Mask
    keypoints: dict[Path, Floats]
    copies: list[Copy]
    originals: Indices  # the crop that each copy is of
    features: Floats  # (copies, rows, 768)
    ranges: dict[str, Floats]

    def labels(self, name: str) -> NDArray[np.str_]:
        return np.array([getattr(crop, name) for crop in self.crops])

    def looks(self) -> NDArray[np.str_]:
        return np.array([copy.look for copy in self.copies])

    def allowed_classes(self) -> Mask:
        """(crops, classes): what the labels allow. A label may name two classes, as "grey or silver" does."""
        allowed = np.zeros((len(self.crops), VIEW.stop), bool)
        for row, crop in enumerate(self.crops):
            groups = (crop.colour, COLOURS), (crop.type, TYPES), (crop.view, VIEWS)
            allowed[row] = [
                name in label.replace("gray", "grey").split(" or ") for label, names in groups for name in names
            ]
        return allowed


def build_corpus(sets: list[DataSet], work: Path) -> Corpus:
    gathered = [(data, crops) for data in sets if (crops := gather(data, work))]
    copied = {data.name: copies_of(crops, data) for data, crops in gathered}
    crops, copies = [crop for _, own in gathered for crop in own], [copy for own in copied.values() for copy in own]
    ranges, rows = calibrate(copies, work), {crop: row for row, crop in enumerate(crops)}
    return Corpus(
        crops,
        np.array([data.share if data.kind == "identity" else 1 for data, own in gathered for _ in own], np.float32),
        np.array([is_held_out(crop, data) for data, own in gathered for crop in own]),
        {file: points for data in sets for file, points in read_keypoints(data.path).items()},
        copies,
        np.array([rows[copy.crop] for copy in copies]),
        np.concatenate(
            [large_features(own, work / "features" / name, ranges, {}) for name, own in copied.items() if own]
        ),
        ranges,
    )
