"""What users really hand over, and what becomes of it later."""

import os
import shutil
import socket
import sqlite3
import struct
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from conftest import FAST, fingerprint, sightings
from drawing import TRAFFIC, Car, portrait, write_video
from roadsight import Case, Query, RoadsightError
from roadsight.case import location
from roadsight.export.rows import time_basis, when
from roadsight.footage.containers import ip_camera_chunks
from roadsight.footage.survey import unwound


@pytest.fixture
def footage(street, tmp_path):
    return shutil.copytree(street, tmp_path / "footage")


def listing(folder):
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_whatever_is_left_out_is_listed_with_its_reason_and_nothing_is_touched(empty_case, footage):
    with socket.create_server(("127.0.0.1", 0)) as server:
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nhttp://127.0.0.1:{server.getsockname()[1]}/a.ts\n#EXT-X-ENDLIST\n".encode()
        files = {
            "Player.exe": b"MZ",
            "log.txt": b"x",
            "._a.mp4": b"x",
            "list.m3u8": playlist,
            "list.mp4": playlist,
            "empty.mp4": b"",
            "bad.jpg": b"x",
            "index.dat": bytes(999),
        }
        files |= {
            "join.avi": b"ffconcat version 1.0\nfile gate/20240305142200.mp4\n",
            "cut.mp4": (footage / "gate/20240305142200.mp4").read_bytes()[:5000],
        }
        for name, data in files.items():
            (footage / name).write_bytes(data)
        Image.fromarray(portrait("red")).save(footage / "gate/20240305142200.jpg")
        (footage / "gate/loop").symlink_to(footage)
        os.mkfifo(footage / "pipe.mp4")
        before, report = listing(footage), empty_case.index([footage], FAST)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    reasons = {
        os.path.basename(omission.path): (omission.failed, omission.reason) for omission in empty_case.omissions()
    }
    expected = {
        "Player.exe": (False, "a program"),
        "log.txt": (False, "not a video"),
        "._a.mp4": (False, "hidden"),
        "list.m3u8": (False, "playlist"),
        "index.dat": (False, "not a video"),
        "20240305142200.jpg": (False, "thumbnail"),
        "loop": (False, "already read"),
        "pipe.mp4": (False, "ordinary"),
        "list.mp4": (True, "playlist"),
        "join.avi": (True, "playlist"),
        "empty.mp4": (True, "empty"),
        "bad.jpg": (True, "not a JPEG"),
        "cut.mp4": (True, "cut off"),
    }
    assert reasons.keys() == expected.keys()
    assert [
        name
        for name, (failed, words) in expected.items()
        if reasons[name][0] != failed or words not in reasons[name][1]
    ] == []
    assert (len(report.failures), len(sightings(empty_case)), listing(footage)) == (5, 4, before)


def test_indexing_again_adds_only_what_is_new_and_a_copy_keeps_its_camera(empty_case, footage):
    empty_case.index([footage], FAST)
    before = fingerprint(empty_case)
    assert empty_case.index([footage], FAST).new_files == 0
    (footage / "backup").mkdir()
    shutil.copy(footage / "gate/20240305142200.mp4", footage / "backup/20240306090000.mp4")
    os.utime(footage / "yard/20240305142700.mp4")
    empty_case.index([footage], FAST)
    assert fingerprint(empty_case) == before
    copied = sightings(empty_case, cameras=["backup"], after=datetime(2024, 3, 6))
    assert [seen.copies for seen in copied] == [[(str(footage / "backup/20240306090000.mp4"), "backup")]] * 2
    write_video(footage / "gate/20240305142200.mp4", [Car("yellow", 1, 4)])
    empty_case.index([footage], FAST)
    assert [[seen.colour for seen in sightings(empty_case, cameras=[name])] for name in ("gate", "backup")] == [
        ["yellow"],
        ["red", "blue"],
    ]
    assert ["changed" in fault for fault in empty_case.verify()] == [True]


def test_a_moved_case_and_moved_footage_find_each_other_by_hash(empty_case, footage, tmp_path):
    empty_case.index([footage], FAST)
    before = [seen.id for seen in sightings(empty_case)]
    empty_case.close()
    moved = footage.rename(tmp_path / "other disk")
    with Case.open(empty_case.folder.rename(tmp_path / "moved case")) as case:
        assert [fault.endswith("missing.") for fault in case.verify()] == [True, True]
        case.index([moved], FAST)
        assert ([seen.id for seen in sightings(case)], case.verify()) == (before, [])
        assert case.frame(sightings(case)[0].source, 1)[0] == 1


def test_a_folder_reopens_its_own_case_and_never_anothers(footage, tmp_path, monkeypatch):
    monkeypatch.setattr(location.platformdirs, "user_documents_dir", lambda: tmp_path / "Documents")
    with Case.open(folder := location.case_folder_for(footage), create=True) as case:
        case.index([footage], FAST)
    assert folder == tmp_path / "Documents/footage.roadsight" == location.case_folder_for(footage)
    (tmp_path / "disk").mkdir()
    assert location.case_folder_for(footage.rename(tmp_path / "disk/footage")) == folder
    write_video(footage / "another.mp4", seconds=1)
    assert location.case_folder_for(footage).name == "footage 2.roadsight"


@pytest.mark.parametrize("name, options", [("cut.mp4", {"movflags": "faststart"}), ("holed.ts", {}), ("holed.mp4", {})])
def test_a_damaged_file_gives_what_it_can_and_shows_the_gap(empty_case, tmp_path, name, options):
    cars = [Car("red", 0, 3), Car("yellow", 4, 9), Car("white", 8, 13), Car("blue", 14, 17)]
    data = bytearray((path := write_video(tmp_path / name, cars, 17, rate=10, container_options=options)).read_bytes())
    start, stop = len(data) * 2 // 5, len(data) * 3 // 5
    path.write_bytes(data[:start] if name == "cut.mp4" else data[:start] + bytes(stop - start) + data[stop:])
    report = empty_case.index([path], FAST)
    found, (covered,) = sightings(empty_case), empty_case.coverage().values()
    assert found[0].colour == "red" and found[0].source.duration == pytest.approx(17, abs=0.2)
    assert 4 < sum(end - begin for begin, end in covered) < 15.5
    assert name == "cut.mp4" or (found[-1].colour == "blue" and 14 < found[-1].seconds < 17)
    assert len(report.failures) == 1


def test_an_assumed_rate_is_marked_and_the_users_replaces_it(empty_case, tmp_path):
    path = write_video(tmp_path / "20240305142200.mjpeg", TRAFFIC[:1], 4, rate=10, codec="mjpeg", pixels="yuvj420p")
    empty_case.index([path], FAST)
    (seen,) = sightings(empty_case)
    assert seen.source.duration == pytest.approx(1.6) and "assumed" in when(seen) and "assumed" in time_basis(seen)
    empty_case.index([path], replace(FAST, rate=10))
    (seen,) = sightings(empty_case)
    assert seen.source.duration == pytest.approx(4) and not seen.rate_assumed and empty_case.verify() == []


def test_an_ambiguous_date_stays_unknown_until_it_is_answered(empty_case, tmp_path):
    path = write_video(tmp_path / "Gate - 3-5-2024, 2.22.00pm.mp4", TRAFFIC[:1], 4, rate=10)
    empty_case.index([path], FAST)
    assert sightings(empty_case)[0].time is None
    empty_case.index([path], replace(FAST, dates="day-first"))
    assert sightings(empty_case)[0].source.start == datetime(2024, 5, 3, 14, 22)


def test_a_name_that_is_not_utf8_is_indexed_and_exported(empty_case, footage, tmp_path):
    (footage / "gate").rename(footage / os.fsdecode(b"Stra\xdfe"))
    assert empty_case.index([footage], FAST).failures == []
    assert empty_case.verify() == [] and len(sightings(empty_case)) == 4
    for ending in ("csv", "xlsx", "json", "pdf"):
        assert empty_case.export(empty_case.search(Query()), tmp_path / f"hits.{ending}")[0].stat().st_size


def test_a_case_from_a_newer_release_is_refused_untouched(case):
    case.close()
    with sqlite3.connect(case.folder / "case.sqlite") as connection:
        connection.execute("PRAGMA user_version = 99")
    connection.close()
    before = listing(case.folder)
    with pytest.raises(RoadsightError, match="newer Roadsight"):
        Case.open(case.folder)
    assert listing(case.folder) == before


def test_a_folder_of_footage_is_never_made_a_case(footage):
    with pytest.raises(RoadsightError, match="not a case"):
        Case.open(footage, create=True)


def test_a_stray_timestamp_moves_nothing_after_it():
    clock = np.array([10, 10.1, 500, 10.3, 10.4, 3, 3.1, 60])
    assert unwound(clock, clock) == pytest.approx([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 57.5])


@given(st.lists(st.integers(-(2**33), 2**33), min_size=1, max_size=40).map(lambda ticks: np.array(ticks) / 90000))
def test_time_never_goes_back(clock):
    times = unwound(clock, clock)
    assert times[0] == 0 and (np.diff(times) >= 0).all()


@given(
    st.lists(
        st.one_of(
            st.binary(max_size=30), st.builds(lambda n: struct.pack("<4sIII", b"HXVF", n, 0, 1), st.integers(0, 40))
        ),
        max_size=12,
    ).map(b"".join)
)
def test_the_ip_camera_parser_stays_inside_any_file(data):
    for position, _, _, payload in ip_camera_chunks(data):
        assert data[position : position + 4] == b"HXVF" and data[position + 16 :].startswith(payload)
