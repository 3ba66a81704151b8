"""Puts the results of jobs into the case. Each function runs inside its job's transaction."""

import json
import os
from datetime import datetime, timedelta
from itertools import takewhile
from pathlib import Path

from roadsight.indexing.jobs import ScannedStill
from roadsight.indexing.plan import NewFile
from roadsight.records import Scanned, Survey, Track
from roadsight.scan.linking import LONGEST_PARKED_GAP, link
from roadsight.store import sources, tracks
from roadsight.store.database import Database

LONGEST_BREAK = 10.0  # seconds between two files that are still one recording
NAME_PRECISION = 2.0  # names give whole seconds, so a shorter break is no break


def _shared_tail(one: Path, other: Path) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one.parts[::-1], other.parts[::-1], strict=False))))


def _register(
    database: Database, file: NewFile, sha256: str, created: datetime | None, survey: Survey | None
) -> int | None:
    """Record a file. Returns its id if it needs scanning, and None if the case has its content already."""
    path, rate = sources.stored_path(file.path), survey.rate if survey else 0.0
    place = {"path": path, "size": file.size, "modified": file.modified}
    same = (
        "SELECT id, path, copy_of FROM sources WHERE sha256 = ? AND kind = ? AND abs(rate - ?) < 1e-3 AND NOT replaced"
    )
    twins = database.run(same, sha256, file.kind, rate).fetchall()
    old = database.value("SELECT id FROM sources WHERE path = ? AND NOT replaced", path)
    if old and old not in [twin["id"] for twin in twins]:
        _make_way(database, old)
    # The same file touched, or one that has moved here: by its name first, in case there were copies.
    lost = [twin for twin in twins if twin["id"] == old] or [twin for twin in twins if not os.path.exists(twin["path"])]
    if lost:
        twin = max(lost, key=lambda twin: _shared_tail(Path(os.fsdecode(twin["path"])), file.path))
        database.run("DELETE FROM omissions WHERE path = ?", twin["path"])
        database.update("sources", twin["id"], **place)
        return None
    start = file.start.moment or (None if file.start.ambiguous else created)
    original = (twins[0]["copy_of"] or twins[0]["id"]) if twins and survey else None
    key = database.insert(
        "sources",
        **place,
        kind=file.kind,
        sha256=sha256,
        camera_id=sources.camera_called(database, file.camera),
        start=start and start.isoformat(),
        start_origin="name"
        if file.start.moment
        else "file"
        if start
        else "ambiguous"
        if file.start.ambiguous
        else "unknown",
        duration=survey.duration if survey else 0,
        rate=rate,
        rate_origin=survey.rate_origin if survey else "",
        problem=survey.problem if survey else "",
        copy_of=original,
    )
    return None if original else key


def _make_way(database: Database, source: int) -> None:
    """The file at a source's path now has other bytes. A copy of the old bytes takes its sightings over."""
    if copy := database.value("SELECT id FROM sources WHERE copy_of = ? AND NOT replaced", source):
        places = "SELECT path, size, modified, camera_id, start, start_origin FROM sources WHERE id = ?"
        for key, place in [
            (one, database.run(places, other).fetchone()) for one, other in ((source, copy), (copy, source))
        ]:
            database.update("sources", key, **place)
        source = copy
    tracks.retire_source(database, source)


def write_survey(database: Database, file: NewFile, survey: Survey) -> None:
    if source := _register(database, file, survey.sha256, survey.created, survey):
        for stretch in survey.stretches:
            sources.add_stretch(database, source, stretch)


def write_stills(database: Database, files: list[NewFile], results: list[ScannedStill | str]) -> None:
    for file, result in zip(files, results, strict=True):
        if isinstance(result, str):
            sources.omit(database, file.path, result, failed=True)
        elif source := _register(database, file, result.sha256, result.taken, None):
            for track in result.scanned.tracks:
                tracks.add_track(database, source, track)


def write_scan(database: Database, stretch: int, scanned: Scanned) -> None:
    source, start, end = database.run("SELECT source_id, start, end FROM stretches WHERE id = ?", stretch).fetchone()
    database.update("stretches", stretch, covered=json.dumps(scanned.covered), lost=scanned.lost_seconds)
    # Tracks from after this stretch exist only if it failed in an earlier run.
    earlier = tracks.open_ends(database, source, start - LONGEST_PARKED_GAP, start)
    later = tracks.open_starts(database, source, end, end + LONGEST_PARKED_GAP)
    own = {tracks.add_track(database, source, track): track for track in scanned.tracks}
    _join(database, earlier, own, 0)
    _join(database, own, later, 0)
    if _is_scanned(database, source):
        _join_neighbouring_files(database, source)


def _join(database: Database, earlier: dict[int, Track], later: dict[int, Track], shift: float) -> None:
    earlier_keys, later_keys = list(earlier), list(later)
    for first, second in link(list(earlier.values()), list(later.values()), shift):
        tracks.join(database, earlier_keys[first], later_keys[second], shift)


def _is_scanned(database: Database, source: int) -> bool:
    return not database.value("SELECT 1 FROM stretches WHERE source_id = ? AND covered IS NULL", source)


def _join_neighbouring_files(database: Database, source: int) -> None:
    """Two files are joined when the second of them is finished, so the order of scanning does not matter."""
    own = database.run("SELECT id, start, duration, camera_id FROM sources WHERE id = ?", source).fetchone()
    if not own["start"]:
        return
    nearest = (
        "SELECT id, start, duration FROM sources WHERE camera_id = ? AND kind = 'video' AND NOT replaced AND "
        "copy_of IS NULL"
    )
    before = database.run(f"{nearest} AND start < ? ORDER BY start DESC", own["camera_id"], own["start"]).fetchone()
    after = database.run(f"{nearest} AND start > ? ORDER BY start", own["camera_id"], own["start"]).fetchone()
    for first, second in ((before, own), (own, after)):
        if not (first and second and _is_scanned(database, first["id"]) and _is_scanned(database, second["id"])):
            continue
        began, resumed = (datetime.fromisoformat(row["start"]) for row in (first, second))
        if (began.tzinfo is None) != (resumed.tzinfo is None):
            continue
        length = first["duration"]
        pause = (resumed - began - timedelta(seconds=length)).total_seconds()
        if -NAME_PRECISION <= pause <= LONGEST_BREAK:
            ends = tracks.open_ends(database, first["id"], length - LONGEST_PARKED_GAP, length)
            starts = tracks.open_starts(database, second["id"], 0, LONGEST_PARKED_GAP)
            _join(database, ends, starts, length + pause * (pause > NAME_PRECISION))
