"""A hit as the columns that every format shares."""

from datetime import datetime

from roadsight.store.sightings import Hit, Sighting

Row = dict[str, str | float | int | None]
COLUMNS = (
    "rank", "score", "camera", "time", "colour", "source", "offset", "recorded_time", "time_from",
    "arrival", "departure", "type", "view", "direction", "plate", "verdict", "note",
    "sighting", "best_shot", "source_sha256", "copies",
)  # fmt: skip
_ORIGINS = {
    "name": "file name",
    "file": "file metadata",
    "user": "set by the user",
    "ambiguous": "unknown: day and month are ambiguous",
    "unknown": "unknown",
}


def iso(moment: datetime | None) -> str:
    return moment.isoformat(timespec="milliseconds") if moment else "unknown"


def offset_text(seconds: float) -> str:
    minutes, tenths = divmod(round(abs(seconds) * 10), 600)
    whole = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{'-' * (seconds < -0.05)}{whole}:{tenths / 10:04.1f}"


def when(sighting: Sighting, seconds: float | None = None) -> str:
    """A time for a person to read: the corrected one, or the offset if the start is unknown."""
    seconds = sighting.seconds if seconds is None else seconds
    moment = sighting.clock.corrected(seconds)
    text = (
        f"{moment:%Y-%m-%d %H:%M:%S}"
        if moment
        else f"{offset_text(seconds)} in, start unknown"
        if sighting.source.duration
        else "time unknown"
    )
    return text + " (rate assumed)" * sighting.rate_assumed


def time_basis(sighting: Sighting) -> str:
    """Where the start came from, and anything else that the time rests on."""
    notes = [_ORIGINS[sighting.source.start_origin]]
    notes += ["corrected by anchors"] * sighting.clock.anchored
    notes += [f"frame rate assumed to be {sighting.source.rate:g}"] * sighting.rate_assumed
    return "; ".join(notes)


def shot_name(hit: Hit) -> str:
    return f"{hit.rank:04}-sighting-{hit.sighting.id}.jpg"


def row_of(hit: Hit, folder: str) -> Row:
    seen, clock = hit.sighting, hit.sighting.clock
    times = map(iso, (clock.corrected(seen.first), clock.corrected(seen.last)))
    direction = seen.direction or ("parked" if seen.source.duration else "")
    copies = "; ".join(f"{path} ({camera})" for path, camera in seen.copies)
    values = (
        *(hit.rank, hit.score, seen.camera, iso(seen.time), seen.colour, seen.source.path, round(seen.seconds, 3)),
        *(iso(clock.recorded(seen.seconds)), time_basis(seen), *times, seen.type, seen.view, direction, seen.plate),
        *(hit.verdict or "", hit.note, seen.id, f"{folder}/{shot_name(hit)}", seen.source.sha256, copies),
    )
    return dict(zip(COLUMNS, values, strict=True))
