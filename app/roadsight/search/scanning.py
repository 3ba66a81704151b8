"""Fast passes over many rows, in whole numbers."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import simsimd
from numpy.typing import NDArray

from roadsight.records import Floats
from roadsight.templates import BYTES_A_UNIT, SKETCH_LEVELS, SKETCH_STEP, Indices, Mask, Rows, as_bytes

MOST_DIMENSIONS = 127 // SKETCH_LEVELS  # as many as can be summed in a byte
BLOCK = 1 << 19  # rows whose sums stay in cache
SMALL_BLOCK = 1 << 17
SAMPLED = 3_000


def dot_products(stored: NDArray[np.int8], template: Floats) -> Floats:
    products = np.asarray(simsimd.cdist(stored, as_bytes(template)[None], "dot", out_dtype="float32")).ravel()
    products *= np.float32(1 / BYTES_A_UNIT**2)
    return products


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count())


def all_dot_products(matrix: Rows, template: Floats) -> Floats:
    blocks = [part[start : start + BLOCK] for part in matrix.parts for start in range(0, len(part), BLOCK)]
    return np.concatenate(list(_threads().map(partial(dot_products, template=template), blocks)))


def rough_scores(sketches: list[NDArray[np.int8]], templates: list[Floats]) -> tuple[NDArray[np.int8], float]:
    """Roughly the summed dot products, and what one of their steps is worth.

    Only the dimensions in which the templates are strongest are read. Those hold most of a template's length and
    are of much the same size, so each is just added or subtracted.
    """
    dimensions = [dimension for sketch in sketches for dimension in sketch]
    strengths = np.concatenate([template * SKETCH_STEP / len(template) ** 0.5 for template in templates])
    strongest = np.argsort(-np.abs(strengths))[: min(MOST_DIMENSIONS, len(strengths) // 4)]
    scores = np.zeros(len(dimensions[0]), np.int8)
    for start in range(0, len(scores), BLOCK):
        sums = scores[start : start + BLOCK]
        for number in strongest:
            (np.add if strengths[number] > 0 else np.subtract)(sums, dimensions[number][start : start + BLOCK], sums)
    return scores, float(np.abs(strengths[strongest]).mean())


def weighted_sum(rows: list[NDArray[Any]], weights: Floats) -> NDArray[np.int16]:
    """Of rows of bytes, with the weights rounded to whole numbers."""
    total, term = np.zeros(len(rows[0]), np.int16), np.empty(SMALL_BLOCK, np.int16)
    for start in range(0, len(total), SMALL_BLOCK):
        sums = total[start : start + SMALL_BLOCK]
        for row, weight in zip(rows, np.rint(weights).astype(np.int16), strict=True):
            if weight:
                sums += np.multiply(row[start : start + SMALL_BLOCK], weight, out=term[: len(sums)])
    return total


def at_least_the_best(scores: NDArray[Any], among: Mask, count: int) -> Mask:
    """The `count` best rows and some more. A cut judged on a sample saves sorting them all."""
    step = len(scores) // SAMPLED + 1
    sample, place = np.sort(scores[::step][among[::step]], kind="stable"), count // step + 5
    while place < len(sample):
        if np.count_nonzero(chosen := (scores >= sample[-place]) & among) >= count:
            return np.asarray(chosen)
        place += place // 4 + 1
    return among


def best(scores: Floats, among: Mask, count: int) -> Indices:
    places = np.flatnonzero(among)
    return places if len(places) <= count else places[np.argpartition(scores[places], -count)[-count:]]
