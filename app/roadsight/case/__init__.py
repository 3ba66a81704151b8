"""The public API, which the window and the command line both call."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from roadsight.case.editing import Editor
from roadsight.case.hits import Hits
from roadsight.case.searching import Searcher
from roadsight.case.timeline import Lane, lanes
from roadsight.errors import BusyError, UnreadableError, WrongCallError
from roadsight.indexing.run import IndexOptions, IndexReport, Run
from roadsight.networks.models import Models
from roadsight.progress import OnProgress, quietly
from roadsight.query import Probe, Query
from roadsight.records import Picture, Shot, Span
from roadsight.search.request import Methods
from roadsight.store import audit, judgements, sightings, sources
from roadsight.store.catalogue import Catalogue
from roadsight.store.database import Database
from roadsight.store.sightings import Detection, Footage, Sighting
from roadsight.store.sources import Omission, Source

PathLike = str | os.PathLike[str]


class Case:
    """One investigation. Its methods may be called from several threads."""

    def __init__(self, database: Database, models: Models) -> None:
        self.folder, self.models, self.edit = database.folder, models, Editor(database)
        self._database = database
        self._known: tuple[int, Footage] | None = None
        self._catalogue = Catalogue(database, models.encoder_hashes())
        self._at_once = replace(models, threads=0)

    @classmethod
    def open(cls, folder: PathLike, *, create: bool = False, models: Models | None = None) -> Self:
        return cls(Database(Path(os.path.abspath(folder)), create=create), models or Models())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def index(
        self, paths: Iterable[PathLike] = (), options: IndexOptions | None = None, on_progress: OnProgress = quietly
    ) -> IndexReport:
        """Add what is new under `paths`, and finish whatever an earlier run left undone."""
        absolute = [Path(os.path.abspath(path)) for path in paths]
        with ExitStack() as held:
            try:
                held.enter_context(FileLock(self.folder / "indexing.lock", timeout=0))
            except Timeout as error:
                raise BusyError(
                    f"{self.folder} is already being indexed. Wait for that to end; searching works meanwhile."
                ) from error
            if absolute or self._has_other_models():
                audit.record(self._database, "indexed", paths=absolute, models=self.models.hashes())
            report = Run(self._database, self.models, options or IndexOptions(), on_progress)(absolute)
            self._catalogue.save_snapshot()
        return report

    def _has_other_models(self) -> bool:
        return dict(self._database.run("SELECT * FROM encoders").fetchall()) not in ({}, self.models.encoder_hashes())

    def catch_up(self, on_progress: OnProgress = quietly) -> None:
        """If other models described the case, describe it again from its stored shots."""
        if self._has_other_models():
            was_fast = not self._database.value("SELECT 1 FROM descriptions WHERE encoder = 'large'")
            with suppress(BusyError):
                self.index(options=IndexOptions(fast=was_fast), on_progress=on_progress)

    def roots(self) -> dict[Path, bool]:
        """What has been indexed, and whether its stills were taken as crops."""
        return {Path(os.fsdecode(path)): bool(crops) for path, crops in self._database.run("SELECT * FROM roots")}

    def footage(self) -> Footage:
        """The cameras, sources and clocks as they now are."""
        revision = self.revision()[1]
        if not self._known or revision != self._known[0]:
            self._known = revision, Footage(self._database)
        return self._known[1]

    def revision(self) -> tuple[int, int]:
        """Changes whenever the sightings, the footage or the clocks do."""
        sightings_revision, footage_revision = self._database.run(
            "SELECT revision, footage_revision FROM state"
        ).fetchone()
        return sightings_revision, footage_revision

    def source_at(self, path: PathLike) -> Source:
        found = [
            source
            for source in self.footage().sources.values()
            if source.path == os.path.abspath(path) and not source.replaced
        ]
        if not found:
            raise WrongCallError(f"{path} is not a source in this case.")
        return found[0]

    def anchors(self) -> list[tuple[Source, float, datetime]]:
        rows, known = self._database.run("SELECT * FROM anchors ORDER BY moment"), self.footage().sources
        return [(known[source], seconds, datetime.fromisoformat(moment)) for source, seconds, moment in rows]

    def omissions(self) -> list[Omission]:
        """Footage that could not be read, in whole or in part, and the other files that were left out."""
        return sources.damaged(self._database) + sources.omissions(self._database)

    def coverage(self) -> dict[int, list[Span]]:
        """For each scanned video's id, the seconds in which frames were seen."""
        return sources.coverage(self._database)

    def timeline(self) -> list[Lane]:
        return lanes(self.footage(), self.coverage())

    def probe(self, picture: PathLike | bytes, *, crop: bool = False, name: str = "") -> Probe:
        """A probe of the largest vehicle in a picture; with `crop`, of the whole picture."""
        from roadsight.case.probes import make_probe

        source = picture if isinstance(picture, bytes) else Path(picture)
        return make_probe(
            source, name or ("picture" if isinstance(source, bytes) else str(source)), self._at_once, crop=crop
        )

    def probe_of(self, sighting: int) -> Probe:
        jpeg = self.best_shot(sighting)
        return Probe(f"sighting {sighting}", jpeg, sha256(jpeg).hexdigest(), sighting=sighting)

    def search(self, query: Query, *, methods: Methods | None = None, log: bool = True) -> Hits:
        """Rank or list the sightings. `log` is off only when a view refreshes a search already made."""
        with self._database.transaction(writing=False):
            searcher = Searcher(self._database, self._at_once, self._catalogue.gallery(), self.footage(), self._read)
        hits = searcher.search(query, methods)
        if log and (query.probes or query.settings().keys() != {"mode"}):
            probes = [{"name": probe.name, "sha256": probe.sha256, "box": probe.box} for probe in query.probes]
            audit.record(self._database, "searched", probes=probes, settings=query.settings(), name=query.name)
        return hits

    def sighting(self, key: int) -> Sighting:
        return self._read([judgements.current_id(self._database, key)])[0]

    def _read(self, keys: list[int]) -> list[Sighting]:
        # Indexing may have moved a sighting into a source that is newer than the search which found it.
        with self._database.transaction(writing=False):
            return sightings.read(self._database, self.footage(), keys)

    def shots(self, sighting: int) -> list[Shot]:
        """Best first."""
        return list(sightings.shots_of(self._database, judgements.current_id(self._database, sighting)).values())

    def best_shot(self, sighting: int) -> bytes:
        """A JPEG at the footage's own resolution."""
        statement = "SELECT jpeg FROM shots WHERE id = (SELECT best_shot FROM sightings WHERE id = ?)"
        return bytes(self._database.value(statement, judgements.current_id(self._database, sighting)))

    def detections(self, sighting: int) -> list[Detection]:
        return sightings.detections_of(self._database, judgements.current_id(self._database, sighting))

    def file_of(self, source: Source) -> Path:
        """Where the source's bytes can be read now. Raises UnreadableError if they have gone or changed."""
        from roadsight.case.playback import unchanged_path

        return unchanged_path(source, self.footage().copies.get(source.id, []))

    def frames(self, source: Source, seconds: float, step: int = 0) -> Iterator[tuple[float, Picture]]:
        """Each frame and its time, from the one on show at `seconds`, or the one before (-1) or after (1)."""
        from roadsight.case.playback import frames_from

        return frames_from(self._database, source, self.file_of(source), seconds, step)

    def frame(self, source: Source, seconds: float, step: int = 0) -> tuple[float, Picture]:
        for frame in self.frames(source, seconds, step):
            return frame
        raise UnreadableError(f"{source.path} has no frame that can be decoded at {seconds:.2f} s or after.")

    def crops(self, detections: list[Detection]) -> Iterator[tuple[Detection, Picture]]:
        """Each detection cut from its frame."""
        from roadsight.case.playback import crops_of

        for key, own in groupby(detections, lambda detection: detection.source_id):
            source = self.footage().sources[key]
            yield from crops_of(self._database, source, self.file_of(source), list(own))

    def searches(self) -> dict[str, str]:
        """The saved searches' names, each with its notes."""
        return dict(self._database.run("SELECT name, notes FROM searches ORDER BY id").fetchall())

    def saved_search(self, name: str) -> Query:
        return judgements.saved_search(self._database, name)

    def export(
        self, hits: Hits, file: PathLike, *, overwrite: bool = False, on_progress: OnProgress = quietly
    ) -> list[Path]:
        """Write a hit list in the format of the file's ending: csv, xlsx, json or pdf. Returns every file written."""
        from roadsight.case.exporting import export_hits

        return self._logged_export(export_hits(self, hits, Path(file), overwrite=overwrite, on_progress=on_progress))

    def export_footage(
        self,
        sighting: int,
        file: PathLike,
        *,
        seconds: float | None = None,
        source: int | None = None,
        overwrite: bool = False,
        on_progress: OnProgress = quietly,
    ) -> list[Path]:
        """Write a sighting's frame (png), or its clip with no re-encoding (mkv or mp4).

        The frame is the best shot's, unless `seconds` names another, in the `source` of that id.
        """
        from roadsight.case.exporting import export_footage

        seen = self.sighting(sighting)
        seen = replace(seen, source=self.footage().sources[source]) if source else seen
        return self._logged_export(
            export_footage(
                self, self._database, seen, Path(file), seconds, overwrite=overwrite, on_progress=on_progress
            )
        )

    def _logged_export(self, written: dict[Path, str]) -> list[Path]:
        # The last file is the manifest, which holds the hashes of all the others.
        files = list(written)
        audit.record(self._database, "exported", files={str(file): written[file] for file in (files[0], files[-1])})
        return files

    def log(self) -> list[audit.Entry]:
        return audit.entries(self._database)

    def verify(self, on_progress: OnProgress = quietly) -> list[str]:
        """Each source that changed or is missing, and any break in the log. Empty if all is well."""
        from roadsight.case.integrity import faults

        found = faults(self._database, list(self.footage().sources.values()), on_progress)
        audit.record(self._database, "verified", faults=len(found))
        return found
