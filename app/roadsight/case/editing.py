"""The user's changes to a case. Each is one transaction with its entry in the log."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import PurePath
from zoneinfo import available_timezones

from roadsight.errors import WrongCallError
from roadsight.footage.names import DateOrder, start_of
from roadsight.query import Query
from roadsight.store import audit, judgements, sources
from roadsight.store.database import Database
from roadsight.store.judgements import Judgement
from roadsight.store.sources import Source
from roadsight.vocabulary import Verdict

LARGEST_CORRECTION = 100 * 365 * 86400  # seconds; a recorder with a flat battery says 1970 or 2000


class Editor:
    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def _logged(self, action: str, **details: object) -> Iterator[Database]:
        with self._database.transaction():
            yield self._database
            audit.record(
                self._database, action, **{name: value for name, value in details.items() if value is not None}
            )

    def camera(
        self, camera: str, *, name: str | None = None, zone: str | None = None, correction: float | None = None
    ) -> None:
        """Rename a camera, or set its IANA time zone, or the seconds to add to its clock."""
        with self._logged("edited camera", camera=camera, name=name, zone=zone, correction=correction) as database:
            if not (key := database.value("SELECT id FROM cameras WHERE name = ?", camera)):
                raise WrongCallError(f"The case has no camera called '{camera}'.")
            if zone is not None and zone not in available_timezones():
                raise WrongCallError(f"'{zone}' is not a time zone. Use a name such as Europe/London.")
            if correction is not None and not abs(correction) <= LARGEST_CORRECTION:
                raise WrongCallError("A clock correction must be within a hundred years.")
            if name is not None and (
                not name.strip() or database.value("SELECT 1 FROM cameras WHERE name = ? AND id != ?", name, key)
            ):
                raise WrongCallError(f"A camera needs a name of its own, and '{name}' is empty or taken.")
            for column, value in {"name": name, "zone": zone, "correction": correction}.items():
                if value is not None:
                    database.update("cameras", key, **{column: value})
            for (search,) in database.run("SELECT name FROM searches").fetchall() if name else ():
                judgements.save_search(
                    database, judgements.saved_search(database, search).with_camera_renamed(camera, name or camera)
                )

    def source(self, source: Source, *, camera: str | None = None, start: datetime | None = None) -> None:
        """Move a source to a camera, new or not, or set the time of its first frame by that camera's clock."""
        with self._logged("edited source", source=source.path, camera=camera, start=start) as database:
            if camera is not None:
                if not camera.strip():
                    raise WrongCallError("A camera needs a name.")
                database.update("sources", source.id, camera_id=sources.camera_called(database, camera))
            if start is not None:
                database.update("sources", source.id, start=_plausible(start).isoformat(), start_origin="user")

    def date_order(self, order: DateOrder, ambiguous: list[Source]) -> None:
        """Answer which way round these sources' names have the day and the month."""
        with self._logged("edited date order", order=order, sources=len(ambiguous)) as database:
            for source in ambiguous:
                if moment := start_of(PurePath(source.path), order).moment:
                    database.update("sources", source.id, start=moment.isoformat(), start_origin="name")

    def anchor(self, source: Source, seconds: float, moment: datetime | None) -> None:
        """Say that the frame at `seconds` was truly at `moment`. None takes that anchor away."""
        with self._logged("edited anchor", source=source.path, seconds=seconds, moment=moment or "removed") as database:
            if not 0 <= seconds <= source.duration:
                raise WrongCallError(
                    f"{source.path} runs from 0 to {source.duration:.1f} s, so it has no frame at {seconds} s."
                )
            database.run("DELETE FROM anchors WHERE source_id = ? AND abs(seconds - ?) < 1e-3", source.id, seconds)
            if moment:
                database.insert("anchors", source_id=source.id, seconds=seconds, moment=_plausible(moment).isoformat())

    def plate(self, sighting: int, plate: str) -> None:
        """Record a number plate that the user has read. Empty text takes it away."""
        with self._logged("edited plate", sighting=sighting, plate=plate) as database:
            database.update("sightings", judgements.current_id(database, sighting), plate=plate.strip())

    def save_search(self, query: Query) -> None:
        """Keep a query under its name. A search of that name keeps its verdicts and notes."""
        with self._logged(
            "saved search", name=query.name, probes=[probe.sha256 for probe in query.probes], settings=query.settings()
        ) as database:
            judgements.save_search(database, query)

    def search(self, search: str, *, name: str | None = None, notes: str | None = None) -> None:
        """Rename a saved search, or set its notes."""
        with self._logged("edited search", search=search, name=name, notes=notes) as database:
            key = judgements.search_id(database, search)
            if name is not None and (
                not name.strip() or database.value("SELECT 1 FROM searches WHERE name = ? AND id != ?", name, key)
            ):
                raise WrongCallError(f"A search needs a name of its own, and '{name}' is empty or taken.")
            database.run(
                "UPDATE searches SET name = coalesce(?, name), notes = coalesce(?, notes) WHERE id = ?",
                name,
                notes,
                key,
            )

    def judge(self, search: str, sighting: int, verdict: Verdict | None, note: str | None = None) -> Judgement:
        """Confirm or reject a hit of a saved search; None takes the verdict back. Returns what it replaced."""
        with self._logged("judged", search=search, sighting=sighting, verdict=verdict or "none", note=note) as database:
            if verdict not in ("confirmed", "rejected", None):
                raise WrongCallError(f"'{verdict}' is not a verdict. Choose confirmed or rejected.")
            key = judgements.current_id(database, sighting)
            before = judgements.judgements(database, search).get(key, Judgement())
            judgements.judge(database, search, key, Judgement(verdict, before.note if note is None else note))
        return before


def _plausible(moment: datetime) -> datetime:
    if not 1970 <= moment.year <= 2200:
        raise WrongCallError(f"{moment} is not a time at which footage was recorded.")
    return moment
