"""Ranks a gallery for a request."""

from dataclasses import replace

import numpy as np

from roadsight.records import Floats
from roadsight.search.adaptation import Adapted
from roadsight.search.candidates import candidates, stored_scores
from roadsight.search.exact import ExactScores
from roadsight.search.fusion import colour_wanted, multi_probe, with_colour, with_words, word_scores
from roadsight.search.neighbours import query_expansion
from roadsight.search.request import Methods, Request
from roadsight.templates import Indices, ProbeTemplates, unit

SPARE_CANDIDATES = 100  # rows scored exactly, besides twice the number asked for
SEARCHED_EXACTLY = 4_000  # a gallery up to this size is not narrowed first


def _expanded(adapted: Adapted, request: Request, rows: Indices, methods: Methods) -> list[ProbeTemplates]:
    """Cluster the probes with their nearest sightings, and search with each probe's cluster."""
    probes, kind, gallery = request.probes, request.kind, adapted.gallery
    scores = multi_probe([stored_scores(adapted, probe, rows, kind, methods) for probe in probes])
    near = rows[np.argsort(-scores)[: 10 * len(probes)]]
    for encoder in set.intersection(*(set(probe.descriptions) for probe in probes)):
        stored = unit(gallery.templates[encoder][kind][near[gallery.described[encoder][near]]])
        own = [getattr(probe.descriptions[encoder], kind) for probe in probes]
        means = query_expansion(np.vstack([*own, stored]), methods.expansion_reach)
        probes = [probe.with_template(encoder, kind, mean) for probe, mean in zip(probes, means, strict=False)]
    return probes


def rank(adapted: Adapted, request: Request, methods: Methods) -> tuple[Indices, Floats]:
    """The best rows and their scores, best first. Rows that a filter removes still vouch for their neighbours."""
    gallery = adapted.gallery
    allowed = request.allowed & gallery.described["small"]
    context = adapted.rankable if request.context is None else request.context & gallery.described["small"]
    if not allowed.any():
        return np.zeros(0, np.intp), np.zeros(0, np.float32)
    if methods.exact or len(allowed) <= SEARCHED_EXACTLY:
        rows = np.flatnonzero(context | allowed)
    else:
        keep = SPARE_CANDIDATES + 2 * request.top + 20 * len(request.rejected) if request.top else len(allowed)
        rows = candidates(adapted, replace(request, allowed=allowed), methods, context, keep)
    probes = (
        _expanded(adapted, request, rows, methods) if methods.expansion_reach and request.probes else request.probes
    )
    exact = ExactScores(adapted, rows, request.kind, methods)

    def scored(probe: ProbeTemplates) -> Floats:
        return with_colour(exact(probe), gallery, rows, colour_wanted(probe, request, methods))

    scores = with_words(list(map(scored, probes)), word_scores(gallery, rows, request))
    if request.rejected:
        # A row sinks only as far as it is more like a rejected hit than like what is wanted.
        likeness = multi_probe(list(map(scored, request.rejected)))
        scores = scores - methods.rejection_weight * (likeness - np.maximum(scores, 0.3)).clip(0)
    rows, scores = rows[allowed[rows]], scores[allowed[rows]]
    order = np.lexsort((gallery.ids[rows], -scores))[: request.top or None]
    return rows[order], scores[order]
