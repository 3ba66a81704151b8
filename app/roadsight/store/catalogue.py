"""Keeps the arrays that a search scans in step with the database.

A large case has a snapshot of them on disk, which is mapped and not read. Whatever changed after the
snapshot is read from the database, so the snapshot can be deleted at any time.
"""

import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadsight.store.database import Database
from roadsight.templates import (
    CELLS,
    ENCODERS,
    KINDS,
    SKETCHED,
    VIEW,
    WIDTHS,
    Encoder,
    Gallery,
    Rows,
    as_bytes,
    as_sketch,
    colour_template,
)

Columns = dict[str, NDArray[Any]]
SNAPSHOT_AFTER = 5_000  # changed sightings
_BATCH = 20_000
_SKETCHED = [f"{encoder}_{kind}" for encoder, kind in SKETCHED]
_PLAIN = {
    "id": "i8",
    "listed": "?",
    "source_id": "i4",
    "seconds": "f4",
    "first": "f4",
    "last": "f4",
    "monochrome": "?",
    "direction": "i1",
}


class Catalogue:
    def __init__(self, database: Database, models: dict[Encoder, str]) -> None:
        self._database, self._models, self._lock = database, models, threading.Lock()
        self._widths = {"cells": CELLS * CELLS // 8, "classes": VIEW.stop}
        self._widths |= {f"{encoder}_{kind}": WIDTHS[encoder][kind] for encoder in ENCODERS for kind in KINDS}
        self._name = "-".join([database.value("SELECT identity FROM state"), *(models[e][:12] for e in ENCODERS)])
        self._forget()

    def _forget(self) -> None:
        self._taken = self._revision = -1
        self._base, self._tail = self._columns([]), self._columns([])
        self._sketches = {name: as_sketch(self._base[name]) for name in _SKETCHED}
        self._gallery: Gallery | None = None

    def gallery(self) -> Gallery:
        with self._lock, self._database.transaction(writing=False):
            revision = self._database.value("SELECT revision FROM state")
            if self._gallery is None:
                self._map_snapshot(revision)
            if self._gallery is None or revision != self._revision:
                self._gallery = self._catch_up()
                self._revision = revision
            return self._gallery

    def _snapshots(self) -> dict[int, Path]:
        return {int(folder.suffix[1:]): folder for folder in (self._database.folder / "index").glob(f"{self._name}.*")}

    def _map_snapshot(self, revision: int) -> None:
        for taken, folder in sorted(self._snapshots().items(), reverse=True):
            with suppress(OSError, ValueError, EOFError):  # damaged, or being replaced: the database has it all
                if taken <= revision:
                    self._base, self._sketches = (
                        {name: np.asarray(np.load(folder / f"{name}{ending}", mmap_mode="r")) for name in names}
                        for names, ending in ((self._base, ".npy"), (_SKETCHED, "_sketch.npy"))
                    )
                    self._taken = self._revision = taken
                    return

    def _catch_up(self) -> Gallery:
        fields = ", ".join(f"{encoder}.{kind}" for encoder in ENCODERS for kind in KINDS)
        joins = " ".join(
            f"LEFT JOIN descriptions AS {e} ON {e}.sighting_id = id AND {e}.encoder = '{e}' AND {e}.model = ?"
            for e in ENCODERS
        )
        statement = (
            f"SELECT {', '.join(_PLAIN)}, cells, sightings.classes, {fields} FROM sightings {joins} WHERE revision > ?"
        )
        cursor = self._database.run(statement, *(self._models[encoder] for encoder in ENCODERS), self._revision)
        parts = [self._tail, *map(self._columns, iter(lambda: cursor.fetchmany(_BATCH), []))]
        ids = np.concatenate([part["id"] for part in parts])
        newest = len(ids) - 1 - np.unique(ids[::-1], return_index=True)[1]
        self._tail = {name: np.concatenate([part.pop(name) for part in parts])[newest] for name in list(self._tail)}
        base, tail = self._base, self._tail
        both = {name: np.concatenate([base[name], tail[name]]) for name in (*_PLAIN, *ENCODERS)}
        both["listed"][: len(base["id"])] &= ~np.isin(base["id"], tail["id"])
        wide = {name: Rows([base[name], tail[name]]) for name in (*self._widths, "colours")}
        return Gallery(
            ids=both["id"],
            sources=both["source_id"],
            **{name: both[name] for name in ("listed", "seconds", "first", "last", "monochrome", "direction")},
            cells=wide["cells"],
            classes=wide["classes"],
            colours=wide["colours"],
            described={encoder: both[encoder] for encoder in ENCODERS},
            templates={encoder: {kind: wide[f"{encoder}_{kind}"] for kind in KINDS} for encoder in ENCODERS},
            sketches=dict(zip(SKETCHED, self._sketches.values(), strict=True)),
        )

    def _columns(self, rows: list[Any]) -> Columns:
        values = dict(zip([*_PLAIN, *self._widths], zip(*rows, strict=True), strict=False))
        columns = {name: np.array(values.get(name, ()), kind) for name, kind in _PLAIN.items()}
        for name, width in self._widths.items():
            blank = bytes(width)
            data = b"".join([blob or blank for blob in values.get(name, ())])
            columns[name] = np.frombuffer(data, np.uint8 if name in ("cells", "classes") else np.int8).reshape(
                len(rows), width
            )
        columns["colours"] = as_bytes(colour_template(columns["classes"]) / 2)
        return columns | {
            e: np.array([blob is not None for blob in values.get(f"{e}_identity", ())], bool) for e in ENCODERS
        }

    def save_snapshot(self) -> None:
        """Write a new snapshot if enough has changed to make opening the case slow. Only the indexer calls this."""
        listed, index = self.gallery().listed, self._database.folder / "index"
        changed = self._database.value(
            "SELECT count(*) FROM (SELECT 1 FROM sightings WHERE revision > ? LIMIT ?)", self._taken, SNAPSHOT_AFTER
        )
        if changed < SNAPSHOT_AFTER:
            return
        with self._lock:
            shutil.rmtree(partial := index / "partial", ignore_errors=True)
            partial.mkdir(parents=True)
            for name in self._base:
                values = np.concatenate([self._base[name], self._tail[name]])[listed]
                np.save(partial / f"{name}.npy", np.asfortranarray(values) if name == "classes" else values)
                if name in _SKETCHED:
                    np.save(partial / f"{name}_sketch.npy", as_sketch(values))
            shutil.rmtree(current := index / f"{self._name}.{self._revision}", ignore_errors=True)  # if damaged
            partial.rename(current)
            self._forget()
        for folder in set(index.iterdir()) - {current}:
            shutil.rmtree(folder, ignore_errors=True)  # Windows keeps a file that another program has mapped
