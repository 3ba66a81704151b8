"""Ranks a gallery: a quick pass over every row, then exact scores and re-ranking for the best."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np
import simsimd

from roadsight.records import Floats
from roadsight.search.adaptation import camera_means, track_whitening
from roadsight.search.neighbours import k_reciprocal, mutual_smoothing, query_expansion
from roadsight.search.scoring import FEWEST_TO_CALIBRATE, Scorer, lookalike, multi_probe
from roadsight.templates import BYTES_A_UNIT, Encoder, Gallery, Indices, Mask, ProbeTemplates, Rows, as_bytes, colour_template, unit
from roadsight.vocabulary import Mode

CANDIDATES = 1_000  # rows kept by the quick pass, besides twice the number asked for
SAMPLE = 700  # rows that means and scales are measured on
SHORTLIST = 100
FEWEST_TO_RERANK = 40  # in a smaller case everything is everything's neighbour
LIKELY_MATCH = 0.4  # a row that scores more is left out of its camera's mean
UNKNOWN_COLOUR = 0.75  # the colour score of a monochrome pair: it may well match
Vectors = Callable[[str, Encoder], Floats]


@dataclass(frozen=True, slots=True)
class Methods:
    """The steps of ranking. The defaults are the best in docs/accuracy.md."""

    large_weight: float = 0.7
    colour_weight: float = 0.3
    camera_means: bool = True
    track_whitening: bool = True
    expansion_reach: float = 0.0  # of DBSCAN; 0 turns query expansion off
    smoothing: int = 8  # neighbours; 0 turns it off
    reciprocal: int = 16  # k1; 0 turns it off
    rerank_weight: float = 0.5
    exact: bool = False  # skip the quick pass, however large the gallery


@dataclass(frozen=True, slots=True)
class Request:
    allowed: Mask  # the rows that pass the filters
    probes: list[ProbeTemplates] = field(default_factory=list)
    mode: Mode = "identity"
    words: Floats | None = None
    rejected: list[ProbeTemplates] = field(default_factory=list)
    top: int = 0


def _scan(matrix: Rows, rows: Indices | None, template: Floats) -> Floats:
    """Dot products in whole numbers, straight from the stored bytes."""
    query, parts = as_bytes(template)[None], matrix.parts if rows is None else [matrix[rows]]
    products = [np.asarray(simsimd.cdist(part, query, "dot", out_dtype="float32")).ravel() for part in parts if len(part)]
    return products[0] if len(products) == 1 else np.concatenate(products)


def _spread_over(rows: Indices, count: int) -> Indices:
    return rows if len(rows) <= count else rows[np.linspace(0, len(rows) - 1, count).astype(np.intp)]


@lru_cache(maxsize=1)
def _sample(gallery: Gallery) -> Indices:
    """Rows from all over the case, with enough fully described ones to calibrate the rest against."""
    groups = (gallery.listed & gallery.described[encoder] for encoder in ("small", "large"))
    return np.union1d(*(_spread_over(np.flatnonzero(group), count) for group, count in zip(groups, (SAMPLE, 100), strict=True)))


@lru_cache(maxsize=2)
def _whitening(gallery: Gallery, encoder: Encoder) -> Floats | None:
    drifts = gallery.templates[encoder]["drift"][_sample(gallery)].astype(np.float32)
    return track_whitening(drifts[drifts.any(axis=1)]) if drifts.any() else None


def _at_least(scores: Floats, count: int) -> Indices:
    """About the `count` best rows, and never fewer. A cut judged on a sample saves sorting them all."""
    step = max(1, len(scores) // 20_000)
    cut = np.sort(scores[::step])[-min(len(scores[::step]), 2 * count // step + 8)]
    rows = np.flatnonzero(scores >= cut)
    rows = rows if len(rows) >= count else np.arange(len(scores))
    return rows[np.argpartition(scores[rows], -count)[-count:]]


class _Ranker:
    def __init__(self, gallery: Gallery, cameras: Indices, request: Request, methods: Methods) -> None:
        self.gallery, self.cameras, self.request, self.methods = gallery, cameras, request, methods
        self.kind, self.sample = "identity" if request.mode == "identity" else "shape", _sample(gallery)
        self.large = gallery.described["large"]
        if self.large[self.sample].sum() < min(FEWEST_TO_CALIBRATE, len(self.sample)):
            self.large = np.zeros_like(self.large)  # too few to put the others on their scale

    def _sides(self, probe: ProbeTemplates, rows: Indices | slice) -> tuple[Mask, Mask]:
        large, grey = self.large[rows], self.gallery.monochrome[rows]
        return large if "large" in probe.descriptions else np.zeros_like(large), np.ones_like(grey) if probe.monochrome else grey

    def _stored_products(self, probe: ProbeTemplates, rows: Indices | None) -> Vectors:
        return lambda kind, encoder: _scan(self.gallery.templates[encoder][kind], rows, getattr(probe.descriptions[encoder], kind))

    def _quick(self, probe: ProbeTemplates, rows: Indices | None) -> Floats:
        """Unadapted scores of `rows`, or of the whole gallery."""
        scorer = Scorer(self.kind, self.methods.large_weight)
        scorer.calibrate(self._stored_products(probe, self.sample), *self._sides(probe, self.sample))
        scores = scorer(self._stored_products(probe, rows), *self._sides(probe, slice(None) if rows is None else rows))
        scores *= np.float32(BYTES_A_UNIT**-2)
        return scores

    def _with_colour(self, scores: Floats, probe: ProbeTemplates, rows: Indices | None) -> Floats:
        if self.request.mode != "lookalike" or probe.monochrome:
            return scores
        colour = _scan(self.gallery.colours, rows, colour_template(probe.classes) / 2) * np.float32(4 * BYTES_A_UNIT**-2)
        colour[self.gallery.monochrome[slice(None) if rows is None else rows]] = UNKNOWN_COLOUR
        return lookalike(scores, colour, self.methods.colour_weight)

    def _adapted(self, probe: ProbeTemplates, rows: Indices) -> Vectors:
        """Templates of the probe, then `rows`, then the sample."""
        every = np.r_[rows, self.sample]
        cameras = self.cameras[self.gallery.sources[every]]
        unlike = self._quick(probe, self.sample) < LIKELY_MATCH

        @cache
        def vectors(kind: str, encoder: Encoder) -> Floats:
            own = np.empty((len(every) + 1, self.gallery.templates[encoder][kind].parts[0].shape[1]), np.float32)
            own[0] = getattr(probe.descriptions[encoder], kind)
            np.multiply(self.gallery.templates[encoder][kind][every], np.float32(1 / BYTES_A_UNIT), out=own[1:])
            if self.methods.camera_means:
                usable = unlike & self.gallery.described[encoder][self.sample]
                others = own[1 + len(rows) :][usable]
                own[1:] -= camera_means(others, cameras[len(rows) :][usable], cameras)
                own[:1] -= camera_means(others, np.zeros(len(others), np.intp), np.zeros(1, np.intp))
            if self.methods.track_whitening and kind == "identity" and (matrix := _whitening(self.gallery, encoder)) is not None:
                own = own @ matrix
            return unit(own)

        return vectors

    def _exact(self, probe: ProbeTemplates, rows: Indices) -> Floats:
        vectors, scorer, count = self._adapted(probe, rows), Scorer(self.kind, self.methods.large_weight), len(rows)

        def with_probe(part: slice) -> Vectors:
            return lambda kind, encoder: vectors(kind, encoder)[part] @ vectors(kind, encoder)[0]

        scorer.calibrate(with_probe(slice(count + 1, None)), *self._sides(probe, self.sample))
        large, grey = self._sides(probe, rows)
        scores = scorer(with_probe(slice(1, count + 1)), large, grey)
        if count >= FEWEST_TO_RERANK and (self.methods.smoothing or self.methods.reciprocal):
            short = np.argsort(-scores, kind="stable")[:SHORTLIST]
            members, large, grey = np.r_[0, short + 1], np.r_[large.any(), large[short]], np.r_[probe.monochrome, self.gallery.monochrome[rows[short]]]
            similarity = scorer(lambda *key: (own := vectors(*key)[members]) @ own.T, large & large[:, None], grey | grey[:, None])
            np.fill_diagonal(similarity, 1)
            # Only ever a rise, so that the shortlist stays ahead of the rest.
            scores[short] += self.methods.rerank_weight * self._support(similarity)[1:] * (1 - scores[short])
        return self._with_colour(scores, probe, rows)

    def _support(self, similarity: Floats) -> Floats:
        """From 0 to 1: how far each row keeps the same company as the probe in row 0."""
        if self.methods.smoothing:
            similarity = mutual_smoothing(similarity, self.methods.smoothing)
        if not self.methods.reciprocal:
            return np.asarray(similarity[0].clip(0))
        jaccard = k_reciprocal(similarity, self.methods.reciprocal, max(1, self.methods.reciprocal // 4))
        return np.asarray((jaccard + similarity[0].clip(0)) / 2)

    def _expanded(self, probes: list[ProbeTemplates], rows: Indices) -> list[ProbeTemplates]:
        """Cluster the probes with their nearest sightings, and search with each probe's cluster."""
        near = rows[np.argsort(-multi_probe([self._quick(probe, rows) for probe in probes]))[: 10 * len(probes)]]
        for encoder in set.intersection(*(set(probe.descriptions) for probe in probes)):
            stored = unit(self.gallery.templates[encoder][self.kind][near[self.gallery.described[encoder][near]]])
            own = [getattr(probe.descriptions[encoder], self.kind) for probe in probes]
            means = query_expansion(np.vstack([*own, stored]), self.methods.expansion_reach)
            probes = [probe.with_template(encoder, self.kind, mean) for probe, mean in zip(probes, means, strict=False)]
        return probes

    def _combined(self, score: Callable[..., Floats], probes: list[ProbeTemplates], rows: Indices | None) -> Floats:
        request, described = self.request, self.gallery.described["large"]
        parts = [multi_probe([score(probe, rows) for probe in probes])] if probes else []
        if request.words is not None:
            parts.append(_scan(self.gallery.templates["large"]["text"], rows, request.words) * np.float32(BYTES_A_UNIT**-2))
            # Words cannot be compared with what the large encoder has not seen: such a row gets an average score.
            parts[-1][~described[slice(None) if rows is None else rows]] = 0
        scores = parts[0] if len(parts) == 1 else 0.55 * parts[0] + 0.45 * parts[1]
        if request.rejected and rows is not None:
            # A row sinks only as far as it is more like a rejected hit than like what is wanted.
            likeness = multi_probe([self._quick(rejected, rows) for rejected in request.rejected])
            scores = scores - 0.5 * (likeness - np.maximum(scores, 0.3)).clip(0)
        return scores

    def __call__(self) -> tuple[Indices, Floats]:
        request, probes = self.request, self.request.probes
        allowed = request.allowed & self.gallery.described["small"]
        count, keep = np.count_nonzero(allowed), CANDIDATES + 2 * request.top + 20 * len(request.rejected)
        if not count:
            return np.zeros(0, np.intp), np.zeros(0, np.float32)
        if request.top and count > 2 * keep and not self.methods.exact:
            # Gathering rows costs more than scanning them, unless the filters leave few.
            subset = np.flatnonzero(allowed) if count < len(allowed) / 8 else None
            quick = self._combined(lambda probe, rows: self._with_colour(self._quick(probe, rows), probe, rows), probes, subset)
            if subset is None and count < len(allowed):
                quick -= ~allowed * np.float32(10)
            rows = np.sort(_at_least(quick, keep))
            rows = rows if subset is None else subset[rows]
        else:
            rows = np.flatnonzero(allowed)
        if self.methods.expansion_reach and probes:
            probes = self._expanded(probes, rows)
        scores = self._combined(self._exact, probes, rows)
        order = np.lexsort((self.gallery.ids[rows], -scores))[: request.top or None]
        return rows[order], scores[order]


def rank(gallery: Gallery, cameras: Indices, request: Request, methods: Methods) -> tuple[Indices, Floats]:
    """The best rows and their scores, best first. `cameras` gives each source's camera."""
    return _Ranker(gallery, cameras, request, methods)()
