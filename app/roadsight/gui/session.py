"""The open case and the search being made in it. Every pane shows this and changes it."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from roadsight.case import Case
from roadsight.case.hits import Hits
from roadsight.errors import RoadsightError, WrongCallError
from roadsight.gui.tasks import Tasks
from roadsight.indexing.run import IndexOptions
from roadsight.limits import PROBES_A_SEARCH
from roadsight.progress import OnProgress, Progress
from roadsight.query import Probe, Query
from roadsight.store.sightings import Hit
from roadsight.vocabulary import Verdict

RANKED_AT_FIRST = 500  # more are ranked when the user scrolls to the end
REFRESH_MILLISECONDS = 300


class _Judging(QUndoCommand):
    def __init__(self, session: "Session", hit: Hit, verdict: Verdict | None) -> None:
        super().__init__({"confirmed": "Confirm", "rejected": "Reject", None: "Clear Verdict"}[verdict])
        self._session, self._hit, self._verdict = session, hit, verdict

    def redo(self) -> None:
        self._session.set_verdict(self._hit.sighting.id, self._verdict, move_on=bool(self._verdict))

    def undo(self) -> None:
        self._session.set_verdict(self._hit.sighting.id, self._hit.verdict, move_on=False)


class Session(QObject):
    opened = Signal()
    closed = Signal()
    query_changed = Signal()
    hits_changed = Signal()
    selected_changed = Signal()
    footage_changed = Signal()
    indexed = Signal(object)
    noticed = Signal(str)

    def __init__(self, tasks: Tasks) -> None:
        super().__init__(tasks)
        self.tasks, self.undo, self.query = tasks, QUndoStack(self), Query()
        self.hits: Hits | None = None
        self.selected: Hit | None = None
        self._case: Case | None = None
        self._wanted: int | str | None = None  # what to select next: a sighting, "unjudged", or None for the top
        self._shown_revision, self._ranked = (0, 0), RANKED_AT_FIRST
        self._timer = QTimer(self, interval=REFRESH_MILLISECONDS)
        self._timer.timeout.connect(self._follow_the_case)

    @property
    def is_open(self) -> bool:
        return self._case is not None

    @property
    def case(self) -> Case:
        if self._case is None:
            raise WrongCallError("Open a folder of video first.")
        return self._case

    def open(self, case: Case) -> None:
        self.close()
        self._case, self._shown_revision = case, case.revision()
        self.opened.emit()
        self.footage_changed.emit()
        self.show_search(None)
        self._timer.start()

    def close(self) -> None:
        self._timer.stop()
        self.tasks.stop()
        if self._case:
            self._case.close()
        self._case = self.hits = self.selected = None
        self.closed.emit()

    def index(self, paths: list[Path], options: IndexOptions) -> None:
        case = self.case
        self.tasks.start(
            "index", lambda on_progress: case.index(paths, options, on_progress), self.indexed.emit, shown=True
        )

    def _follow_the_case(self) -> None:
        """Show what indexing has added, whether here or in another program."""
        if not self.tasks.busy("search") and (revision := self.case.revision()) != self._shown_revision:
            self._shown_revision = revision
            self.footage_changed.emit()
            self._search(log=False)

    def change(self, **changes: Any) -> None:
        """Change the query. The results follow, from the top."""
        if (query := replace(self.query, **changes)) != self.query:
            if query.name:
                self.case.edit.save_search(query)
            self._show(query)

    def _show(self, query: Query) -> None:
        self.query, self._wanted, self._ranked = query, None, RANKED_AT_FIRST
        self.query_changed.emit()
        self._search(log=True)

    def show_search(self, name: str | None) -> None:
        """Switch to a saved search, or to a new empty one."""
        self.undo.clear()
        self._show(self.case.saved_search(name) if name else Query())

    def name_search(self, name: str | None = None) -> None:
        """Keep the search in the case. A verdict needs that, so the first one names it."""
        taken = self.case.searches()
        if name is None:
            name = self.query.name or next(title for n in count(1) if (title := f"Search {n}") not in taken)
        if name == self.query.name:
            return
        if self.query.name:
            self.case.edit.search(self.query.name, name=name)
        elif name in taken:
            raise WrongCallError(f"There is already a search called '{name}'.")
        else:
            self.case.edit.save_search(replace(self.query, name=name))
        self.query = replace(self.query, name=name)
        self.query_changed.emit()

    def _search(self, *, log: bool) -> None:
        case, ranked = self.case, bool(self.query.probes or self.query.text.strip() or self.query.name)
        query = replace(self.query, top=self._ranked * ranked)
        # A refresh must not cancel a search that is still to be logged.
        self.tasks.start(
            "search", lambda _: case.search(query, log=log), self._found, replace=log, on_error=self._search_failed
        )

    def _search_failed(self, message: str) -> None:
        """The last list must not stay on show as if it answered this query."""
        self.hits = self.selected = self._wanted = None
        self.hits_changed.emit()
        self.selected_changed.emit()
        self.tasks.failed.emit(message)

    def rank_more(self) -> None:
        if self.hits and len(self.hits) == self.hits.query.top and not self.tasks.busy("search"):
            self._ranked *= 4
            self._search(log=False)

    def _found(self, hits: Hits) -> None:
        if self._wanted == "unjudged":
            if self.tasks.busy("search"):
                return  # this list is from before the verdict
            place = next(
                (n for n, key in enumerate(hits.ids) if not (key in hits.judgements and hits.judgements[key].verdict)),
                0,
            )
        else:
            place = (hits.place_of(self._wanted) or 0) if isinstance(self._wanted, int) else 0
        self.hits, wanted = hits, self._wanted
        self.selected = hits[place] if len(hits) else None
        self._wanted = self.selected.sighting.id if self.selected and wanted else None
        self.hits_changed.emit()
        self.selected_changed.emit()

    def select(self, sighting: int) -> None:
        if self.hits and (place := self.hits.place_of(sighting)) is not None:
            self.selected, self._wanted = self.hits[place], sighting
            self.selected_changed.emit()

    def refresh(self) -> None:
        self._search(log=False)

    def judge(self, verdict: Verdict | None) -> None:
        # Until the next hit is on show, another key press would judge one that the user has not seen.
        if self.selected and self._wanted != "unjudged":
            self.name_search()
            self.undo.push(_Judging(self, self.selected, verdict))

    def set_verdict(self, sighting: int, verdict: Verdict | None, *, move_on: bool) -> None:
        self.case.edit.judge(self.query.name, sighting, verdict)
        self._wanted = "unjudged" if move_on else sighting
        self.refresh()

    def add_probes(self, pictures: list[Path] | list[bytes], name: str = "", *, each: bool = False) -> None:
        """Add pictures to this search or, with `each`, make a saved search of each: a watch list."""
        from roadsight.case.probes import probe_files

        case = self.case

        def read(on_progress: OnProgress) -> list[Probe | RoadsightError]:
            files = probe_files([picture for picture in pictures if isinstance(picture, Path)], PROBES_A_SEARCH)
            results: list[Probe | RoadsightError] = []
            for picture in (sources := files or pictures):
                on_progress(Progress("Reading pictures", len(results), len(sources)))
                try:
                    results.append(case.probe(picture, name=name))
                except RoadsightError as error:
                    results.append(error)
            return results

        self.tasks.start("probes", read, lambda results: self._add(results, each=each), shown=len(pictures) > 1 or each)

    def _add(self, results: list[Probe | RoadsightError], *, each: bool) -> None:
        probes = [result for result in results if isinstance(result, Probe)]
        empty = [
            f"No vehicle was found in {Path(p.name).name}, so all of it is used. Choose Box… to mark one."
            for p in probes
            if p.vehicles == ()
        ]
        if problems := [str(result) for result in results if not isinstance(result, Probe)] + empty:
            self.noticed.emit("\n".join(problems[:4]) + f"\n…and {len(problems) - 4} more." * (len(problems) > 4))
        if not each:
            self.change(probes=[*self.query.probes, *probes])
        elif probes:
            for probe in probes:
                taken, title = self.case.searches(), f"Watch: {Path(probe.name).name}"
                title = next(name for n in count(1) if (name := title + f" ({n})" * (n > 1)) not in taken)
                self.case.edit.save_search(Query([probe], self.query.mode, name=title))
            self.show_search(title)
