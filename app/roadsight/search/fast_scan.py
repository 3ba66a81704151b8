"""The rows of two-bit digits with the best dot products, by faiss's fast scan."""

import threading
from functools import reduce
from operator import ior
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from roadsight.records import Floats
from roadsight.templates import Indices, Mask

BLOCK = 32
BROAD = 0.4  # share of the rows
LIFT = 1.4  # in score; much more would coarsen the table of bytes in which faiss holds the weights
DIGITS = np.array([(code & 3, code >> 2) for code in range(16)], np.float32)


def _packed(sketch: NDArray[np.uint8]) -> Any:
    index = faiss.IndexPQ(4 * sketch.shape[1], 2 * sketch.shape[1], 4, faiss.METRIC_INNER_PRODUCT)
    faiss.copy_array_to_vector(np.tile(DIGITS.ravel(), index.pq.M), index.pq.centroids)
    index.is_trained = True
    index.add_sa_codes(sketch)
    packed = faiss.IndexPQFastScan(index)
    packed.orig_codes = None  # it points into `index`, which is about to be freed
    return packed


def _blocks(index: Any) -> NDArray[np.uint8]:
    """The index's own memory. As in its files, a block holds each byte of 32 rows in turn."""
    return np.asarray(faiss.rev_swig_ptr(index.codes.get(), index.codes.size())).reshape(index.ntotal2 // BLOCK, -1)


def _marks_of(place: int) -> NDArray[np.uint8]:
    """For each value of a bitmap's byte at this place in a block, the block's packed byte with those rows marked."""
    bitmaps = np.zeros((256, BLOCK // 8), np.uint8)
    bitmaps[:, place] = np.arange(256)
    index = _packed(np.unpackbits(bitmaps, bitorder="little")[:, None] * 255)
    return _blocks(index).copy()


_MARKS = [_marks_of(place) for place in range(BLOCK // 8)]


class FastScan:
    def __init__(self, sketches: list[NDArray[np.uint8]]) -> None:
        self._index = _packed(np.hstack([*sketches, np.zeros((len(sketches[0]), 1), np.uint8)]))
        self._lock = threading.Lock()

    def _mark(self, bitmap: NDArray[np.uint8]) -> None:
        blocks = _blocks(self._index)
        places = np.resize(bitmap, (len(blocks), len(_MARKS))).T
        blocks[:, -BLOCK:] = reduce(ior, (marks.take(own, axis=0) for marks, own in zip(_MARKS, places, strict=True)))

    def best(self, weights: Floats, among: Mask, count: int) -> Indices:
        """Up to `count` of the best rows `among`, which must hold as many. There is a weight for each digit."""
        bitmap, broad = np.packbits(among, bitorder="little"), np.count_nonzero(among) > BROAD * len(among)
        weights = np.append(weights, np.full(4, 0 if broad else LIFT / 12, np.float32))[None]
        with self._lock:
            if broad:
                only = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
                return np.asarray(self._index.search(weights, count, params=only)[1][0])
            # A selector is slow to refuse many rows, so a spare byte lifts those that pass above the others.
            self._mark(bitmap)
            rows = self._index.search(weights, count)[1][0]
        return np.asarray(rows[among[rows]])
