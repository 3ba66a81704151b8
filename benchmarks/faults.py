"""Kills the indexer at random moments, and checks the case after each."""

import random
import shutil
import sqlite3
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.timing import ROADSIGHT
from roadsight import Case, IndexOptions, Query


def _contents(case: Case) -> list[tuple[object, ...]]:
    seen = [hit.sighting for hit in case.search(Query(top=0))]
    return sorted((s.source.path, s.first, s.last, s.box, s.classes, len(case.detections(s.id))) for s in seen)


def run(options: Namespace, scratch: Path) -> Iterator[dict[str, object]]:
    """Each case is killed again and again until a run ends by itself, and is then compared with an unbroken one."""
    footage, chance, kills, rounds = options.footage[0], random.Random(0), 0, 0
    with Case.open(scratch / "unbroken", create=True) as case:
        case.index([min(footage.glob("*.mp4"), key=lambda file: file.stat().st_size)], IndexOptions(fast=True))
        case.edit.save_search(Query(name="kept"))
        case.edit.judge("kept", case.search(Query())[0].sighting.id, "confirmed")
    shutil.copytree(scratch / "unbroken", scratch / "start")
    with Case.open(scratch / "unbroken") as case:
        case.index([footage], IndexOptions(fast=True))
        expected = _contents(case)
    while kills < options.kills:
        folder, rounds = shutil.copytree(scratch / "start", scratch / f"round-{rounds}"), rounds + 1
        while True:
            process = subprocess.Popen([*ROADSIGHT, "index", folder, footage, "--fast"], stderr=subprocess.DEVNULL)
            with suppress(subprocess.TimeoutExpired):
                assert process.wait(chance.uniform(0.3, 2.5) if kills < options.kills else None) == 0
                break
            process.kill()
            process.wait()
            kills += 1
            with closing(sqlite3.connect(folder / "case.sqlite")) as connection:
                assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            with Case.open(folder) as case:
                assert case.search(Query(name="kept"))[0].verdict == "confirmed"
        with Case.open(folder) as case:
            assert _contents(case) == expected
    yield {"kills, each leaving a whole case with its verdict": kills, "cases resumed to the unbroken result": rounds}
