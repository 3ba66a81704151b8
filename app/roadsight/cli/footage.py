"""Commands that put footage into a case and show what it holds."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Exit, Option

from roadsight.cli.console import counted, progress_bars, say, table
from roadsight.cli.options import AsJson, CasePath, ModelsFolder, open_case

if TYPE_CHECKING:
    from roadsight.case import Case
    from roadsight.store.sightings import Sighting

MOST_NAMED = 10  # files left out; `roadsight sources` lists them all


def index(
    case: CasePath,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Videos, stills, or folders of them.")],
    crops: Annotated[bool, Option("--crops", help="Each still is one vehicle already.")] = False,
    fast: Annotated[
        bool, Option("--fast", help="Use only the bundled models. Index again without it to complete the case.")
    ] = False,
    dates: Annotated[
        Literal["day-first", "month-first"] | None, Option(help="How to read names such as 3-5-2024.")
    ] = None,
    rate: Annotated[float | None, Option(min=0.01, max=1000, help="Frames a second of raw streams.")] = None,
    detector: Annotated[Path | None, Option(metavar="FILE", help="Your own ONNX detector, in the YOLO layout.")] = None,
    models: ModelsFolder = None,
    workers: Annotated[int | None, Option(min=1, help="Worker processes. The default is one a core.")] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers see the same paths.")
    ] = None,
) -> None:
    """Find the vehicles in footage. Makes the case if needed, and adds only what is new."""
    from roadsight.indexing.run import IndexOptions
    from roadsight.query import Query

    if not any(map(os.path.lexists, paths)):
        raise BadParameter(f"{paths[0]} does not exist.")
    with open_case(case, models, detector, create=True) as opened, progress_bars() as on_progress:
        report = opened.index(paths, IndexOptions(crops, fast, dates, rate, workers, cluster), on_progress)
        total, sources = (
            opened.search(Query(top=1)).passed,
            [s for s in opened.footage().sources.values() if not s.replaced],
        )
    for omission in report.left_out[:MOST_NAMED]:
        say(f"Left out {omission.path}: {omission.reason}.")
    if len(report.left_out) > MOST_NAMED:
        say(f"{len(report.left_out) - MOST_NAMED:,} more were left out. `roadsight sources` lists them.")
    for notice in [*report.notices, *(f"{failure.path}: {failure.reason}" for failure in report.failures)]:
        say(notice)
    if ambiguous := [source.path for source in sources if source.start_origin == "ambiguous"]:
        say(
            f"Is the day or the month first in {ambiguous[0]}? Until you index again with --dates day-first or "
            "--dates month-first, "
            f"the start of {counted(len(ambiguous), 'source')} is unknown."
        )
    if assumed := [source for source in sources if source.rate_origin == "assumed"]:
        say(
            f"{counted(len(assumed), 'raw stream')} with no frame rate, such as {assumed[0].path}: "
            f"{assumed[0].rate:g} is assumed. --rate sets it."
        )
    device = f" The networks ran on the {report.device}." if report.device else ""
    say(
        f"{counted(report.new_files, 'new file')} read. The case has {counted(total, 'sighting')} in "
        f"{counted(len(sources), 'source')}.{device}"
    )
    raise Exit(1 if report.failures else 0)


def _as_json(case: "Case", seen: "Sighting") -> dict[str, Any]:
    detections, sources = case.detections(seen.id), case.footage().sources
    return {
        "sighting": seen.id,
        "source": seen.source.path,
        "camera": seen.camera,
        "time": (time := seen.time) and time.isoformat(timespec="milliseconds"),
        "rate_assumed": seen.rate_assumed,
        "colour": seen.colour,
        "colours": seen.colours,
        "type": seen.type,
        "view": seen.view,
        "direction": seen.direction or None,
        "plate": seen.plate or None,
        "copies": [{"source": path, "camera": camera} for path, camera in seen.copies],
        "best": {"seconds": seen.seconds, "box": seen.box},
        "detections": [{"seconds": d.seconds, "box": d.box} for d in detections if d.source_id == seen.source.id],
        "elsewhere": [
            {"source": sources[d.source_id].path, "seconds": d.seconds, "box": d.box}
            for d in detections
            if d.source_id != seen.source.id
        ],
    }


def list_sightings(case: CasePath, as_json: AsJson = False) -> None:
    """List every sighting, in order of time."""
    from roadsight.export.rows import when
    from roadsight.query import Query

    with open_case(case) as opened:
        sightings = (hit.sighting for hit in opened.search(Query(top=0)))
        if as_json:
            for seen in sightings:
                print(json.dumps(_as_json(opened, seen)))
        else:
            rows = ((s.id, s.camera, when(s), s.colour, s.type, s.view, s.source.path) for s in sightings)
            table(["sighting", "camera", "time", "colour", "type", "view", "source"], rows)


def list_sources(case: CasePath, as_json: AsJson = False) -> None:
    """List every file: its camera, start and usable spans, or why it was left out."""
    with open_case(case) as opened:
        footage, coverage, omissions = opened.footage(), opened.coverage(), {o.path: o for o in opened.omissions()}
    rows: list[dict[str, Any]] = [
        {
            "source": source.path,
            "camera": footage.cameras[source.camera_id].name,
            "start": source.start and source.start.isoformat(),
            "start_from": source.start_origin,
            "seconds": round(source.duration, 3),
            "rate_assumed": source.rate_origin == "assumed",
            "covered": coverage.get(source.copy_of or source.id, []),
            "sha256": source.sha256,
            "problem": omissions.pop(source.path).reason if source.path in omissions else None,
        }
        for source in footage.sources.values()
        if not source.replaced
    ]
    rows += [
        {"source": omission.path, "problem" if omission.failed else "left_out": omission.reason}
        for omission in omissions.values()
    ]
    if as_json:
        print(*map(json.dumps, rows), sep="\n")
    else:
        columns = ["source", "camera", "start", "start_from", "seconds", "rate_assumed", "problem", "left_out"]
        table(columns, (map(row.get, columns) for row in rows))
