"""One run of indexing: what to do next, until nothing is missing."""

from collections import deque
from concurrent.futures import BrokenExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from roadsight.errors import RoadsightError, UnreadableError
from roadsight.footage.names import DateOrder
from roadsight.indexing import jobs, writer
from roadsight.indexing.dispatch import Task, dispatch
from roadsight.indexing.plan import NewFile, is_within, plan
from roadsight.indexing.pool import Pool
from roadsight.networks import download
from roadsight.networks.models import Models
from roadsight.progress import OnProgress, Progress
from roadsight.records import Scanned, Survey
from roadsight.store import descriptions, sources
from roadsight.store.database import Database
from roadsight.store.sources import Omission
from roadsight.templates import ENCODERS, Description, Encoder

STILLS_A_JOB = 16
SIGHTINGS_A_JOB: dict[Encoder, int] = {"small": 64, "large": 8}
WITHOUT_LARGE = (
    "The bundled models were used alone. The large model finds the same vehicle on other cameras much more often, "
    "and allows search by words. `roadsight models --help` shows how to carry it to an offline computer."
)


@dataclass(frozen=True, slots=True)
class IndexOptions:
    crops: bool = False  # each still is one vehicle already
    fast: bool = False  # use only the bundled models
    dates: DateOrder | None = None  # for names in which day and month could be either way round
    rate: float | None = None  # frames a second of raw streams
    workers: int | None = None
    cluster: str | None = None  # a Dask scheduler's address


@dataclass(slots=True)
class IndexReport:
    new_files: int = 0
    device: str = ""
    failures: list[Omission] = field(default_factory=list)  # footage that could not be read, in whole or part
    left_out: list[Omission] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def _cause(error: BaseException) -> str:
    if isinstance(error, BrokenExecutor):
        return "it crashed the decoder, or memory ran out. Export it again from the recorder."
    if isinstance(error, RoadsightError) and not isinstance(error, UnreadableError):
        raise error  # not this file's fault
    return str(error) if isinstance(error, UnreadableError) else f"{type(error).__name__}: {error}"


def _give_up(error: BaseException) -> None:
    raise RoadsightError(f"A worker failed: {error} Index again to carry on.") from error


class Run:
    def __init__(self, database: Database, models: Models, options: IndexOptions, on_progress: OnProgress) -> None:
        self._database, self._models, self._options, self._on_progress = database, models, options, on_progress
        self._hashes, self._report = models.encoder_hashes(), IndexReport()
        self._videos, self._stills = deque[NewFile](), deque[list[NewFile]]()
        self._stretches = deque[tuple[int, int, Path, float]]()  # stretch, source, path, share of its bytes
        self._describing: dict[Encoder, set[int]] = {encoder: set() for encoder in ENCODERS}
        self._bytes_done = self._bytes = 0.0
        self._unfinished = self._described = 0
        self._device_asked = False
        self._large = not options.fast and download.is_fetched(download.cache_folder())

    def __call__(self, paths: list[Path]) -> IndexReport:
        database, options, report = self._database, self._options, self._report
        self._on_progress(Progress("Looking for footage", 0, 0))
        files = plan(database, paths, crops=options.crops, dates=options.dates, rate=options.rate)
        with database.transaction():
            for encoder, model in self._hashes.items():
                descriptions.use_model(database, encoder, model)
        stills = [file for file in files if file.kind != "video"]
        self._videos += [file for file in files if file.kind == "video"]
        self._stills += [stills[start : start + STILLS_A_JOB] for start in range(0, len(stills), STILLS_A_JOB)]
        changed = {file.path for file in files}
        for path in sources.partly_scanned(database):
            # A file that changed or moved is queued when it has been recognised.
            if not path.exists():
                sources.omit(database, path, "it disappeared before it was fully indexed.", failed=True)
            elif path not in changed:
                self._queue_stretches(path)
        self._bytes = sum(file.size for file in files) + sum(share for *_, share in self._stretches)
        with closing(Pool(options.workers, options.cluster)) as pool:
            dispatch(pool, self._next_task, self._pulse)
            if not options.fast and not self._large and descriptions.waiting(database, "large") and self._fetch_large():
                dispatch(pool, self._next_task, self._pulse)
        omissions = [
            omission
            for omission in sources.omissions(database) + sources.damaged(database)
            if is_within(omission.path, paths)
        ]
        report.new_files = len(files)
        report.failures, report.left_out = [o for o in omissions if o.failed], [o for o in omissions if not o.failed]
        return report

    def _fetch_large(self) -> bool:
        try:
            download.fetch(
                download.cache_folder(), lambda *done: self._on_progress(Progress("Downloading the large model", *done))
            )
            self._large = True
        except download.DownloadError as error:
            self._report.notices.append(f"{error} {WITHOUT_LARGE}")
        return self._large

    def _pulse(self) -> None:
        if self._videos or self._stills or self._stretches or self._unfinished:
            self._on_progress(Progress("Finding vehicles", self._bytes_done, self._bytes))
            self._described = 0
        else:
            left = descriptions.waiting(self._database, "large" if self._large else "small")
            self._on_progress(Progress("Describing vehicles", self._described, self._described + left))

    def _queue_stretches(self, path: Path) -> None:
        self._stretches += [(key, source, path, size) for key, source, size in sources.unscanned(self._database, path)]

    def _next_task(self) -> Task | None:
        # Small descriptions come first because they make sightings searchable. Large ones come last
        # because a sighting that is joined to another is described again.
        task = self._describe("small") or self._scan() or (self._describe("large") if self._large else None)
        if not task and not self._device_asked and (self._bytes or any(self._describing.values())):
            self._device_asked = True
            return Task(jobs.device_in_use, (), lambda name: setattr(self._report, "device", name), _give_up)
        return task

    def _scan(self) -> Task | None:
        for queue, make in (
            (self._stretches, self._stretch_task),
            (self._videos, self._survey_task),
            (self._stills, self._stills_task),
        ):
            if queue:
                self._unfinished += 1
                return make()
        return None

    def _finished(self, size: float) -> None:
        self._unfinished -= 1
        self._bytes_done += size

    def _failed(self, paths: list[Path], size: float, error: BaseException) -> None:
        with self._database.transaction():
            for path in paths:
                sources.omit(self._database, path, _cause(error), failed=True)
        self._finished(size)

    def _survey_task(self) -> Task:
        file = self._videos.popleft()

        def succeed(survey: Survey) -> None:
            with self._database.transaction():
                writer.write_survey(self._database, file, survey)
            queued = len(self._stretches)
            self._queue_stretches(file.path)
            self._finished(file.size * (len(self._stretches) == queued))

        return Task(
            jobs.survey_video,
            (file.path, self._options.rate),
            succeed,
            lambda e: self._failed([file.path], file.size, e),
            "survey",
        )

    def _stretch_task(self) -> Task:
        key, source, path, size = self._stretches.popleft()

        def succeed(scanned: Scanned) -> None:
            with self._database.transaction():
                writer.write_scan(self._database, key, scanned)
            self._finished(size)

        arguments = path, sources.stretch(self._database, key), self._models
        return Task(jobs.scan_video, arguments, succeed, lambda error: self._failed([path], size, error), source)

    def _stills_task(self) -> Task:
        files = self._stills.popleft()
        paths, size = [file.path for file in files], sum(file.size for file in files)

        def succeed(results: list[jobs.ScannedStill | str]) -> None:
            with self._database.transaction():
                writer.write_stills(self._database, files, results)
            self._finished(size)

        def fail(error: BaseException) -> None:
            self._stills += [[file] for file in files if len(files) > 1]  # to find the one at fault
            self._failed(paths if len(files) == 1 else [], size * (len(files) == 1), error)

        return Task(jobs.scan_stills, (paths, None if self._options.crops else self._models), succeed, fail, "stills")

    def _describe(self, encoder: Encoder) -> Task | None:
        busy, model = self._describing[encoder], self._hashes[encoder]
        if not (batch := descriptions.next_to_describe(self._database, encoder, SIGHTINGS_A_JOB[encoder], busy)):
            return None
        busy.update(batch)

        def succeed(described: list[Description]) -> None:
            with self._database.transaction():
                for (sighting, shots), description in zip(batch.items(), described, strict=True):
                    descriptions.save(self._database, sighting, list(shots), encoder, model, description)
            busy.difference_update(batch)
            self._described += len(batch) * ((encoder == "large") == self._large)

        return Task(
            jobs.describe_shots,
            ([list(shots.values()) for shots in batch.values()], encoder, model, self._models),
            succeed,
            _give_up,
        )
