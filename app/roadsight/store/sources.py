"""Cameras, sources, their stretches, and the files that were left out."""

import json
import os
import zlib
from dataclasses import astuple, dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np
import tzlocal

from roadsight.errors import WrongCallError
from roadsight.records import Keyframe, Span, Stretch
from roadsight.store.database import Database

StartOrigin = Literal["name", "file", "user", "ambiguous", "unknown"]
SHORTEST_DAMAGE = 0.5  # seconds; most recordings lose a frame or two at an end


@dataclass(frozen=True, slots=True)
class Camera:
    id: int
    name: str
    zone: str
    correction: float  # seconds added to its recorded times


@dataclass(frozen=True, slots=True)
class Source:
    id: int
    path: str
    kind: str
    size: int
    modified: int
    sha256: str
    camera_id: int
    start: datetime | None
    start_origin: StartOrigin
    duration: float
    rate: float
    rate_origin: str
    problem: str
    copy_of: int | None
    replaced: bool


@dataclass(frozen=True, slots=True)
class Omission:
    path: str
    reason: str
    failed: bool  # it is footage that could not be read, and not just another kind of file


def stored_path(path: Path | str) -> str | bytes:
    """Names from old recorders' disks need not be UTF-8; those are kept as bytes."""
    return str(path) if str(path).encode(errors="ignore").decode() == str(path) else os.fsencode(path)


def cameras(database: Database) -> dict[int, Camera]:
    rows = database.run(
        "SELECT id, name, zone, correction FROM cameras WHERE id IN (SELECT camera_id FROM sources) ORDER BY name"
    )
    return {row[0]: Camera(*row) for row in rows}


def camera_called(database: Database, name: str) -> int:
    """The camera with this name, now or in the paths. A new one starts in this computer's time zone."""
    name = name.encode(errors="replace").decode()
    known = database.value("SELECT id FROM cameras WHERE ?1 IN (name, found_as) ORDER BY name = ?1 DESC", name)
    return int(
        known or database.insert("cameras", name=name, found_as=name, zone=tzlocal.get_localzone_name() or "UTC")
    )


def sources(database: Database) -> dict[int, Source]:
    return {
        row[0]: Source(row[0], os.fsdecode(row[1]), *row[2:7], row[7] and datetime.fromisoformat(row[7]), *row[8:])  # type: ignore[call-arg]
        for row in database.run("SELECT * FROM sources")
    }


def omissions(database: Database) -> list[Omission]:
    rows = database.run("SELECT * FROM omissions ORDER BY failed DESC, path")
    return [Omission(os.fsdecode(path), reason, bool(failed)) for path, reason, failed in rows]


def damaged(database: Database) -> list[Omission]:
    rows = database.run(
        """SELECT path, problem,
        (SELECT sum(lost) FROM stretches WHERE source_id = coalesce(copy_of, sources.id)) AS lost
        FROM sources WHERE NOT replaced AND kind = 'video' AND (problem != '' OR lost > ?)""",
        SHORTEST_DAMAGE,
    )
    return [
        Omission(
            os.fsdecode(path), f"{problem or f'about {lost:.1f} s of it are damaged.'} The rest was indexed.", True
        )
        for path, problem, lost in rows
    ]


def omit(database: Database, path: Path | str, reason: str, *, failed: bool) -> None:
    database.run("INSERT OR REPLACE INTO omissions VALUES (?, ?, ?)", stored_path(path), reason, failed)


def add_stretch(database: Database, source: int, stretch: Stretch) -> None:
    times, entry = zlib.compress(stretch.times.astype("<f8").tobytes()), json.dumps(astuple(stretch.entry))
    database.insert(
        "stretches",
        source_id=source,
        start=stretch.start,
        end=stretch.end,
        entry=entry,
        counted=stretch.counted,
        times=times,
    )


def stretch(database: Database, key: int) -> Stretch:
    start, end, entry, times, counted = database.run(
        "SELECT start, end, entry, times, counted FROM stretches WHERE id = ?", key
    ).fetchone()
    return Stretch(
        start, end, Keyframe(*json.loads(entry)), np.frombuffer(zlib.decompress(times), "<f8"), bool(counted)
    )


def partly_scanned(database: Database) -> list[Path]:
    rows = database.run(
        "SELECT path FROM sources WHERE NOT replaced AND id IN (SELECT source_id FROM stretches WHERE covered IS NULL)"
    )
    return [Path(os.fsdecode(path)) for (path,) in rows]


def unscanned(database: Database, path: Path) -> list[tuple[int, int, float]]:
    """The id, source and rough size in bytes of each stretch of a file that is still to be scanned."""
    return database.run(
        """SELECT stretches.id, source_id, size * (end - stretches.start) / duration FROM sources JOIN stretches
        ON source_id = sources.id WHERE path = ? AND NOT replaced AND covered IS NULL ORDER BY stretches.start""",
        stored_path(path),
    ).fetchall()


def stretch_at(database: Database, source: Source, seconds: float) -> Stretch:
    statement = "SELECT id FROM stretches WHERE source_id = ? AND start <= ? ORDER BY start DESC"
    if not (key := database.value(statement, source.copy_of or source.id, max(0, seconds) + 1e-6)):
        raise WrongCallError(f"{source.path} is not a video.")
    return stretch(database, key)


def coverage(database: Database) -> dict[int, list[Span]]:
    """The spans of each scanned video in which frames were seen."""
    spans: dict[int, list[Span]] = {}
    for source, covered in database.run(
        "SELECT source_id, covered FROM stretches WHERE covered IS NOT NULL ORDER BY 1, start"
    ):
        own = spans.setdefault(source, [])
        for start, end in json.loads(covered):
            own.append((own.pop()[0] if own and start - own[-1][1] < 0.5 else start, end))
    return spans
