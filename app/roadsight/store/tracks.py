"""Writes tracks and shots, and keeps each sighting's summary true as its tracks are joined."""

import json
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roadsight.records import Box, Track
from roadsight.scan.shots import best_views
from roadsight.store.database import Database
from roadsight.templates import CELLS, ENCODERS


@dataclass(frozen=True, slots=True)
class _StoredShot:
    id: int
    box: Box
    merit: float


def pack_detections(detections: NDArray[np.float64]) -> bytes:
    """Times keep full precision, since a frame is found again by its time."""
    return zlib.compress(detections[:, 0].astype("<f8").tobytes() + detections[:, 1:].T.astype("<f4").tobytes())


def unpack_detections(blob: bytes) -> NDArray[np.float64]:
    data = zlib.decompress(blob)
    count = len(data) // 36
    return np.vstack([np.frombuffer(data, "<f8", count), np.frombuffer(data, "<f4", offset=8 * count).reshape(7, -1)]).T


def _cells(detections: NDArray[np.float64]) -> bytes:
    centres = detections[:, 1:3] + detections[:, 3:5] / 2
    steps = np.linspace(0, len(centres) - 1, CELLS * len(centres))
    x, y = (
        (np.interp(steps, np.arange(len(centres)), axis) * CELLS).astype(int).clip(0, CELLS - 1) for axis in centres.T
    )
    grid = np.zeros((CELLS, CELLS), bool)
    grid[y, x] = True
    return np.packbits(grid).tobytes()


def _direction(first: NDArray[np.float64], last: NDArray[np.float64]) -> int:
    """An index into DIRECTIONS from the first and last detections, or -1 for a vehicle that stayed put."""
    travel = last[1:3] + last[3:5] / 2 - first[1:3] - first[3:5] / 2
    if (np.abs(travel) < 0.4 * np.maximum(first[3:5], last[3:5])).all():
        return -1
    across, down = travel * last[6:8]
    return round(float(np.arctan2(down, across)) / (np.pi / 2)) % 4


def add_track(database: Database, source: int, track: Track) -> int:
    """Store a track as a sighting of its own, and return the track's id."""
    sighting = database.insert(
        "sightings", revision=0, listed=track.convincing, source_id=source, cells=_cells(track.detections)
    )
    first, last = track.span
    looks, detections = track.looks.astype("<f2").tobytes(), pack_detections(track.detections)
    key = database.insert(
        "tracks", sighting_id=sighting, source_id=source, first=first, last=last, looks=looks, detections=detections
    )
    for shot in track.shots:
        place = {"sighting_id": sighting, "source_id": source, "seconds": shot.seconds, "box": json.dumps(shot.box)}
        database.insert("shots", **place, merit=shot.merit, monochrome=shot.monochrome, jpeg=shot.jpeg)
    _summarise(database, sighting, shots_changed=True)
    return key


def open_ends(database: Database, source: int, after: float, until: float) -> dict[int, Track]:
    """The tracks that end in a span and that nothing follows."""
    return _tracks(database, "NOT followed AND source_id = ? AND last BETWEEN ? AND ?", source, after, until)


def open_starts(database: Database, source: int, after: float, until: float) -> dict[int, Track]:
    return _tracks(
        database, "NOT follows AND source_id = ? AND last >= ? AND first BETWEEN ?2 AND ?", source, after, until
    )


def _tracks(database: Database, condition: str, *values: float) -> dict[int, Track]:
    rows = database.run(f"SELECT id, detections, looks FROM tracks WHERE {condition} ORDER BY id", *values)
    return {
        key: Track(
            unpack_detections(detections), np.frombuffer(looks, "<f2").astype(np.float32).reshape(2, -1), False, []
        )
        for key, detections, looks in rows
    }


def join(database: Database, earlier: int, later: int, shift: float) -> None:
    """Make two tracks' sightings one. `shift` puts the later track's times on the earlier's source."""
    (kept, kept_shift), (gone, gone_shift) = (
        database.run("SELECT sighting_id, shift FROM tracks WHERE id = ?", key).fetchone() for key in (earlier, later)
    )
    database.update("tracks", earlier, followed=True)
    database.update("tracks", later, follows=True)
    if kept == gone:
        return
    moved = kept_shift + shift - gone_shift
    database.run("UPDATE tracks SET sighting_id = ?, shift = shift + ? WHERE sighting_id = ?", kept, moved, gone)
    before = {key for (key,) in database.run("SELECT id FROM shots WHERE sighting_id = ?", kept)}
    for table in ("shots", "probes", "verdicts"):
        database.run(f"UPDATE OR IGNORE {table} SET sighting_id = ? WHERE sighting_id = ?", kept, gone)
    rows = database.run("SELECT id, box, merit FROM shots WHERE sighting_id = ?", kept)
    after = [
        shot.id for shot in best_views(_StoredShot(key, tuple(json.loads(box)), merit) for key, box, merit in rows)
    ]
    database.run(
        "DELETE FROM shots WHERE sighting_id = ? AND id NOT IN (SELECT value FROM json_each(?))",
        kept,
        json.dumps(after),
    )
    one, other = (
        database.run("SELECT listed, plate, cells FROM sightings WHERE id = ?", key).fetchone() for key in (kept, gone)
    )
    cells = bytes(a | b for a, b in zip(one["cells"], other["cells"], strict=True))
    database.update(
        "sightings", kept, listed=one["listed"] or other["listed"], plate=one["plate"] or other["plate"], cells=cells
    )
    database.update("sightings", gone, listed=False, joined_to=kept, revision=database.next_revision())
    _forget_descriptions(database, gone)
    _summarise(database, kept, shots_changed=before != set(after) or not one["listed"])


def _forget_descriptions(database: Database, sighting: int) -> None:
    database.run("DELETE FROM descriptions WHERE sighting_id = ?", sighting)
    database.run("DELETE FROM undescribed WHERE encoder IN (?, ?) AND sighting_id = ?", *ENCODERS, sighting)


def _summarise(database: Database, sighting: int, *, shots_changed: bool) -> None:
    best = database.run(
        "SELECT id, source_id, seconds, monochrome FROM shots WHERE sighting_id = ? ORDER BY merit DESC", sighting
    ).fetchone()
    origin = database.value(
        "SELECT shift FROM tracks WHERE sighting_id = ? AND source_id = ?", sighting, best["source_id"]
    )
    ends = "SELECT shift, detections FROM tracks WHERE sighting_id = ? ORDER BY shift {0}, first {0} LIMIT 1"
    (head_shift, head), (tail_shift, tail) = (
        database.run(ends.format(order), sighting).fetchone() for order in ("ASC", "DESC")
    )
    first, last = unpack_detections(head)[0], unpack_detections(tail)[-1]
    database.update(
        "sightings",
        sighting,
        revision=database.next_revision(),
        source_id=best["source_id"],
        best_shot=best["id"],
        seconds=best["seconds"],
        monochrome=best["monochrome"],
        first=first[0] + head_shift - origin,
        last=last[0] + tail_shift - origin,
        direction=_direction(first, last),
    )
    if shots_changed:
        _forget_descriptions(database, sighting)
        for encoder in ENCODERS:
            database.run(
                "INSERT INTO undescribed SELECT ?, id FROM sightings WHERE id = ? AND listed", encoder, sighting
            )


def retire_source(database: Database, source: int) -> None:
    """Hide the sightings of a file that was replaced, but for those that the user has judged or marked."""
    database.update("sources", source, replaced=True)
    database.run(
        """UPDATE sightings SET listed = 0, revision = ? WHERE source_id = ? AND plate = ''
        AND id NOT IN (SELECT sighting_id FROM verdicts UNION SELECT sighting_id FROM probes WHERE sighting_id)""",
        database.next_revision(),
        source,
    )
