"""Narrows a large gallery to the rows worth an exact score: by sketch first, then by the stored bytes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from roadsight.records import Floats
from roadsight.search.adaptation import Adapted
from roadsight.search.fusion import UNKNOWN_COLOUR, colour_wanted, with_colour, with_words, word_scores
from roadsight.search.request import Methods, Request
from roadsight.search.scanning import all_dot_products, at_least_the_best, best, rough_scores, weighted_sum
from roadsight.search.scoring import Products, Scorer
from roadsight.templates import BYTES_A_UNIT, ENCODERS, Indices, Mask, ProbeTemplates

# Rows kept for each probe, to choose its shortlist from. Identity needs more, as adapting changes its scores.
NEIGHBOURS = {"identity": 1_000, "shape": 160}
SKETCHED_NEIGHBOURS = 10_000
COLOUR_SCALE = 2_000  # steps to a score of 1
SKETCHED_FOR_ONE = 28  # rows kept by the sketch for each that is kept after it
FITS_THE_WORDS = 0.05  # share of the gallery


def stored_scores(adapted: Adapted, probe: ProbeTemplates, rows: Indices, kind: str, methods: Methods) -> Floats:
    def products(of: Indices) -> Products:
        return lambda own_kind, encoder: adapted.stored_products(probe, of, own_kind, encoder, methods)

    scorer = Scorer(kind, methods.large_weight)
    scorer.calibrate(products(adapted.calibration), *adapted.sides(probe, adapted.calibration))
    return scorer(products(rows), *adapted.sides(probe, rows))


def _rough_with_colour(
    adapted: Adapted, scores: NDArray[np.int8], step: float, wanted: Floats, weight: float
) -> NDArray[np.int16]:
    """As `with_colour`, in whole numbers."""
    unknown = adapted.gallery.monochrome[: len(scores)].view(np.int8)
    weights = np.array([(1 - weight) * step, weight * UNKNOWN_COLOUR, *(weight * wanted * 2 / BYTES_A_UNIT)])
    return weighted_sum([scores, unknown, *adapted.colour_columns], weights * COLOUR_SCALE)


def _by_sketch(
    adapted: Adapted,
    probe: ProbeTemplates,
    request: Request,
    methods: Methods,
    context: Mask,
    wants: list[Mask],
    count: int,
) -> Iterator[Mask]:
    """Neighbours, and `count` of each of `wants`, for each sort of row. The sorts' scores are on different scales."""
    gallery, sorts = adapted.gallery, adapted.sorts(probe, request.kind)
    for (kind, large), sort in sorts.items():
        around, *masks = ((mask & sort if len(sorts) > 1 else mask)[: gallery.sketched] for mask in (context, *wants))
        if np.count_nonzero(sort[: gallery.sketched]) <= count:
            yield around | masks[0]
            continue
        weights = dict(zip(ENCODERS, [1 - methods.large_weight, methods.large_weight] if large else [1], strict=False))
        scores, step = rough_scores(
            [gallery.sketches[encoder][kind] for encoder in weights],
            [weight * adapted.probe(probe, kind, encoder, methods) for encoder, weight in weights.items()],
        )
        yield at_least_the_best(scores, around, SKETCHED_NEIGHBOURS)
        colouring = colour_wanted(probe, request, methods)
        fused = _rough_with_colour(adapted, scores, step, *colouring) if colouring else scores
        yield from (at_least_the_best(fused, mask, count) for mask in masks)


def _sketched_out(adapted: Adapted, request: Request, methods: Methods, context: Mask, keep: int) -> Indices:
    gallery, allowed = adapted.gallery, request.allowed
    found, wants = np.zeros_like(allowed), [allowed]
    if request.words is not None:
        said = all_dot_products(gallery.templates["large"]["text"], request.words)
        found |= at_least_the_best(said, allowed, keep)
        if request.probes:
            wants.append(at_least_the_best(said, allowed, int(FITS_THE_WORDS * np.count_nonzero(allowed))))
    for probe in request.probes:
        for chosen in _by_sketch(adapted, probe, request, methods, context, wants, SKETCHED_FOR_ONE * keep):
            found[: gallery.sketched] |= chosen
        found[gallery.sketched :] = allowed[gallery.sketched :] | context[gallery.sketched :]
    return np.flatnonzero(found)


def candidates(adapted: Adapted, request: Request, methods: Methods, context: Mask, keep: int) -> Indices:
    """The best `keep` rows that pass the filters, and each probe's neighbours whether they pass or not."""
    rows, chosen, scores = _sketched_out(adapted, request, methods, context, keep), [], []
    for probe in request.probes:
        own = stored_scores(adapted, probe, rows, request.kind, methods)
        chosen.append(best(own, context[rows], NEIGHBOURS[request.kind]))
        scores.append(with_colour(own, adapted.gallery, rows, colour_wanted(probe, request, methods)))
    chosen.append(best(with_words(scores, word_scores(adapted.gallery, rows, request)), request.allowed[rows], keep))
    return rows[np.unique(np.concatenate(chosen))]
