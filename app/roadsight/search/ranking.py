"""Ranks a gallery: a quick pass over every row, then exact scores and re-ranking for the best."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import simsimd

from roadsight.records import Floats
from roadsight.search.adaptation import Adapted
from roadsight.search.neighbours import diffusion, k_reciprocal, query_expansion
from roadsight.search.scoring import Products, Scorer, lookalike, multi_probe
from roadsight.templates import (
    BYTES_A_UNIT,
    Encoder,
    Indices,
    Mask,
    ProbeTemplates,
    Rows,
    as_bytes,
    colour_template,
    unit,
)
from roadsight.vocabulary import Mode

CANDIDATES = 1_000  # rows kept by the quick pass, besides twice the number asked for
SEARCHED_EXACTLY = 4_000  # a gallery up to this size needs no quick pass
NEIGHBOURS = 300  # rows kept for each probe, to choose its shortlist from
WORDS_WEIGHT = 0.45
BLOCK = 1 << 17  # rows
SHORTLIST = 100
FEWEST_TO_RERANK = 40  # in a smaller case everything is everything's neighbour
UNKNOWN_COLOUR = 0.75  # the colour score of a monochrome pair: it may well match


@dataclass(frozen=True, slots=True)
class Methods:
    """The steps of ranking. The defaults are the best in docs/accuracy.md."""

    large_weight: float = 0.7
    colour_weight: float = 0.3
    camera_means: bool = True
    track_whitening: bool = False
    expansion_reach: float = 0.0  # of DBSCAN; 0 turns query expansion off
    diffusion: int = 9  # neighbours; 0 turns it off
    reciprocal: int = 0  # k1; 0 turns it off
    shape_reciprocal: int = 20  # the same in mix-mode, where a model has more look-alikes than a vehicle has views
    rerank_weight: float = 0.85
    rejection_weight: float = 1.0
    exact: bool = False  # skip the quick pass, however large the gallery


@dataclass(frozen=True, slots=True)
class Request:
    allowed: Mask  # the rows that pass the filters
    probes: list[ProbeTemplates] = field(default_factory=list)
    mode: Mode = "identity"
    words: Floats | None = None
    colours: Floats | None = None  # 1 for each colour asked for; mix-mode ranks the surer of the plausible ones higher
    rejected: list[ProbeTemplates] = field(default_factory=list)
    top: int = 0
    context: Mask | None = None  # the rows that may vouch for each other, if not all


def _scan(matrix: Rows, rows: Indices | slice, template: Floats, scale: float = 1) -> Floats:
    """Dot products in whole numbers, straight from the stored bytes."""
    query, parts = as_bytes(template)[None], matrix.between(rows) if isinstance(rows, slice) else [matrix[rows]]
    products = [np.asarray(simsimd.cdist(part, query, "dot", out_dtype="float32")).ravel() for part in parts]
    scores: Floats = products[0] if len(products) == 1 else np.concatenate(products)
    scores *= np.float32(scale / BYTES_A_UNIT**2)
    return scores


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count())


def _in_blocks(score: Callable[[slice], Floats], count: int) -> Floats:
    """Score every row, a block at a time, so that the arithmetic stays in cache and every core takes part."""
    scores = np.empty(count, np.float32)

    def fill(start: int) -> None:
        block = slice(start, min(count, start + BLOCK))
        scores[block] = score(block)

    list(_threads().map(fill, range(0, count, BLOCK)))
    return scores


def _best(scores: Floats, among: Mask, count: int) -> Indices:
    """The `count` best rows. A cut judged on a sample saves sorting them all."""
    step = max(1, len(scores) // 10_000)
    sample, place = scores[::step][among[::step]], 2 * count // step + 8
    rows = (
        np.flatnonzero((scores >= np.partition(sample, -place)[-place]) & among)
        if len(sample) > place
        else np.zeros(0, np.intp)
    )
    rows = rows if len(rows) >= count else np.flatnonzero(among)
    return rows if len(rows) <= count else rows[np.argpartition(scores[rows], -count)[-count:]]


class _Ranker:
    def __init__(self, adapted: Adapted, request: Request, methods: Methods) -> None:
        self.adapted, self.gallery, self.request, self.methods = adapted, adapted.gallery, request, methods
        self.kind, self.sample, self.large = (
            "identity" if request.mode == "identity" else "shape",
            adapted.calibration,
            adapted.large,
        )
        self.reciprocal = methods.shape_reciprocal if request.mode == "shape" else methods.reciprocal

    def _sides(self, probe: ProbeTemplates, rows: Indices | slice) -> tuple[Mask, Mask]:
        large, grey = self.large[rows], self.gallery.monochrome[rows]
        return large if "large" in probe.descriptions else np.zeros_like(large), np.ones_like(
            grey
        ) if probe.monochrome else grey

    def _quick(self, probe: ProbeTemplates) -> Callable[[Indices | slice], Floats]:
        """Gives the unadapted scores of any rows."""

        def stored(rows: Indices | slice) -> Products:
            templates, own = self.gallery.templates, probe.descriptions
            return lambda kind, encoder: _scan(templates[encoder][kind], rows, getattr(own[encoder], kind))

        def score(rows: Indices | slice) -> Floats:
            large, grey = self._sides(probe, rows)
            if not isinstance(rows, slice) or not 0 < np.count_nonzero(grey) < len(grey) / 8:
                return scorer(stored(rows), large, grey)
            # A few monochrome rows are not worth a second scan of the whole block.
            scores = scorer(stored(rows), large, np.zeros_like(grey))
            scores[grey] = score(np.flatnonzero(grey) + rows.start)
            return scores

        scorer = Scorer(self.kind, self.methods.large_weight)
        scorer.calibrate(stored(self.sample), *self._sides(probe, self.sample))
        return score

    def _wanted_colour(self, probe: ProbeTemplates) -> Floats | None:
        if self.request.mode == "lookalike" and not probe.monochrome:
            return colour_template(probe.classes)
        return self.request.colours if self.request.mode == "shape" else None

    def _with_colour(self, scores: Floats, probe: ProbeTemplates, rows: Indices | slice) -> Floats:
        if (wanted := self._wanted_colour(probe)) is None:
            return scores
        colour = np.minimum(_scan(self.gallery.colours, rows, wanted / 2, 4), 1)
        colour[self.gallery.monochrome[rows]] = UNKNOWN_COLOUR
        return lookalike(scores, colour, self.methods.colour_weight)

    def _exact(self, probe: ProbeTemplates, rows: Indices) -> Floats:
        methods, scorer, count = self.methods, Scorer(self.kind, self.methods.large_weight), len(rows)

        @cache
        def vectors(kind: str, encoder: Encoder) -> Floats:
            own, every = getattr(probe.descriptions[encoder], kind), np.r_[rows, self.sample]
            return self.adapted.templates(
                own, every, kind, encoder, centre=methods.camera_means, whiten=methods.track_whitening
            )

        def with_probe(part: slice) -> Products:
            return lambda kind, encoder: vectors(kind, encoder)[part] @ vectors(kind, encoder)[0]

        scorer.calibrate(with_probe(slice(count + 1, None)), *self._sides(probe, self.sample))
        large, grey = self._sides(probe, rows)
        scores = scorer(with_probe(slice(1, count + 1)), large, grey)
        if count >= FEWEST_TO_RERANK and (self.methods.diffusion or self.reciprocal):
            short = np.argsort(-scores, kind="stable")[:SHORTLIST]
            members, large, grey = (
                np.r_[0, short + 1],
                np.r_[large.any(), large[short]],
                np.r_[probe.monochrome, self.gallery.monochrome[rows[short]]],
            )
            similarity = scorer(
                lambda *key: (own := vectors(*key)[members]) @ own.T, large & large[:, None], grey | grey[:, None]
            )
            np.fill_diagonal(similarity, 1)
            # Only ever a rise, so that the shortlist stays ahead of the rest.
            scores[short] += self.methods.rerank_weight * self._support(similarity)[1:] * (1 - scores[short])
        return self._with_colour(scores, probe, rows)

    def _support(self, similarity: Floats) -> Floats:
        """From 0 to 1: how far each row keeps the same company as the probe in row 0."""
        k1, neighbours = self.reciprocal, self.methods.diffusion
        opinions = [diffusion(similarity, neighbours)] if neighbours else []
        opinions += [k_reciprocal(similarity, k1, max(1, k1 // 4))] if k1 else []
        return np.asarray(np.mean(opinions, axis=0))

    def _expanded(self, probes: list[ProbeTemplates], rows: Indices) -> list[ProbeTemplates]:
        """Cluster the probes with their nearest sightings, and search with each probe's cluster."""
        near = rows[np.argsort(-multi_probe([self._quick(probe)(rows) for probe in probes]))[: 10 * len(probes)]]
        for encoder in set.intersection(*(set(probe.descriptions) for probe in probes)):
            stored = unit(self.gallery.templates[encoder][self.kind][near[self.gallery.described[encoder][near]]])
            own = [getattr(probe.descriptions[encoder], self.kind) for probe in probes]
            means = query_expansion(np.vstack([*own, stored]), self.methods.expansion_reach)
            probes = [probe.with_template(encoder, self.kind, mean) for probe, mean in zip(probes, means, strict=False)]
        return probes

    def _with_words(self, scores: list[Floats], rows: Indices | slice) -> Floats:
        """Fuse the probes' scores with each other, and with the words'."""
        if self.request.words is None:
            return multi_probe(scores)
        # What the large encoder has not described has a template of zeros, and so gets an average score.
        said = _scan(self.gallery.templates["large"]["text"], rows, self.request.words)
        return (1 - WORDS_WEIGHT) * multi_probe(scores) + WORDS_WEIGHT * said if scores else said

    def _candidates(self, allowed: Mask, context: Mask, keep: int) -> Indices:
        """The best rows that pass the filters, and each probe's neighbours whether they pass or not."""
        count, chosen, best = len(allowed), [], list[Floats]()
        for probe in self.request.probes:
            quick = _in_blocks(self._quick(probe), count)
            chosen.append(_best(quick, context, NEIGHBOURS))
            if self._wanted_colour(probe) is not None:
                quick = _in_blocks(partial(self._coloured_block, quick, probe), count)
            best = [multi_probe([*best, quick])]
        if self.request.words is not None:
            best = [_in_blocks(lambda block: self._with_words([scores[block] for scores in best], block), count)]
        return np.unique(np.concatenate([_best(best[0], allowed, keep), *chosen]))

    def _coloured_block(self, scores: Floats, probe: ProbeTemplates, block: slice) -> Floats:
        return self._with_colour(scores[block], probe, block)

    def __call__(self) -> tuple[Indices, Floats]:
        request, probes, described = self.request, self.request.probes, self.gallery.described["small"]
        allowed, context = (
            request.allowed & described,
            (self.gallery.listed if request.context is None else request.context) & described,
        )
        if not allowed.any():
            return np.zeros(0, np.intp), np.zeros(0, np.float32)
        keep = CANDIDATES + 2 * request.top + 20 * len(request.rejected) if request.top else len(allowed)
        everything = self.methods.exact or len(allowed) <= SEARCHED_EXACTLY
        rows = np.flatnonzero(context | allowed) if everything else self._candidates(allowed, context, keep)
        if self.methods.expansion_reach and probes:
            probes = self._expanded(probes, rows)
        scores = self._with_words([self._exact(probe, rows) for probe in probes], rows)
        if request.rejected:
            # A row sinks only as far as it is more like a rejected hit than like what is wanted.
            likeness = multi_probe([self._exact(rejected, rows) for rejected in request.rejected])
            scores = scores - self.methods.rejection_weight * (likeness - np.maximum(scores, 0.3)).clip(0)
        rows, scores = rows[allowed[rows]], scores[allowed[rows]]
        order = np.lexsort((self.gallery.ids[rows], -scores))[: request.top or None]
        return rows[order], scores[order]


def rank(adapted: Adapted, request: Request, methods: Methods) -> tuple[Indices, Floats]:
    """The best rows and their scores, best first. Rows that a filter removes still vouch for their neighbours."""
    return _Ranker(adapted, request, methods)()
