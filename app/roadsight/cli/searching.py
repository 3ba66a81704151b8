"""Commands that search a case and export the hits."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Exit, Option

from roadsight.cli.console import counted, progress_bars, say, table
from roadsight.cli.options import AsJson, CasePath, ModelsFolder, Overwrite, moment, open_case
from roadsight.errors import UnreadableError
from roadsight.limits import PROBES_A_SEARCH, WATCHED_PROBES
from roadsight.vocabulary import COLOURS, DIRECTIONS, TYPES, VIEWS, Mode

if TYPE_CHECKING:
    from roadsight.case import Case
    from roadsight.case.hits import Hits
    from roadsight.query import Query

Names = list[str] | None
Time = Annotated[datetime | None, Option(parser=moment, metavar="TIME", help="Corrected time, as 2024-03-05T14:22.")]


@dataclass
class Asked:
    """The options that `search` and `export` share."""

    probes: Annotated[list[Path] | None, Argument(metavar="[PROBE]...", help="Pictures, or folders of them.")] = None
    mode: Annotated[
        Mode | None,
        Option(help="identity, the default: this exact vehicle. lookalike: same model and colour. shape: same model."),
    ] = None
    colour: Annotated[Names, Option(metavar="NAME", help=f"Keep these: {', '.join(COLOURS)}.")] = None
    not_colour: Annotated[Names, Option(metavar="NAME", help="Leave these out.")] = None
    text: Annotated[str, Option(metavar="WORDS", help="A witness's words.")] = ""
    type: Annotated[Names, Option(metavar="NAME", help=", ".join(TYPES))] = None
    view: Annotated[Names, Option(metavar="NAME", help=", ".join(VIEWS))] = None
    camera: Annotated[Names, Option(metavar="NAME")] = None
    after: Time = None
    before: Time = None
    direction: Annotated[Names, Option(metavar="NAME", help=f"Across the picture: {', '.join(DIRECTIONS)}.")] = None
    motion: Annotated[Literal["moving", "parked"] | None, Option()] = None
    region: Annotated[
        tuple[str, float, float, float, float] | None,
        Option(metavar="CAMERA X Y W H", help="In shares of the picture."),
    ] = None
    plate: Annotated[str, Option(help="A plate typed on a sighting. * and ? are wildcards.")] = ""
    saved: Annotated[str, Option(metavar="NAME", help="Start from this saved search, with its verdicts.")] = ""
    confirmed: Annotated[bool, Option("--confirmed", help="Only the saved search's confirmed hits.")] = False
    crops: Annotated[bool, Option("--crops", help="Each probe is one vehicle already.")] = False
    top: Annotated[int, Option(min=0, help="How many hits; 0 for all.")] = 100
    models: ModelsFolder = None

    def query(self, case: "Case") -> "Query":
        """Everything but the probes that are named here."""
        from roadsight.query import Query, Region

        if self.confirmed and not self.saved:
            raise BadParameter("--confirmed needs --saved NAME.")
        words = {
            "colours": self.colour,
            "not_colours": self.not_colour,
            "types": self.type,
            "views": self.view,
            "directions": self.direction,
        }
        given: dict[str, Any] = {
            name: [word.lower().replace("gray", "grey") for word in own or ()] for name, own in words.items()
        }
        given |= {name: getattr(self, name) for name in ("mode", "text", "after", "before", "motion", "plate")}
        given |= {
            "cameras": self.camera,
            "confirmed_only": self.confirmed,
            "region": self.region and Region(self.region[0], self.region[1:]),
        }
        base = case.saved_search(self.saved) if self.saved else Query()
        return replace(base, top=self.top, **{name: value for name, value in given.items() if value})

    def files(self, limit: int) -> list[Path]:
        if not self.probes:
            return []
        from roadsight.case.probes import probe_files

        return probe_files(self.probes, limit)

    def hits(self, case: "Case", query: "Query", files: list[Path]) -> "Hits":
        probes = [case.probe(file, crop=self.crops) for file in files]
        for probe in (probe for probe in probes if probe.vehicles == ()):
            say(
                f"{probe.name}: no vehicle was found in it, so the whole picture is used. Cut it to the vehicle "
                "and pass --crops."
            )
        return case.search(replace(query, probes=[*query.probes, *probes]))


def with_search_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Asked` in place of the command's `asked` parameter."""
    shared = inspect.signature(Asked).parameters
    own = list(inspect.signature(command).parameters.values())
    place = [parameter.name for parameter in own].index("asked")

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(asked=Asked(**{name: arguments.pop(name) for name in shared}), **arguments)

    parameters = [*own[:place], *shared.values(), *own[place + 1 :]]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _warn_if_incomplete(hits: "Hits") -> None:
    if hits.scores is not None and hits.undescribed:
        say(f"{counted(hits.undescribed, 'sighting')} cannot be ranked until indexing with these models is finished.")
    elif hits.scores is not None and 0 < hits.half_described < hits.passed:
        say(f"{counted(hits.half_described, 'sighting')} not fully described yet. Index again to complete the case.")


def _print(hits: "Hits", *, as_json: bool) -> None:
    from roadsight.export.rows import when

    probes = [probe.name for probe in hits.query.probes]
    if not as_json:
        print(*(f"Probe: {name!r}" for name in probes), sep="\n", end="\n" * bool(probes))
        rows = (
            (h.rank, h.score, (s := h.sighting).id, s.camera, when(s), s.colour, h.verdict, s.source.path) for h in hits
        )
        table(["rank", "score", "sighting", "camera", "time", "colour", "verdict", "source"], rows)
        return
    for hit in hits:
        seen = hit.sighting
        place = {
            "sighting": seen.id,
            "source": seen.source.path,
            "camera": seen.camera,
            "seconds": seen.seconds,
            "box": seen.box,
        }
        time = {
            "time": (instant := seen.time) and instant.isoformat(timespec="milliseconds"),
            "rate_assumed": seen.rate_assumed,
        }
        print(
            json.dumps(
                {"probes": probes, "rank": hit.rank, "score": hit.score}
                | place
                | time
                | {"colour": seen.colour, "verdict": hit.verdict}
            )
        )


def _each(case: "Case", asked: Asked, use: Callable[["Hits", int], None], *, each: bool) -> None:
    """Run one search, or one for each probe. A probe that cannot be read stops only its own."""
    with progress_bars() as on_progress:
        case.catch_up(on_progress)
    query, files, failed = asked.query(case), asked.files(WATCHED_PROBES if each else PROBES_A_SEARCH), False
    for number, group in enumerate([[file] for file in files] if each and files else [files], 1):
        try:
            hits = asked.hits(case, query, group)
        except UnreadableError as error:
            say(error)
            failed = True
            continue
        if number == 1:
            _warn_if_incomplete(hits)
        use(hits, number)
    raise Exit(int(failed))


Each = Annotated[bool, Option("--each", help="Make each probe a search of its own: a watch list.")]


@with_search_options
def search(
    case: CasePath,
    asked: Asked,
    each: Each = False,
    save: Annotated[
        str, Option(metavar="NAME", help="Keep the search in the case. With --each, each probe's name is added.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Rank the sightings by likeness to pictures or words. With neither, list those that pass the filters."""

    def use(hits: "Hits", number: int) -> None:
        if save:
            opened.edit.save_search(
                replace(hits.query, name=f"{save}: {hits.query.probes[-1].name}" if each and asked.probes else save)
            )
        _print(hits, as_json=as_json)

    with open_case(case, asked.models) as opened:
        _each(opened, asked, use, each=each)


@with_search_options
def export(
    case: CasePath,
    file: Annotated[
        Path, Argument(metavar="FILE", help="Ends in .csv, .xlsx, .json or .pdf. With --each, a number is added.")
    ],
    asked: Asked,
    each: Each = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a hit list with its best shots and a manifest."""

    def use(hits: "Hits", number: int) -> None:
        with progress_bars() as on_progress:
            written = opened.export(
                hits,
                file.with_stem(f"{file.stem}-{number}") if each else file,
                overwrite=overwrite,
                on_progress=on_progress,
            )
        say(f"Wrote {counted(len(hits), 'hit')} to {written[0]}, with the manifest {written[-1].name}.")

    with open_case(case, asked.models) as opened:
        _each(opened, asked, use, each=each)


def clip(
    case: CasePath,
    sighting: int,
    file: Annotated[
        Path, Argument(metavar="FILE", help="Ends in .mkv or .mp4 for the clip, or .png for the best shot's frame.")
    ],
    overwrite: Overwrite = False,
) -> None:
    """Write a sighting's clip without re-encoding, or its frame."""
    with open_case(case) as opened:
        say(f"Wrote {opened.export_footage(sighting, file, overwrite=overwrite)[0]}.")
