"""Narrows a large gallery to the rows worth an exact score: by sketch first, then by the stored bytes."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from roadsight.records import Floats
from roadsight.search import filters
from roadsight.search.adaptation import Adapted
from roadsight.search.fusion import with_colour, with_words, word_scores
from roadsight.search.request import Methods, Request
from roadsight.search.scanning import all_dot_products, at_least_the_best, best, rough_scores
from roadsight.search.scoring import Products, Scorer
from roadsight.templates import ENCODERS, Indices, Mask, ProbeTemplates

NEIGHBOURS = 200  # rows kept for each probe, to choose its shortlist from
SKETCHED_FOR_ONE = 11  # rows kept by the sketch for each that is kept after it
FITS_THE_WORDS = 0.05  # share of the gallery


def stored_scores(adapted: Adapted, probe: ProbeTemplates, rows: Indices, kind: str, methods: Methods) -> Floats:
    def products(of: Indices) -> Products:
        return lambda own_kind, encoder: adapted.stored_products(probe, of, own_kind, encoder, methods)

    scorer = Scorer(kind, methods.large_weight)
    scorer.calibrate(products(adapted.calibration), *adapted.sides(probe, adapted.calibration))
    return scorer(products(rows), *adapted.sides(probe, rows))


def _by_sketch(
    adapted: Adapted, probe: ProbeTemplates, wants: list[tuple[Mask, int]], kind: str, methods: Methods
) -> Iterator[Mask]:
    """For each mask and count, so many of each sort of sketched row. The sorts' scores are on different scales."""
    gallery, sorts = adapted.gallery, adapted.sorts(probe, kind)
    for (own_kind, large), sort in sorts.items():
        weights = dict(zip(ENCODERS, [1 - methods.large_weight, methods.large_weight] if large else [1], strict=False))
        sketches = [gallery.sketches[encoder][own_kind] for encoder in weights]
        own = [weight * adapted.probe(probe, own_kind, encoder, methods) for encoder, weight in weights.items()]
        scores = cache(partial(rough_scores, sketches, own))
        for mask, count in wants:
            among = (mask & sort if len(sorts) > 1 else mask)[: gallery.sketched]
            yield at_least_the_best(scores(), among, count) if np.count_nonzero(among) > count else among


def _sketched_out(adapted: Adapted, request: Request, methods: Methods, context: Mask, keep: int) -> Indices:
    gallery, allowed, wide = adapted.gallery, request.allowed, SKETCHED_FOR_ONE * keep
    found, wants = np.zeros_like(allowed), [(context, SKETCHED_FOR_ONE * NEIGHBOURS), (allowed, wide)]
    if request.words is not None:
        said = all_dot_products(gallery.templates["large"]["text"], request.words)
        found |= at_least_the_best(said, allowed, keep)
        if request.probes:
            wants.append((at_least_the_best(said, allowed, int(FITS_THE_WORDS * np.count_nonzero(allowed))), wide))
    for probe in request.probes:
        coloured = request.mode == "lookalike" and not probe.monochrome
        alike = [(allowed & filters.coloured_like(gallery, probe.classes), wide)] if coloured else []
        for chosen in _by_sketch(adapted, probe, wants + alike, request.kind, methods):
            found[: gallery.sketched] |= chosen
        found[gallery.sketched :] = allowed[gallery.sketched :] | context[gallery.sketched :]
    return np.flatnonzero(found)


def candidates(adapted: Adapted, request: Request, methods: Methods, context: Mask, keep: int) -> Indices:
    """The best `keep` rows that pass the filters, and each probe's neighbours whether they pass or not."""
    rows, chosen, scores = _sketched_out(adapted, request, methods, context, keep), [], []
    for probe in request.probes:
        own = stored_scores(adapted, probe, rows, request.kind, methods)
        chosen.append(best(own, context[rows], NEIGHBOURS))
        scores.append(with_colour(own, adapted.gallery, rows, probe, request, methods))
    chosen.append(best(with_words(scores, word_scores(adapted.gallery, rows, request)), request.allowed[rows], keep))
    return rows[np.unique(np.concatenate(chosen))]
