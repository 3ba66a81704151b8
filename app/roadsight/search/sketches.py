"""Scores rows roughly, from their sketches and from traits that add to a score.

A trait is a colour, or a coordinate of the camera mean that adapting takes off. It is held in two digits.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from roadsight.records import Floats
from roadsight.search.adaptation import Adapted
from roadsight.search.request import Methods
from roadsight.templates import BYTES_A_UNIT, Indices, Mask, Part, digit_worths
from roadsight.vocabulary import COLOURS

if TYPE_CHECKING:
    from roadsight.search.fast_scan import FastScan

TOP_CODE = 15
TRAITS = 14  # even, to fill whole bytes
KEPT_JOINED = 3  # sets of parts; each takes 30 to 110 bytes a row


@dataclass(frozen=True, slots=True)
class Weights:
    """A score, as the sum of a row's dot products with these."""

    templates: dict[Part, Floats]  # a probe's, then those of words; either may be absent
    # For each colour, and last for a monochrome row.
    colours: Floats = field(default_factory=lambda: np.zeros(len(COLOURS) + 1, np.float32))


def trait_sketch(traits: Floats) -> tuple[NDArray[np.uint8], Floats]:
    """From (traits, n): the rows' codes, two to a byte, and what a step of each code is worth."""
    raised = traits - traits.min(axis=1, keepdims=True)
    steps = raised.max(axis=1) / TOP_CODE
    raised /= steps.clip(1e-9)[:, None]
    codes = np.rint(raised, out=raised).astype(np.uint8)
    return (codes[::2] | codes[1::2] << 4).T, steps


class Sketches:
    def __init__(self, adapted: Adapted) -> None:
        self._adapted, self._joined = adapted, lru_cache(KEPT_JOINED)(self._join)

    def _traits(self, part: Part, methods: Methods) -> tuple[Floats, Floats]:
        """(traits, n), and the direction among the part's templates that each trait adds, if any."""
        gallery, (encoder, kind) = self._adapted.gallery, part
        traits = np.zeros((TRAITS, gallery.sketched), np.float32)
        if kind not in ("identity", "grey"):
            monochrome = traits[len(COLOURS)] = gallery.monochrome[: gallery.sketched]
            np.multiply(gallery.colours.parts[0].T, ~monochrome * np.float32(2 / BYTES_A_UNIT), traits[: len(COLOURS)])
            return traits, np.zeros((TRAITS, 0), np.float32)
        means = self._adapted.means(kind, encoder, methods)
        axes = np.linalg.svd(means)[2][:TRAITS]
        (axes @ means.T).take(self._adapted.cameras_of(np.arange(gallery.sketched)), axis=1, out=traits)
        return traits, -axes

    def _join(self, parts: tuple[Part, ...], methods: Methods) -> tuple["FastScan", Floats, Floats]:
        from roadsight.search.fast_scan import FastScan

        traits, directions = self._traits(parts[0], methods)
        of_traits, steps = trait_sketch(traits)
        return FastScan([*(self._adapted.gallery.sketches[part] for part in parts), of_traits]), steps, directions

    def best(self, weights: Weights, methods: Methods, among: Mask, count: int) -> Indices:
        """About the best `count` of the sketched rows `among`."""
        among, templates = among[: self._adapted.gallery.sketched], list(weights.templates.values())
        if np.count_nonzero(among) <= count:
            return np.flatnonzero(among)
        scan, steps, directions = self._joined(tuple(weights.templates), methods)
        of_traits = directions @ templates[0][: directions.shape[1]]
        of_traits[: len(weights.colours)] += weights.colours
        of_digits: list[Floats] = [np.outer(own, digit_worths(len(own))) for own in templates]
        of_digits.append(np.outer(of_traits * steps, [1, 4]))
        return scan.best(np.concatenate(of_digits, axis=None, dtype=np.float32), among, count)
