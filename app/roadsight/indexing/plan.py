"""Works out which of the files that the user named are new to the case."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from roadsight.footage.discovery import Found, discover
from roadsight.footage.names import DateOrder, Start, camera_of, proven_order, start_of
from roadsight.store import sources
from roadsight.store.database import Database


@dataclass(frozen=True, slots=True)
class NewFile:
    path: Path
    kind: str  # video, still or crop
    size: int
    modified: int
    camera: str
    start: Start


def is_within(path: str, folders: list[Path]) -> bool:
    return any(path == str(folder) or path.startswith(os.path.join(folder, "")) for folder in folders)


def plan(
    database: Database, paths: list[Path], *, crops: bool, dates: DateOrder | None, rate: float | None
) -> list[NewFile]:
    """The files to read, smallest first so that results show soon. What is left out is recorded."""
    found, known = list(discover(paths)), {s.path: s for s in sources.sources(database).values() if not s.replaced}
    by_camera: dict[str, dict[Path, Found]] = defaultdict(dict)
    with database.transaction():
        for omission in sources.omissions(database):
            if is_within(omission.path, paths):
                database.run("DELETE FROM omissions WHERE path = ?", sources.stored_path(omission.path))
        for path in filter(os.path.exists, paths):
            database.run("INSERT OR REPLACE INTO roots VALUES (?, ?)", sources.stored_path(path), crops)
        for file in found:
            if file.reason:
                sources.omit(database, file.path, file.reason, failed=file.kind == "unreadable")
            else:
                by_camera[camera_of(file.path, file.root, still=file.kind == "still")][file.path] = file
    new = {}
    for camera, files in by_camera.items():
        order = proven_order(files) or dates
        for path, file in files.items():
            try:
                status, old = path.stat(), known.get(str(path))
            except OSError as error:
                sources.omit(database, path, f"it cannot be opened: {error.strerror}", failed=True)
                continue
            kind, start = "crop" if crops and file.kind == "still" else file.kind, start_of(path, order)
            if old and old.start_origin == "ambiguous" and start.moment:
                database.update("sources", old.id, start=start.moment.isoformat(), start_origin="name")
            other_rate = old and rate and old.rate_origin and abs(old.rate - rate) > 1e-3
            if (
                not old
                or other_rate
                or (old.size, old.modified, old.kind) != (status.st_size, status.st_mtime_ns, kind)
            ):
                new[path] = NewFile(path, kind, status.st_size, status.st_mtime_ns, camera, start)
    return sorted(new.values(), key=lambda file: (file.size * (file.kind == "video"), file.path))
