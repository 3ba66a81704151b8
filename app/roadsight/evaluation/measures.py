"""The retrieval measures, written once."""

from dataclasses import dataclass

import numpy as np

from roadsight.records import Floats
from roadsight.templates import Indices, Mask

CMC_RANKS = (1, 5, 10, 30, 100)
FALSE_ACCEPT_RATES = np.logspace(-4, 0, 81)


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one probe fared."""

    precision: float
    precision_at_100: float
    first: int  # the rank of its first right answer

    @classmethod
    def of(cls, right: Mask) -> "Outcome":
        """`right` marks the right answers in a whole ranking, which has at least one."""
        ranks = np.flatnonzero(right) + 1
        shares = np.arange(1, len(ranks) + 1) / ranks / len(ranks)
        return cls(float(shares.sum()), float(shares[ranks <= 100].sum()), int(ranks[0]))


def cmc(outcomes: list[Outcome], ranks: Indices | tuple[int, ...]) -> list[float]:
    """The percentage of probes with a right answer by each rank."""
    return [round(100 * float(np.mean([outcome.first <= rank for outcome in outcomes])), 1) for rank in ranks]


def summary(outcomes: list[Outcome]) -> dict[str, float]:
    whole, top = (
        round(100 * float(mean), 1) for mean in np.mean([(o.precision, o.precision_at_100) for o in outcomes], axis=0)
    )
    ranks = {f"rank{rank}": share for rank, share in zip(CMC_RANKS, cmc(outcomes, CMC_RANKS), strict=True)}
    return {"mAP": whole, "mAP_top100": top, **ranks, "probes": len(outcomes)}


def roc(genuine: Floats, impostor: Floats) -> Floats:
    """The verification rate at each of the FALSE_ACCEPT_RATES."""
    thresholds = np.r_[np.sort(impostor)[::-1], -np.inf][(FALSE_ACCEPT_RATES * len(impostor)).astype(int)]
    return np.asarray(1 - np.searchsorted(np.sort(genuine), thresholds, side="right") / len(genuine), np.float32)
