"""Reads sightings as the user sees them."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from roadsight.records import Box, Shot
from roadsight.store import sources
from roadsight.store.clocks import Clock, clocks
from roadsight.store.database import Database
from roadsight.store.sources import Source
from roadsight.store.tracks import unpack_detections
from roadsight.templates import COLOUR, TYPE, VIEW
from roadsight.vocabulary import COLOURS, DIRECTIONS, TYPES, UNKNOWN, VIEWS, Verdict


class Footage:
    """A case's cameras, sources and clocks at one moment."""

    def __init__(self, database: Database) -> None:
        with database.transaction(writing=False):
            self.cameras, self.sources = sources.cameras(database), sources.sources(database)
            self.clocks = clocks(database, self.cameras, self.sources)

    @cached_property
    def copies(self) -> dict[int, list[Source]]:
        """The identical copies of each scanned source."""
        copies = defaultdict(list)
        for source in self.sources.values():
            if source.copy_of and not source.replaced:
                copies[source.copy_of].append(source)
        return dict(copies)

    @cached_property
    def camera_ids(self) -> NDArray[np.intp]:
        """Indexed by source."""
        ids = np.zeros(max(self.sources, default=0) + 1, np.intp)
        ids[list(self.sources)] = [source.camera_id for source in self.sources.values()]
        return ids


@dataclass(frozen=True, slots=True)
class Sighting:
    id: int
    source: Source
    camera: str
    clock: Clock
    seconds: float  # of the best shot
    box: Box
    first: float
    last: float
    direction: str  # empty for a vehicle that stayed put
    plate: str
    monochrome: bool
    classes: bytes | None
    copies: list[tuple[str, str]]  # the path and camera of each identical copy of the source

    def _likeliest(self, names: tuple[str, ...], part: slice) -> str:
        return names[(own := self.classes[part]).index(max(own))] if self.classes else UNKNOWN

    @property
    def colour(self) -> str:
        return UNKNOWN if self.monochrome else self._likeliest(COLOURS, COLOUR)

    @property
    def colours(self) -> dict[str, float]:
        """Each colour's probability, where it is at least 1%."""
        own = self.classes[COLOUR] if self.classes and not self.monochrome else bytes(len(COLOURS))
        return {name: round(byte / 255, 2) for name, byte in zip(COLOURS, own, strict=True) if byte > 2}

    @property
    def type(self) -> str:
        return self._likeliest(TYPES, TYPE)

    @property
    def view(self) -> str:
        return self._likeliest(VIEWS, VIEW)

    @property
    def time(self) -> datetime | None:
        """The corrected time of the best shot, if it is known."""
        return self.clock.corrected(self.seconds)

    @property
    def rate_assumed(self) -> bool:
        return self.source.rate_origin == "assumed"


@dataclass(frozen=True, slots=True)
class Hit:
    rank: int
    score: float | None  # a likeness, never a probability; None when there was nothing to compare with
    sighting: Sighting
    verdict: Verdict | None = None
    note: str = ""


@dataclass(frozen=True, slots=True)
class Detection:
    source_id: int
    seconds: float
    box: Box


def read(database: Database, footage: Footage, keys: Iterable[int]) -> list[Sighting]:
    """In the order asked for. An id that was joined to another sighting gives that one."""
    rows = database.run(
        """SELECT s.id, joined_to, s.source_id, s.seconds, box, first, last, direction, plate, s.monochrome, classes
        FROM json_each(?) AS asked CROSS JOIN sightings AS s ON s.id = asked.value
        LEFT JOIN shots ON shots.id = best_shot""",
        json.dumps(list(keys)),
    )
    found = []
    for key, joined_to, origin, seconds, box, first, last, direction, plate, monochrome, classes in rows.fetchall():
        if joined_to:
            found += read(database, footage, [joined_to])
            continue
        source = footage.sources[origin]
        copies = [(copy.path, footage.cameras[copy.camera_id].name) for copy in footage.copies.get(origin, ())]
        place = source, footage.cameras[source.camera_id].name, footage.clocks[origin], seconds, tuple(json.loads(box))
        heading = DIRECTIONS[direction] if direction >= 0 else ""
        found.append(Sighting(key, *place, first, last, heading, plate, bool(monochrome), classes, copies))
    return found


def shots_of(database: Database, sighting: int) -> dict[int, Shot]:
    """By id, best first."""
    rows = database.run(
        "SELECT id, seconds, box, merit, monochrome, jpeg FROM shots WHERE sighting_id = ? ORDER BY merit DESC",
        sighting,
    )
    return {
        key: Shot(seconds, tuple(json.loads(box)), merit, bool(grey), jpeg)
        for key, seconds, box, merit, grey, jpeg in rows
    }


def detections_of(database: Database, sighting: int) -> list[Detection]:
    """In order of time, each in the seconds of its own source."""
    found: dict[tuple[int, float], Detection] = {}  # neighbouring tracks share a frame
    for source, blob in database.run(
        "SELECT source_id, detections FROM tracks WHERE sighting_id = ? ORDER BY shift, first", sighting
    ):
        rows = unpack_detections(blob)
        boxes = (rows[:, 1:5] * rows[:, [6, 7, 6, 7]]).round(1).tolist()
        found |= {
            (source, s): Detection(source, s, tuple(box)) for s, box in zip(rows[:, 0].tolist(), boxes, strict=True)
        }
    return list(found.values())
