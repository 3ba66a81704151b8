"""Commands that record the user's decisions, and check the record."""

import json
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from roadsight.cli.console import counted, progress_bars, say, table
from roadsight.cli.options import AsJson, CasePath, moment, open_case


def judge(
    case: CasePath,
    search: Annotated[str, Argument(help="The name given to `search --save`.")],
    sighting: int,
    verdict: Literal["confirmed", "rejected", "none"],
    note: str | None = None,
) -> None:
    """Confirm or reject a hit of a saved search."""
    with open_case(case) as opened:
        opened.edit.judge(search, sighting, None if verdict == "none" else verdict, note)


def plate(case: CasePath, sighting: int, text: str) -> None:
    """Record a number plate that you have read on a sighting."""
    with open_case(case) as opened:
        opened.edit.plate(sighting, text)


def camera(
    case: CasePath,
    name: str,
    rename: str | None = None,
    zone: Annotated[str | None, Option(help="The zone of its clock, such as Europe/London.")] = None,
    correction: Annotated[float | None, Option(help="Seconds to add to its clock.")] = None,
) -> None:
    """Change a camera's name, time zone or clock correction."""
    with open_case(case) as opened:
        opened.edit.camera(name, name=rename, zone=zone, correction=correction)


def source(
    case: CasePath,
    path: Path,
    camera: str | None = None,
    start: Annotated[
        datetime | None, Option(parser=moment, metavar="TIME", help="Of its first frame, by the camera's clock.")
    ] = None,
) -> None:
    """Change a source's camera or start time."""
    with open_case(case) as opened:
        opened.edit.source(opened.source_at(path), camera=camera, start=start)


def anchor(
    case: CasePath,
    path: Path,
    seconds: float,
    time: Annotated[datetime | None, Argument(parser=moment, help="Leave it out to remove the anchor.")] = None,
) -> None:
    """Say what the true time was at some seconds into a source."""
    with open_case(case) as opened:
        opened.edit.anchor(opened.source_at(path), seconds, time)


def log(case: CasePath, as_json: AsJson = False) -> None:
    """Show who did what, and when."""
    with open_case(case) as opened:
        entries = opened.log()
    if as_json:
        print(*(json.dumps(asdict(entry)) for entry in entries), sep="\n")
    else:
        table(
            ["entry", "time", "user", "action", "details"],
            ((e.number, e.moment, e.user, e.action, e.details) for e in entries),
        )


def verify(case: CasePath) -> None:
    """Name any source that changed or is missing, and check the log's chain."""
    with open_case(case) as opened, progress_bars() as on_progress:
        faults, count = opened.verify(on_progress), len(opened.footage().sources)
    for line in faults or [f"{counted(count, 'source')} unchanged, and the log is unbroken."]:
        say(line)
    raise Exit(1 if faults else 0)
