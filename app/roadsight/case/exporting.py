"""Gathers what an export says from a case."""

import getpass
from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from roadsight.case.hits import Hits
from roadsight.case.timeline import Lane
from roadsight.errors import WrongCallError
from roadsight.export import tables
from roadsight.export.rows import Row, offset_text, row_of, shot_name
from roadsight.export.staging import checksum_lines, companion, publish
from roadsight.limits import HITS_WITH_PICTURES
from roadsight.progress import OnProgress, Progress
from roadsight.query import Query
from roadsight.records import Span
from roadsight.store.database import Database
from roadsight.store.sightings import Sighting

if TYPE_CHECKING:
    from roadsight.case import Case

FORMATS = (".csv", ".xlsx", ".json", ".pdf")
CLIP_MARGIN = 1.0  # seconds before and after the sighting


def _coverage(lane: Lane, anchored: bool) -> dict[str, Any]:
    def dated(span: Span) -> str:
        start, end = (datetime.fromtimestamp(instant, ZoneInfo(lane.camera.zone)) for instant in span)
        return f"{start:%Y-%m-%d %H:%M:%S} to {end:{'' if end.date() == start.date() else '%Y-%m-%d '}%H:%M:%S}"

    stills = sum(source.kind != "video" for source, _ in lane.undated)
    usable, gaps = (
        [*map(dated, lane.covered), *[f"{stills} stills of unknown time"] * bool(stills)],
        list(map(dated, lane.gaps)),
    )
    for source, spans in lane.undated:
        edges = [0, *(edge for span in spans for edge in span), source.duration]
        missing = [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if end - start > 1]
        for listed, own in ((usable, spans), (gaps, missing)) if source.kind == "video" else ():
            listed += [
                f"{Path(source.path).name}, start unknown: {offset_text(start)} to {offset_text(end)}"
                for start, end in own
            ]
    clock = f"{lane.camera.zone}, {'set by anchors' if anchored else f'corrected by {lane.camera.correction:+g} s'}"
    return {"camera": lane.camera.name, "clock": clock, "usable": usable, "gaps": gaps}


def _about(case: "Case", hits: Hits) -> dict[str, Any]:
    query, anchored = hits.query, {source.camera_id for source, *_ in case.anchors()}
    return {
        "program": f"Roadsight {version('roadsight')}",
        "case": str(case.folder),
        "made": datetime.now().astimezone().isoformat(timespec="seconds"),
        "user": getpass.getuser(),
        "search": query.name,
        "notes": case.searches().get(query.name, ""),
        "settings": query.settings(),
        "sightings_in_the_case": case.search(Query(top=1)).passed,
        "probes": [{"name": probe.name, "sha256": probe.sha256, "box": probe.box} for probe in query.probes],
        "models": case.models.hashes(),
        "coverage": [_coverage(lane, lane.camera.id in anchored) for lane in case.timeline()],
        "unreadable": {omission.path: omission.reason for omission in case.omissions() if omission.failed},
        "log": next((f"entry {entry.number}: {entry.hash}" for entry in case.log()[-1:]), ""),
    }


def _evidence(case: "Case") -> set[str]:
    return {source.path for source in case.footage().sources.values()} | {
        omission.path for omission in case.omissions() if omission.failed
    }


def export_hits(case: "Case", hits: Hits, file: Path, *, overwrite: bool, on_progress: OnProgress) -> dict[Path, str]:
    form = file.suffix.lower()
    if form not in FORMATS:
        raise WrongCallError(f"{file} must end in one of {', '.join(FORMATS)}.")
    if form in (".xlsx", ".pdf") and len(hits) > HITS_WITH_PICTURES:
        raise WrongCallError(f"{form} takes at most {HITS_WITH_PICTURES:,} hits. Export fewer, or use .csv or .json.")

    def write(target: Path) -> None:
        (folder := companion(target)).mkdir()
        about = _about(case, hits)
        for number, probe in enumerate(hits.query.probes, 1):
            ending = (
                Path(probe.name).suffix
                if Path(probe.name).suffix[1:].isalnum()
                else ".png"
                if probe.picture[1:4] == b"PNG"
                else ".jpg"
            )
            (folder / f"probe-{number}{ending}").write_bytes(probe.picture)
        current = [source for source in case.footage().sources.values() if not source.replaced]
        (folder / "sources.sha256").write_bytes(checksum_lines((source.path, source.sha256) for source in current))
        (folder / "models.sha256").write_bytes(checksum_lines(about["models"].items()))

        def rows() -> Iterator[Row]:
            for hit in hits:
                on_progress(Progress("Exporting", hit.rank - 1, len(hits)))
                (folder / shot_name(hit)).write_bytes(case.best_shot(hit.sighting.id))
                yield row_of(hit, folder.name)

        if form == ".csv":
            tables.write_csv(target, rows())
        elif form == ".pdf":
            from roadsight.case.probes import vehicle_in
            from roadsight.export.report import Report, write_report

            count, probes = sum(1 for _ in rows()), list(map(vehicle_in, hits.query.probes))
            frame_of = lambda hit: case.frame(hit.sighting.source, hit.sighting.seconds)[1]  # noqa: E731
            write_report(
                target,
                Report(
                    about, probes, hits[:count], frame_of, lambda: on_progress(Progress("Laying out the report", 0, 0))
                ),
            )
        else:
            (tables.write_json if form == ".json" else tables.write_xlsx)(target, about, rows())

    return publish(file, write, overwrite=overwrite, evidence=_evidence(case))


def export_footage(
    case: "Case",
    database: Database,
    seen: Sighting,
    file: Path,
    seconds: float | None,
    *,
    overwrite: bool,
    on_progress: OnProgress,
) -> dict[Path, str]:
    from roadsight.case.playback import stretches_from
    from roadsight.footage.clips import copy_clip
    from roadsight.footage.stills import encode

    def write(target: Path) -> None:
        if file.suffix.lower() == ".png":
            target.write_bytes(encode(case.frame(seen.source, seen.seconds if seconds is None else seconds)[1], "PNG"))
            return
        span = max(0, seen.first - CLIP_MARGIN), seen.last + CLIP_MARGIN
        stretches = takewhile(lambda stretch: stretch.start <= span[1], stretches_from(database, seen.source, span[0]))
        copy_clip(case.file_of(seen.source), list(stretches), span, target, on_progress)

    if file.suffix.lower() not in (".png", ".mkv", ".mp4"):
        raise WrongCallError(f"{file} must end in .png for a frame, or .mkv or .mp4 for a clip.")
    return publish(file, write, overwrite=overwrite, evidence=_evidence(case))
