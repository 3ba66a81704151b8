"""Methods that use a track's several pictures: pooling, attention, and re-ranking by track."""

from typing import Literal

import numpy as np

from roadsight.records import Floats
from roadsight.templates import Indices, unit

TrackMethod = Literal["share", "first", "pruned"]


def temporal_attention(values: Floats, logits: Floats) -> Floats:
    """The mean of a sighting's shots, weighted by the softmax of their attention."""
    weights = np.exp(logits - logits.max())
    return np.asarray(weights @ values / weights.sum())


def temporal_pooling(templates: Floats, tracks: Indices, length: int = 6) -> Floats:
    """Average each picture with the `length` - 1 that follow it in its track."""
    pooled = np.empty_like(templates)
    for track in np.unique(tracks):
        rows = np.flatnonzero(tracks == track)
        pooled[rows] = [templates[rows[place : place + length]].mean(axis=0) for place in range(len(rows))]
    return unit(pooled)


def rerank_by_track(ranking: Indices, tracks: Indices, method: TrackMethod, top: int = 100) -> Indices:
    """Bring forward every picture of the tracks that reach the `top`.

    share: tracks go in order of the share of their pictures that are there.
    first: in order of their first picture. pruned: as share, less the weakest third.
    """
    found, firsts, counts = np.unique(tracks[ranking[:top]], return_index=True, return_counts=True)
    shares = counts / np.bincount(tracks)[found]
    chosen = found[np.argsort(firsts) if method == "first" else np.lexsort((firsts, -shares))]
    if method == "pruned":
        chosen = chosen[: len(chosen) - len(chosen) // 3]
    places = np.full(tracks.max() + 1, len(chosen))
    places[chosen] = np.arange(len(chosen))
    return ranking[np.argsort(places[tracks[ranking]], kind="stable")]
