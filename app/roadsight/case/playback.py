"""Shows a source's frames again, exactly as they were scanned."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from roadsight.errors import UnreadableError
from roadsight.footage.stills import read_picture
from roadsight.footage.video import read_frames, shown_times
from roadsight.hashing import file_hash
from roadsight.records import Picture, Stretch
from roadsight.scan.appearance import cut
from roadsight.store import sources
from roadsight.store.database import Database
from roadsight.store.sightings import Detection
from roadsight.store.sources import Source

EPSILON = 1e-4  # seconds


def unchanged_path(source: Source, copies: list[Source]) -> Path:
    """The source's file or an identical copy. One that was touched is hashed before it is believed."""
    for candidate in (source, *copies):
        status = path.stat() if (path := Path(candidate.path)).is_file() else None
        same_size = status and status.st_size == source.size
        if status and same_size and (status.st_mtime_ns == candidate.modified or file_hash(path) == source.sha256):
            return path
    if os.path.exists(source.path):
        raise UnreadableError(f"{source.path} has changed since it was indexed.")
    raise UnreadableError(f"{source.path} is missing. Connect its disk, or add the folder that it has moved to.")


def stretches_from(database: Database, source: Source, seconds: float) -> Iterator[Stretch]:
    stretch = sources.stretch_at(database, source, seconds)
    yield stretch
    while (following := sources.stretch_at(database, source, stretch.end)).start > stretch.start:
        yield (stretch := following)


def crops_of(
    database: Database, source: Source, path: Path, detections: list[Detection]
) -> Iterator[tuple[Detection, Picture]]:
    if source.kind != "video":
        yield from ((detection, cut(read_picture(path), np.array(detection.box))) for detection in detections)
        return
    waiting = {detection.seconds: detection for detection in detections}
    for stretch in stretches_from(database, source, min(waiting)):
        if due := [seconds for seconds in waiting if stretch.start <= seconds < stretch.end]:
            for frame in read_frames(path, stretch, np.array(due)):
                yield waiting[frame.seconds], cut(frame.picture, np.array(waiting[frame.seconds].box))
        if stretch.end > max(waiting):
            return


def frames_from(
    database: Database, source: Source, path: Path, seconds: float, step: int = 0
) -> Iterator[tuple[float, Picture]]:
    """Every frame from the one on show at `seconds`, or from the one before (-1) or after (1) it."""
    if source.kind != "video":
        yield 0.0, read_picture(path)
        return
    times = shown_times(sources.stretch_at(database, source, seconds - 2 * EPSILON * (step < 0)))
    start = times[np.clip(np.searchsorted(times, seconds + EPSILON) - 1 + step, 0, len(times) - 1)]
    for stretch in stretches_from(database, source, start):
        times = shown_times(stretch)
        for frame in read_frames(path, stretch, times[(times >= start) & (times < stretch.end)]):
            yield frame.seconds, frame.picture
