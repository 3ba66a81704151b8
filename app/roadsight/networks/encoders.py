"""The two encoders: crops in, descriptions out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from roadsight.networks.runtime import device, open_session
from roadsight.networks.towers import TextTower, VisionTower, square
from roadsight.records import Floats, Picture
from roadsight.templates import WIDTHS, Description, colour_template, probabilities, unit

SMALL_OUTPUTS = ["identity", "grey", "shape", "classes", "attention"]
LARGE_OUTPUTS = ["identity", "grey", "shape", "text", "classes"]
COLOUR_AXES = "colour axes"  # where each colour lies among the identity template's dimensions
RANGE_PREFIX, ADAPTER_PREFIX = "range.", "adapter."


def descriptions_from(outputs: Mapping[str, Floats]) -> list[Description]:
    templates = (unit(outputs[kind]) for kind in ("identity", "grey", "shape", "text"))
    rows = zip(*templates, probabilities(outputs["classes"]), outputs["attention"].ravel().tolist(), strict=True)
    return [Description(*row) for row in rows]


class SmallEncoder:
    def __init__(self, file: Path) -> None:
        self._session = open_session(file)
        self.side: int = self._session.get_inputs()[0].shape[-1]

    def __call__(self, crops: Sequence[Picture]) -> list[Description]:
        described, batch = [], 64 if device().gpu else 4
        for start in range(0, len(crops), batch):
            images = np.stack([square(crop, self.side) for crop in crops[start : start + batch]])
            values = self._session.run(SMALL_OUTPUTS, {"images": images.transpose(0, 3, 1, 2) / np.float32(255)})
            described += descriptions_from(
                dict(zip(SMALL_OUTPUTS, values, strict=True), text=np.zeros((len(images), 0), np.float32))
            )
        return described


def apply_heads(features: Floats, heads: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each head is one affine map of the tower's features, with its bias in the last row."""
    flat = features.reshape(len(features), -1)
    return {name: flat[:, : len(heads[name]) - 1] @ heads[name][:-1] + heads[name][-1] for name in LARGE_OUTPUTS}


class LargeEncoder:
    def __init__(self, file: Path, threads: int) -> None:
        self._heads = {name: values.astype(np.float32) for name, values in np.load(file).items()}
        self._threads = threads

    def _named(self, prefix: str) -> dict[str, Floats]:
        return {name.removeprefix(prefix): values for name, values in self._heads.items() if name.startswith(prefix)}

    @cached_property
    def _vision(self) -> VisionTower:
        return VisionTower(self._named(RANGE_PREFIX), self._named(ADAPTER_PREFIX), self._threads)

    @cached_property
    def _text(self) -> TextTower:
        return TextTower()

    def __call__(self, crops: Sequence[Picture]) -> list[Description]:
        # One row at a time, since the order of a matrix product's sums depends on its size.
        rows = [apply_heads(features[None], self._heads) for features in self._vision(crops)] if crops else []
        return [self._with_colour(*descriptions_from(row | {"attention": np.zeros(1, np.float32)})) for row in rows]

    def _with_colour(self, own: Description) -> Description:
        """Colour is most of what a front view shares with a rear one, and few identities teach that."""
        return replace(own, identity=unit(own.identity + colour_template(own.classes) @ self._heads[COLOUR_AXES]))

    def read(self, words: str) -> Floats:
        """The template of a witness's words, to compare with `Description.text`."""
        sentence = self._text([f"a photo of a {words.strip().rstrip('.')}."])[0]
        return unit(sentence @ self._heads["text"][:-1].reshape(-1, WIDTHS["large"]["text"]))
