"""Answers a query from a case: filters, then ranking, then the user's verdicts."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from roadsight.case.hits import Hits
from roadsight.errors import RoadsightError, WrongCallError
from roadsight.networks import download
from roadsight.networks.models import FUSION, Models
from roadsight.query import Query
from roadsight.records import Floats
from roadsight.search import filters
from roadsight.search.adaptation import Adapted
from roadsight.search.ranking import rank
from roadsight.search.request import Methods, Request
from roadsight.store import judgements
from roadsight.store.clocks import unix
from roadsight.store.database import Database
from roadsight.store.sightings import Footage, Sighting
from roadsight.templates import Gallery, Indices, Mask, ProbeTemplates
from roadsight.vocabulary import COLOURS


@lru_cache(maxsize=1)
def default_methods(models: Models) -> Methods:
    return Methods(**json.loads(models.file(FUSION).read_text()))


@lru_cache(maxsize=32)
def _words(text: str, models: Models) -> Floats:
    return models.large().read(text)


def _in_place_and_time(gallery: Gallery, footage: Footage, query: Query) -> Mask:
    """A copy of a source counts with its own camera and clock. An unknown time cannot rule a sighting out."""
    names, known = set(query.cameras), {camera.name for camera in footage.cameras.values()}
    for name in {*names, *([query.region.camera] if query.region else [])} - known:
        raise WrongCallError(f"The case has no camera called '{name}'. It has: {', '.join(sorted(known))}.")
    rows, starts, first, last = _by_source(gallery, footage)
    passed = np.zeros(len(rows), bool)
    for source in (source for source in footage.sources.values() if not (source.replaced and source.copy_of)):
        name, clock = footage.cameras[source.camera_id].name, footage.clocks[source.id]
        if (not names or name in names) and (not query.region or name == query.region.camera):
            low = clock.seconds_at(unix(query.after, clock.zone)) if query.after and clock.knots else -np.inf
            high = clock.seconds_at(unix(query.before, clock.zone)) if query.before and clock.knots else np.inf
            own = slice(starts[key := source.copy_of or source.id], starts[key + 1])
            passed[rows[own][(last[own] >= low) & (first[own] <= high)]] = True
    return passed


@lru_cache(maxsize=1)
def _by_source(gallery: Gallery, footage: Footage) -> tuple[Indices, list[int], Floats, Floats]:
    """The rows in order of source, where each source's rows start, and the rows' first and last seconds."""
    rows = np.argsort(gallery.sources, kind="stable")
    starts = np.searchsorted(gallery.sources[rows], np.arange(len(footage.camera_ids) + 1)).tolist()
    return rows, starts, gallery.first[rows], gallery.last[rows]


@lru_cache(maxsize=1)
def _adapted(gallery: Gallery, footage: Footage) -> Adapted:
    return Adapted(gallery, footage.camera_ids)


@lru_cache(maxsize=1)
def _in_time_order(gallery: Gallery, footage: Footage) -> Indices:
    """Sources of unknown time come last, one after another."""
    starts = np.zeros(len(footage.camera_ids))
    for key, clock in footage.clocks.items():
        starts[key] = clock.instant(0) if clock.knots else 1e11 + key * 1e6
    return np.argsort(starts[gallery.sources] + gallery.seconds, kind="stable")


@dataclass(frozen=True, slots=True)
class Searcher:
    database: Database
    models: Models
    gallery: Gallery
    footage: Footage
    read: Callable[[list[int]], list[Sighting]]

    def _rows(self, keys: list[int]) -> Indices:
        if not keys:
            return np.zeros(0, np.intp)
        rows = np.flatnonzero(np.isin(self.gallery.ids, keys) & self.gallery.listed)
        return rows[np.argsort([keys.index(key) for key in self.gallery.ids[rows].tolist()])] if len(rows) else rows

    def _stored(self, rows: Indices) -> list[ProbeTemplates]:
        return [self.gallery.as_probe(row) for row in rows if self.gallery.described["small"][row]]

    def _allowed(self, query: Query, methods: Methods) -> Mask:
        allowed = filters.passing(self.gallery, query, methods.plausible_colour)
        if query.cameras or query.after or query.before or query.region:
            allowed &= _in_place_and_time(self.gallery, self.footage, query)
        if query.plate:
            allowed &= np.isin(self.gallery.ids, judgements.with_plate(self.database, query.plate))
        return filters.crossing(self.gallery, allowed, query.region.box) if query.region else allowed

    def _request(self, query: Query, allowed: Mask) -> Request:
        large = bool(self.gallery.described["large"].any()) and download.is_fetched(download.cache_folder())
        if query.text.strip() and not large:
            raise RoadsightError(
                "Search by words needs the large model. Index the footage again, online and without --fast."
            )
        probes = []
        for probe in query.probes:
            if not (
                own := self._stored(
                    self._rows([judgements.current_id(self.database, probe.sighting)] if probe.sighting else [])
                )
            ):
                from roadsight.case.probes import describe_probe

                own = [describe_probe(probe, self.models, large=large)]
            probes += own
        words = _words(query.text, self.models) if query.text.strip() else None
        colours = np.isin(COLOURS, list(query.colours)).astype(np.float32) if query.colours else None
        return Request(allowed, probes, query.mode, words, colours, top=query.top)

    def search(self, query: Query, methods: Methods | None = None) -> Hits:
        methods = methods or default_methods(self.models)
        gallery, allowed = self.gallery, self._allowed(query, methods)
        judged = judgements.judgements(self.database, query.name) if query.name else {}
        confirmed, rejected = (
            self._rows([key for key, j in judged.items() if j.verdict == verdict])
            for verdict in ("confirmed", "rejected")
        )
        if query.confirmed_only:
            allowed &= np.isin(np.arange(len(allowed)), confirmed)
        passed, request = int(np.count_nonzero(allowed)), self._request(query, allowed)
        missing = [0 if own.all() else int(np.count_nonzero(allowed & ~own)) for own in gallery.described.values()]
        first, last = confirmed[allowed[confirmed]], rejected[allowed[rejected]]
        allowed[first] = allowed[last] = False
        refined = replace(request, probes=request.probes + self._stored(confirmed), rejected=self._stored(rejected))
        scores = None
        if refined.probes or refined.words is not None:
            rows, scores = rank(_adapted(gallery, self.footage), refined, methods)
            scores = np.concatenate(
                [self._judged_scores(first, request, methods), scores, self._judged_scores(last, request, methods)]
            )
        else:
            order = _in_time_order(gallery, self.footage)
            rows = order[allowed[order]]
        part = slice(query.top or None)
        ids = gallery.ids[np.concatenate([first, rows, last])[part]]
        return Hits(
            query, ids, None if scores is None else scores[part], judged, passed, missing[0], missing[1], self.read
        )

    def _judged_scores(self, rows: Indices, request: Request, methods: Methods) -> Floats:
        """A judged hit is scored against the user's own probes, since against itself it would score 1."""
        scores = np.full(len(rows), np.nan, np.float32)
        if len(rows) and (request.probes or request.words is not None):
            only = np.isin(np.arange(len(request.allowed)), rows)
            found = dict(
                zip(
                    *rank(_adapted(self.gallery, self.footage), replace(request, allowed=only, top=0), methods),
                    strict=True,
                )
            )
            scores[:] = [found.get(row, np.nan) for row in rows]
        return scores
