"""The score of a pair, on one scale whichever templates the two have."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from roadsight.records import Floats
from roadsight.templates import Encoder, Indices, Mask

Products = Callable[[str, Encoder], Floats]  # dot products of one kind of template from one encoder
Sort = tuple[str, bool]  # of a pair: the kind of template, and whether the large encoder takes part
FEWEST_TO_CALIBRATE = 12


def best_first(scores: Floats, ids: Indices, count: int) -> Indices:
    """The places of the best `count` scores. Equal scores go in order of their ids."""
    cut = max(0, len(scores) - count)
    places = np.flatnonzero(scores >= np.partition(scores, cut)[cut])
    return places[np.lexsort((ids[places], -scores[places]))[:count]]


def sorts_of(kind: str, large: Mask, grey: Mask) -> dict[Sort, Mask]:
    """Which pairs are compared in which way."""
    kinds = {"identity": ~grey, "grey": grey} if kind == "identity" else {kind: np.ones_like(grey)}
    sorts = {(own, both): here & (large if both else ~large) for own, here in kinds.items() for both in (True, False)}
    return {sort: here for sort, here in sorts.items() if here.any()}


@dataclass(slots=True)
class Scorer:
    """Sums the two encoders' scores. A pair with a monochrome side is compared in grey, and a pair
    that the large encoder has not fully described is compared by the small one alone.
    """

    kind: str
    large_weight: float
    scales: dict[Sort, tuple[float, float]] = field(default_factory=dict)

    def _raw(self, products: Products, sort: Sort) -> Floats:
        kind, large = sort
        if not large:
            return products(kind, "small")
        total = products(kind, "large") * np.float32(self.large_weight)
        total += products(kind, "small") * np.float32(1 - self.large_weight)
        return total

    def calibrate(self, products: Products, large: Mask, grey: Mask) -> None:
        """Give each sort's scores the mean and spread of the best sort's, measured on the pairs that have both.

        The same pairs are on both sides, so a camera that is full of good matches is not levelled down.
        """
        products, sorts = cache(products), sorts_of(self.kind, large, grey)
        if (
            len(sorts) < 2
            or (best := next((v for v, here in sorts.items() if here.sum() >= FEWEST_TO_CALIBRATE), None)) is None
        ):
            return
        reference = self._raw(products, best)[sorts[best]]
        for sort in sorts.keys() - {best}:
            if sort[1] <= best[1]:
                own = self._raw(products, sort)[sorts[best]]
                scale = float(reference.std() / max(own.std(), 1e-6))
                self.scales[sort] = scale, float(reference.mean() - scale * own.mean())

    def __call__(self, products: Products, large: Mask, grey: Mask) -> Floats:
        products, scores = cache(products), np.zeros(0, np.float32)
        for sort, here in sorts_of(self.kind, large, grey).items():
            own = self._raw(products, sort)
            if sort in self.scales:
                own = own * np.float32(self.scales[sort][0]) + np.float32(self.scales[sort][1])
            scores = np.where(here, own, scores) if scores.size else own
        return scores
