"""Ranks a gallery for a request."""

from dataclasses import replace

import numpy as np

from roadsight.records import Floats
from roadsight.search.adaptation import Adapted
from roadsight.search.candidates import candidates
from roadsight.search.exact import ExactScores
from roadsight.search.fusion import colour_wanted, multi_probe, with_colour, with_words, word_scores
from roadsight.search.neighbours import query_expansion
from roadsight.search.request import Methods, Request
from roadsight.search.scoring import best_first
from roadsight.templates import Indices, ProbeTemplates, unit

SEARCHED_EXACTLY = 25_000  # a gallery up to this size is not narrowed first
CROWD = 4_000  # rows of a larger one that pass the filters; up to this many all get an exact score


def _expanded(adapted: Adapted, request: Request, rows: Indices, methods: Methods) -> list[ProbeTemplates]:
    """Cluster the probes with their nearest sightings, and search with each probe's cluster."""
    probes, kind, gallery = request.probes, request.kind, adapted.gallery
    plain = ExactScores(adapted, rows, kind, methods.plain())
    scores = multi_probe([plain(probe, lambda own: own) for probe in probes])
    near = rows[np.argsort(-scores)[: 10 * len(probes)]]
    for encoder in set.intersection(*(set(probe.descriptions) for probe in probes)):
        stored = unit(gallery.templates[encoder][kind][near[gallery.described[encoder][near]]])
        own = [getattr(probe.descriptions[encoder], kind) for probe in probes]
        means = query_expansion(np.vstack([*own, stored]), methods.expansion_reach)
        probes = [probe.with_template(encoder, kind, mean) for probe, mean in zip(probes, means, strict=False)]
    return probes


def rank(adapted: Adapted, request: Request, methods: Methods) -> tuple[Indices, Floats]:
    """The best rows and their scores, best first.

    Rows that a filter removes still vouch for their neighbours. But in a crowd they would fill the shortlist, so there
    it is spent on the rows that would be shown.
    """
    gallery = adapted.gallery
    request = replace(request, allowed=(allowed := request.allowed & gallery.described["small"]))
    if not (count := int(np.count_nonzero(allowed))):
        return np.zeros(0, np.intp), np.zeros(0, np.float32)
    crowded = (large := len(allowed) > SEARCHED_EXACTLY) and count > CROWD
    if request.context is not None:
        among = allowed | (request.context & gallery.described["small"])
    else:
        among = allowed if crowded else allowed | adapted.rankable
    if large and (request.top or not crowded) and not methods.exact:
        rows = candidates(adapted, request, methods, among, crowded=crowded)
    else:
        rows = np.flatnonzero(among)
    probes = (
        _expanded(adapted, request, rows, methods) if methods.expansion_reach and request.probes else request.probes
    )
    exact, said = ExactScores(adapted, rows, request.kind, methods), word_scores(gallery, rows, request)

    def scored(probe: ProbeTemplates) -> Floats:
        coloured = with_colour(gallery, rows, colour_wanted(probe, request, methods))
        return coloured(exact(probe, lambda own: with_words([coloured(own)], said) if crowded else own))

    scores = with_words(list(map(scored, probes)), said)
    if request.rejected:
        # A row sinks only as far as it is more like a rejected hit than like what is wanted.
        likeness = multi_probe(list(map(scored, request.rejected)))
        scores = scores - methods.rejection_weight * (likeness - np.maximum(scores, 0.3)).clip(0)
    rows, scores = rows[allowed[rows]], scores[allowed[rows]]
    order = best_first(scores, gallery.ids[rows], request.top or len(rows))
    return rows[order], scores[order]
