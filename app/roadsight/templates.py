"""Templates and class probabilities: of one sighting, and as the arrays of a whole case."""

from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from roadsight.records import Floats
from roadsight.vocabulary import COLOURS, TYPES, VIEWS

Encoder = Literal["small", "large"]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
ENCODERS: tuple[Encoder, ...] = ("small", "large")
KINDS = ("identity", "grey", "shape", "text", "drift")
WIDTHS: dict[Encoder, dict[str, int]] = {
    "small": dict(zip(KINDS, (96, 96, 64, 0, 96), strict=True)),
    "large": dict(zip(KINDS, (128, 128, 64, 256, 128), strict=True)),
}
COLOUR = slice(0, len(COLOURS))
TYPE = slice(COLOUR.stop, COLOUR.stop + len(TYPES))
VIEW = slice(TYPE.stop, TYPE.stop + len(VIEWS))
BYTES_A_UNIT = 200  # no dimension of a template comes near 127 / 200
Part = tuple[Encoder, str]  # the templates of one kind from one encoder
SKETCHED: list[Part] = [(encoder, kind) for encoder in ENCODERS for kind in KINDS[:4] if WIDTHS[encoder][kind]]
NARROW = 64  # dimensions
CELLS = 32  # across and down the picture, in the bitmap of where a sighting has been


@dataclass(frozen=True, slots=True)
class Description:
    """What one encoder makes of a shot or a sighting."""

    identity: Floats  # templates, each of unit length
    grey: Floats  # identity with no regard to colour
    shape: Floats
    text: Floats  # compared with words; empty from the small encoder
    classes: Floats  # probabilities, parted by COLOUR, TYPE and VIEW
    attention: float = 0.0  # how much this shot should count among a sighting's, as a logit
    drift: Floats = field(default_factory=lambda: np.zeros(0, np.float32))  # of identity, between two shots


def unit(vectors: NDArray[Any]) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12), np.float32)


def probabilities(logits: NDArray[Any]) -> Floats:
    """A softmax over each of the colours, the types and the views."""
    parts = [np.exp(part - part.max(axis=-1, keepdims=True)) for part in np.split(logits, [TYPE.start, VIEW.start], -1)]
    return np.concatenate([part / part.sum(axis=-1, keepdims=True) for part in parts], axis=-1, dtype=np.float32)


def fuse_classes(opinions: list[Floats]) -> Floats:
    """The geometric mean, so that either encoder can rule a class out."""
    return probabilities(np.log(np.array(opinions) + 2e-3).mean(axis=0))


def colour_template(classes: NDArray[Any]) -> Floats:
    """The roots of the colour probabilities: of unit length, and alike when two colours may be the same."""
    return unit(np.sqrt(classes[..., COLOUR], dtype=np.float32))


def as_bytes(templates: Floats) -> NDArray[np.int8]:
    return np.asarray(np.rint(templates * BYTES_A_UNIT).clip(-127, 127), np.int8)


def digit_worths(width: int) -> Floats:
    """What a step of each of a dimension's two-bit digits stands for. A narrow template has two digits."""
    usual_size = width**-0.5
    return np.array([1 / 3, 4 / 3] if width <= NARROW else [1], np.float32) * np.float32(usual_size)


def as_sketch(stored: NDArray[np.int8]) -> NDArray[np.uint8]:
    """Each dimension in even levels about zero, packed into bytes with the first lowest."""
    worths = digit_worths(stored.shape[1])
    half, bits = 4 ** len(worths) // 2, 2 * len(worths)
    levels = (np.arange(256).astype(np.int8) // (BYTES_A_UNIT * worths[0])).clip(-half, half - 1) + half
    codes, each = levels.astype(np.uint8)[stored], 8 // bits
    return np.asarray(reduce(or_, (codes[:, place::each] << bits * place for place in range(each))))


def class_bytes(classes: Floats) -> NDArray[np.uint8]:
    return np.asarray(np.rint(classes * 255), np.uint8)


@dataclass(frozen=True, slots=True)
class ProbeTemplates:
    descriptions: dict[Encoder, Description]
    classes: Floats
    monochrome: bool

    def with_template(self, encoder: Encoder, kind: str, template: Floats) -> "ProbeTemplates":
        changed = replace(self.descriptions[encoder], **{kind: template})  # type: ignore[arg-type]
        return replace(self, descriptions=self.descriptions | {encoder: changed})


@dataclass(frozen=True, slots=True)
class Rows:
    """A matrix in parts, so that new rows can follow a mapped file without copying it."""

    parts: list[NDArray[Any]]

    def __getitem__(self, rows: Indices) -> NDArray[Any]:
        if len(first := self.parts[0]) > rows.max(initial=0):
            return np.asarray(first.take(rows, axis=0) if first.flags.c_contiguous else first[rows])
        taken, start = np.empty((len(rows), self.parts[0].shape[1]), self.parts[0].dtype), 0
        for part in self.parts:
            here = (rows >= start) & (rows < start + len(part))
            taken[here] = part[rows[here] - start]
            start += len(part)
        return taken


@dataclass(frozen=True, slots=True, eq=False)
class Gallery:
    """A row for each sighting. Rows that are not `listed` are out of date and never ranked."""

    ids: NDArray[np.int64]
    listed: Mask
    sources: NDArray[np.int32]
    seconds: Floats
    first: Floats
    last: Floats
    monochrome: Mask
    direction: NDArray[np.int8]  # into DIRECTIONS, or -1 for a vehicle that stayed put
    cells: Rows
    classes: Rows  # as class_bytes gives them, stored by column because filters read one column
    colours: Rows  # half of each colour template, since one dimension may be all of it
    described: dict[Encoder, Mask]
    templates: dict[Encoder, dict[str, Rows]]  # as as_bytes gives them; zero where not described
    sketches: dict[Part, NDArray[np.uint8]]  # as as_sketch gives them, of the first rows only

    @property
    def sketched(self) -> int:
        return len(self.sketches["small", "shape"])

    def as_probe(self, row: int) -> ProbeTemplates:
        rows, descriptions = np.array([row]), {}
        classes = self.classes[rows][0] / np.float32(255)
        for encoder in (encoder for encoder in ENCODERS if self.described[encoder][row]):
            identity, grey, shape, text = (unit(self.templates[encoder][kind][rows][0]) for kind in KINDS[:4])
            descriptions[encoder] = Description(identity, grey, shape, text, classes)
        return ProbeTemplates(descriptions, classes, bool(self.monochrome[row]))


def gallery_of(described: list[ProbeTemplates]) -> Gallery:
    """Described pictures as a gallery with no case behind it. Each is its own source."""
    count, classes = len(described), np.array([one.classes for one in described])

    def stored(encoder: Encoder, kind: str) -> Rows:
        matrix = np.zeros((count, WIDTHS[encoder][kind]), np.int8)
        for row, one in enumerate(described):
            if encoder in one.descriptions and len(template := getattr(one.descriptions[encoder], kind)):
                matrix[row] = as_bytes(template)
        return Rows([matrix])

    templates = {encoder: {kind: stored(encoder, kind) for kind in KINDS} for encoder in ENCODERS}
    never = np.zeros(count, np.float32)
    return Gallery(
        np.arange(count),
        np.ones(count, bool),
        np.arange(count, dtype=np.int32),
        never,
        never,
        never,
        np.array([one.monochrome for one in described]),
        np.full(count, -1, np.int8),
        Rows([np.zeros((count, CELLS * CELLS // 8), np.uint8)]),
        Rows([class_bytes(classes)]),
        Rows([as_bytes(colour_template(classes) / 2)]),
        {encoder: np.array([encoder in one.descriptions for one in described]) for encoder in ENCODERS},
        templates,
        {(encoder, kind): as_sketch(templates[encoder][kind].parts[0]) for encoder, kind in SKETCHED},
    )
