"""Runs a set's own protocol over described crops, with the ranking that a case uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadsight.evaluation.layouts import Benchmark
from roadsight.evaluation.measures import Outcome
from roadsight.records import Floats
from roadsight.search.adaptation import Adapted
from roadsight.search.neighbours import query_expansion
from roadsight.search.ranking import rank
from roadsight.search.request import Methods, Request
from roadsight.search.tracks import TrackMethod, rerank_by_track, temporal_pooling
from roadsight.templates import Indices, Mask, ProbeTemplates, gallery_of
from roadsight.vocabulary import Mode

DRAWS = 10


@dataclass(frozen=True, slots=True)
class Variant:
    methods: Methods
    mode: Mode = "identity"
    views: int = 1  # probes of one vehicle searched together
    expansion_reach: float = 0.0  # of DBSCAN over all the queries
    pool_tracks: bool = False
    by_track: TrackMethod | None = None


@dataclass(frozen=True, slots=True)
class Ranking:
    probe: int
    crops: Indices  # best first, with the protocol's junk left out
    scores: Floats
    right: Mask


class Trial:
    def __init__(self, benchmark: Benchmark, described: list[ProbeTemplates]) -> None:
        self.benchmark, self.described = benchmark, described
        crops = benchmark.test
        # A set of makes has no vehicles: there a right answer is the same model, and for a lookalike its colour too.
        self.by_model = not any(crop.vehicle for crop in crops)
        self.cameras, self.colours, self.answers, self.tracks = (
            np.unique(values, return_inverse=True)[1]
            for values in (
                [crop.camera for crop in crops],
                [crop.colour for crop in crops],
                [crop.vehicle or crop.model or f"\0{row}" for row, crop in enumerate(crops)],
                [crop.track or f"\0{row}" for row, crop in enumerate(crops)],
            )
        )

    @cached_property
    def splits(self) -> list[tuple[Indices, Indices]]:
        """The probes and the gallery, once or for each random draw."""
        roles, every = np.array([crop.role for crop in self.benchmark.test]), np.arange(len(self.answers))
        if not self.benchmark.draws_gallery:
            return [(every[roles != "gallery"], every[roles != "probe"])]
        orders = (np.random.default_rng(seed).permutation(every) for seed in range(DRAWS))
        galleries = [np.sort(order[np.unique(self.answers[order], return_index=True)[1]]) for order in orders]
        return [(np.setdiff1d(every, gallery), gallery) for gallery in galleries]

    def _changed(self, rows: Indices, variant: Variant, *, probes: bool) -> list[ProbeTemplates]:
        own, kind = [self.described[row] for row in rows], "identity" if variant.mode == "identity" else "shape"
        if own and (variant.expansion_reach if probes else variant.pool_tracks):
            for encoder in own[0].descriptions:
                templates = np.array([getattr(one.descriptions[encoder], kind) for one in own])
                changed = (
                    query_expansion(templates, variant.expansion_reach)
                    if probes
                    else temporal_pooling(templates, self.tracks[rows])
                )
                own = [one.with_template(encoder, kind, template) for one, template in zip(own, changed, strict=True)]
        return own

    def _companions(self, probe: int, probes: Indices, variant: Variant) -> list[int]:
        """The probe, and others of its vehicle, each from another camera if there is one."""
        chosen = [probe]
        if self.by_model and variant.mode == "lookalike":
            probes = probes[self.colours[probes] == self.colours[probe]]
        others = np.random.default_rng(probe).permutation(
            probes[(self.answers[probes] == self.answers[probe]) & (probes != probe)]
        )
        for _ in range(min(variant.views - 1, len(others))):
            chosen.append(
                min(
                    set(others) - set(chosen),
                    key=lambda row: (self.cameras[row] in self.cameras[chosen], list(others).index(row)),
                )
            )
        return chosen

    def rankings(self, variant: Variant) -> Iterator[Ranking]:
        for probes, rows in self.splits:
            gallery = Adapted(gallery_of(self._changed(rows, variant, probes=False)), self.cameras[rows])
            queries = dict(zip(probes.tolist(), self._changed(probes, variant, probes=True), strict=True))
            for probe in queries:
                together = self._companions(probe, probes, variant)
                right = self.answers[rows] == self.answers[probe]
                if self.by_model and variant.mode == "lookalike":
                    right &= self.colours[rows] == self.colours[probe]
                seen = np.isin(self.cameras[rows], self.cameras[together]) & bool(self.benchmark.test[probe].camera)
                junk = np.isin(rows, together) | (right & seen & self.benchmark.same_camera_is_junk)
                if (right & ~junk).any():
                    # The probe's own picture is never in the gallery, or it would vouch for its neighbours.
                    request = Request(
                        ~junk, [queries[row] for row in together], variant.mode, context=~np.isin(rows, together)
                    )
                    order, scores = rank(gallery, request, variant.methods)
                    kept = np.arange(len(order))
                    if variant.by_track:
                        kept = rerank_by_track(kept, self.tracks[rows[order]], variant.by_track)
                    yield Ranking(probe, rows[order[kept]], scores[kept], right[order[kept]])

    def outcomes(self, variant: Variant) -> list[Outcome]:
        return [Outcome.of(ranking.right) for ranking in self.rankings(variant)]
