"""Crashes, full disks, rivals and clusters. benchmarks/faults.py repeats the kill a hundred times."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace

import psutil
import pytest

from conftest import FAST, fingerprint, sightings
from drawing import Car, write_video
from roadsight import CancelledError, Case, Query, RoadsightError
from roadsight.indexing import jobs
from roadsight.store import descriptions

REAL_SCAN = jobs.scan_video


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    for number, colour in enumerate(("red", "blue", "yellow", "black")):
        cars = [Car("white", parked=0.1, lane=0.5), *(Car(colour, start, start + 3, 0.9) for start in (3.5, 9, 14))]
        write_video(folder / "road" / f"2024030510{number // 3:02}{number % 3 * 20:02}.mp4", cars, 20, rate=10)
    return folder


@pytest.fixture(scope="module")
def unbroken(footage, street, tmp_path_factory):
    with Case.open(tmp_path_factory.mktemp("unbroken"), create=True) as case:
        case.index([street, footage], FAST)
        assert len(sightings(case)) == 4 + 12 + 1
        return fingerprint(case)


@pytest.fixture
def judged(case):
    case.edit.save_search(Query(name="kept"))
    case.edit.judge("kept", sightings(case)[0].id, "confirmed")
    return case


def assert_whole_and_resumable(case, footage, unbroken):
    with closing(sqlite3.connect(case.folder / "case.sqlite")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    with Case.open(case.folder) as reopened:
        assert reopened.search(Query(name="kept"))[0].verdict == "confirmed"
        assert reopened.index([footage], FAST).failures == []
        assert fingerprint(reopened) == unbroken


def indexer(case, footage, *prefix):
    return psutil.Popen(
        [*prefix, sys.executable, "-m", "roadsight", "index", case.folder, footage, "--fast"],
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for_news(case, process):
    revision, deadline = case.revision(), time.monotonic() + 60
    while case.revision() == revision and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_killed_indexer_takes_its_workers_and_resumes(judged, footage, unbroken):
    workers = []
    for delay in (0, 0.1, 0.3):
        process = indexer(judged, footage)
        wait_for_news(judged, process)
        time.sleep(delay)
        with suppress(psutil.NoSuchProcess):
            workers += process.children()
            process.kill()
        process.communicate(timeout=30)  # the workers hold the same pipe, so this ends only when they have gone
    assert workers
    assert_whole_and_resumable(judged, footage, unbroken)


def test_a_second_program_can_search_but_not_index(judged, footage, red_car):
    process = indexer(judged, footage)
    wait_for_news(judged, process)
    with pytest.raises(RoadsightError, match="already being indexed"):
        judged.index([footage], FAST)
    assert judged.search(Query([judged.probe(red_car)]))[0].sighting.colour == "red"
    assert process.wait(120) == 0


def test_cancelling_keeps_what_was_found(judged, footage, unbroken):
    def cancel(progress):
        if progress.done:
            raise CancelledError

    with pytest.raises(CancelledError):
        judged.index([footage], FAST, cancel)
    assert_whole_and_resumable(judged, footage, unbroken)


def test_each_sighting_is_described_once(case, large_model, monkeypatch):
    saved, save = [], descriptions.save
    monkeypatch.setattr(descriptions, "save", lambda *arguments: (saved.append(arguments[1]), save(*arguments)))
    case.index()
    assert sorted(saved) == sorted(seen.id for seen in sightings(case))


def crashing_scan(path, stretch, models):
    if path.name == "20240305100020.mp4" and stretch.start == 0:
        os.abort()
    return REAL_SCAN(path, stretch, models)


def test_a_crash_in_the_decoder_costs_only_its_own_stretch(judged, footage, unbroken, monkeypatch):
    monkeypatch.setattr(jobs, "scan_video", crashing_scan)
    (failure,) = judged.index([footage], FAST).failures
    assert failure.path.endswith("20240305100020.mp4") and "crashed" in failure.reason
    assert [round(end - start) for start, end in judged.timeline()[1].gaps] == pytest.approx([5], abs=1)
    monkeypatch.undo()
    assert_whole_and_resumable(judged, footage, unbroken)


def test_a_disk_that_fills_gives_a_message_and_loses_nothing(judged, footage, unbroken):
    judged.close()
    process = indexer(judged, footage, "sh", "-c", 'trap "" XFSZ; ulimit -f 3000; exec "$@"', "sh")
    message = process.communicate(timeout=120)[1]
    assert process.returncode == 1 and "not full" in message and "Traceback" not in message
    assert_whole_and_resumable(judged, footage, unbroken)


def test_a_source_that_disappears_is_named_and_finished_when_it_is_back(judged, footage, unbroken, tmp_path):
    copy = shutil.copytree(footage, tmp_path / "stick")

    def unplug(progress):
        if progress.done and copy.exists():
            copy.rename(tmp_path / "away")

    failures = judged.index([copy], replace(FAST, workers=1), unplug).failures
    assert failures and all("disk is connected" in failure.reason for failure in failures)
    assert_whole_and_resumable(judged, (tmp_path / "away").rename(copy), unbroken)


def test_a_cluster_that_loses_a_worker_gives_the_same_sightings(judged, footage, unbroken):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as cluster:
        victims = [psutil.Process(cluster.workers[0].pid)]

        def kill_one(progress):
            if progress.done and victims:
                victims.pop().kill()

        assert judged.index([footage], replace(FAST, cluster=cluster.scheduler_address), kill_one).failures == []
    assert not victims and fingerprint(judged) == unbroken


def test_a_local_run_opens_no_socket(empty_case, street, large_model):
    def look(progress):
        for process in (own := psutil.Process(), *own.children(recursive=True)):
            with suppress(psutil.Error):
                seen.update(process.net_connections("inet"))

    seen = set()
    look(None)
    before = set(seen)
    empty_case.index([street], on_progress=look)
    assert seen == before and empty_case.search(Query()).half_described == 0
