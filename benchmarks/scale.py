"""Search and the everyday commands on a small and a very large case, made by perturbing real templates."""

import sqlite3
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import faiss
import numpy as np

from benchmarks.timing import ROADSIGHT, median_seconds, run_command
from benchmarks.window import time_window
from roadsight import Case, IndexOptions, Query
from roadsight.case.searching import default_methods
from roadsight.templates import ENCODERS, KINDS, WIDTHS, as_bytes, unit

NOISE = 1.0  # against a template of length 1, which leaves a copy about as alike as another view is
BATCH = 50_000


def grow(folder: Path, total: int) -> None:
    """Add perturbed copies of the real sightings. They share their originals' shots and detections."""
    random = np.random.default_rng(0)
    with closing(sqlite3.connect(folder / "case.sqlite")) as database, database:
        real = [key for (key,) in database.execute("SELECT id FROM sightings WHERE listed ORDER BY id LIMIT 200")]
        count, last = database.execute("SELECT sum(listed), max(id) FROM sightings").fetchone()
        revision = database.execute("UPDATE state SET revision = revision + 1 RETURNING revision").fetchone()[0]
        kept = "listed, source_id, best_shot, seconds, first, last, monochrome, direction, cells, classes"
        for start in range(last + 1, last + 1 + total - count, BATCH):
            ids = range(start, min(start + BATCH, last + 1 + total - count))
            picks = random.integers(len(real), size=len(ids))
            pairs = [(key, real[pick]) for key, pick in zip(ids, picks, strict=True)]
            database.executemany(
                (
                    f"INSERT INTO sightings (id, revision, {kept}) SELECT ?, {revision}, {kept} FROM sightings WHERE "
                    "id = ?"
                ),
                pairs,
            )
            tracked = "source_id, first, last, looks, detections"
            database.executemany(
                (
                    f"INSERT INTO tracks (sighting_id, {tracked}) SELECT ?, {tracked} FROM tracks WHERE sighting_id "
                    "= ? LIMIT 1"
                ),
                pairs,
            )
            for encoder in ENCODERS:
                asked = (
                    f"SELECT model, classes, {', '.join(KINDS)} FROM descriptions WHERE sighting_id = ? AND encoder = ?"
                )
                rows = [database.execute(asked, (key, encoder)).fetchone() for key in real]
                columns = [[rows[pick][place] for pick in picks] for place in (0, 1)]
                for place, kind in enumerate(KINDS, 2):
                    if kind == "drift" or not (width := WIDTHS[encoder][kind]):
                        columns.append([rows[pick][place] for pick in picks])
                        continue
                    templates = unit(np.array([np.frombuffer(row[place], np.int8) for row in rows], np.float32))[picks]
                    noise = random.standard_normal(templates.shape, np.float32) * np.float32(NOISE / width**0.5)
                    columns.append(list(map(bytes, as_bytes(unit(templates + noise)))))
                database.executemany(
                    f"INSERT INTO descriptions VALUES (?, '{encoder}', ?, ?, ?, ?, ?, ?, ?)",
                    zip(ids, *columns, strict=True),
                )


def _flat_scan(case: Case, kind: str) -> Callable[[], object]:
    """Over the templates that the search compares, which for shape include the colour's."""
    gallery = case._catalogue.gallery()
    parts = [gallery.templates[encoder][kind] for encoder in ENCODERS] + [gallery.colours] * (kind == "shape")
    index = faiss.IndexFlatIP(sum(part.parts[0].shape[1] for part in parts))
    for rows in np.array_split(np.arange(len(gallery.ids)), 20):
        index.add(block := np.hstack([part[rows] for part in parts], dtype=np.float32))
    return lambda: index.search(block[:1], 100)


def _searches(case: Case, probes: list) -> Iterator[dict[str, object]]:
    camera, exact = case.search(Query())[0].sighting.camera, replace(default_methods(case.models), exact=True)
    flat = {kind: _flat_scan(case, kind) for kind in ("identity", "shape", "text")}
    narrow = Query(cameras=[camera], after=datetime(2000, 1, 1))
    for name, kind, query in (
        ("identity", "identity", Query()),
        ("identity, one camera and a time", "identity", narrow),
        ("lookalike", "shape", Query(mode="lookalike")),
        ("lookalike, one camera and a time", "shape", replace(narrow, mode="lookalike")),
        ("mix-mode, red", "shape", Query(mode="shape", colours=["red"])),
        ("mix-mode, white", "shape", Query(mode="shape", colours=["white"])),
        ("words", "text", Query(text="white van")),
    ):
        kept, times = [], []
        for asked in [query] if query.text else [replace(query, probes=[probe]) for probe in probes]:
            quick, full = (set(case.search(asked, methods=methods, log=False).ids) for methods in (None, exact))
            kept.append(len(quick & full) / len(full))
            times.append([median_seconds(work) for work in (partial(case.search, asked, log=False), flat[kind])])
        seconds, flat_seconds = np.median(times, axis=0)
        figures = {
            "ms": seconds * 1000,
            "flat scan ms": flat_seconds * 1000,
            "ratio": seconds / flat_seconds,
            "% of the exact top 100": 100 * np.mean(kept),
        }
        yield {"search": name} | {key: round(float(value), 2) for key, value in figures.items()}


def run(options: Namespace, scratch: Path) -> Iterator[dict[str, object]]:
    folder, footage = scratch / "case", options.footage[0]
    with Case.open(folder, create=True) as case:
        case.index([footage])
        hits = case.search(Query(top=0))
        probes = [case.probe(case.best_shot(hit.sighting.id), crop=True) for hit in hits[:: len(hits) // 10 + 1]]
        shots = sum(len(shot.jpeg) for hit in hits for shot in case.shots(hit.sighting.id)) / len(hits)
    (picture := scratch / "probe.jpg").write_bytes(probes[0].picture)
    for total in (1000, options.sightings):
        grow(folder, total)
        with Case.open(folder) as case:
            case.index(options=IndexOptions())
        with Case.open(folder) as case:
            yield from ({"sightings": total} | figures for figures in _searches(case, probes))
        commands = {
            "start-up": ["--help"],
            "search": ["search", folder, picture, "--crops"],
            "export": ["export", folder, scratch / f"{total}.csv", picture, "--crops"],
            "index again": ["index", folder, footage],
            "list": ["list", folder],
        }
        stored = sum(file.stat().st_size for file in folder.rglob("*")) / total
        yield {
            "sightings": total,
            "bytes a sighting, less shots": round(stored),
            "bytes of shots a real sighting": round(shots),
        }
        yield {
            "sightings": total,
            "seconds, MB": {name: run_command(*ROADSIGHT, *words) for name, words in commands.items()},
        }
        yield {"sightings": total, "window": time_window(folder, scratch)}
