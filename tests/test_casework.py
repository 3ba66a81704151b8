"""Searching, judging and clocks, through the library."""

import sqlite3
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from shutil import copyfile
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from conftest import FAST, sightings
from drawing import Car, write_video
from roadsight import Case, Models, Query, Region, RoadsightError
from roadsight.bundled import MODELS
from roadsight.case.timeline import FoldedAxis
from roadsight.search import ranking
from roadsight.store import catalogue
from roadsight.store.clocks import recorded_starts


def described(hits):
    return [(hit.sighting.camera, hit.sighting.colour) for hit in hits]


@pytest.mark.parametrize("mode", ["identity", "lookalike"])
def test_a_picture_finds_both_appearances(case, red_car, mode):
    assert set(described(case.search(Query([case.probe(red_car)], mode, top=2)))) == {("gate", "red"), ("yard", "red")}


def test_mix_mode_finds_the_model_in_another_colour(case, red_car):
    assert described(case.search(Query([case.probe(red_car)], "shape", colours={"blue"}))) == [("gate", "blue")]


@pytest.mark.parametrize("filters, colours", [
    ({}, ["red", "blue", "white", "red"]),
    ({"cameras": ["yard"]}, ["white", "red"]),
    ({"not_colours": ["red"]}, ["blue", "white"]),
    ({"after": datetime(2024, 3, 5, 14, 22, 4), "before": datetime(2024, 3, 5, 14, 27, 0, 500000)}, ["blue", "white"]),
    ({"directions": ["left"]}, ["blue"]),
    ({"motion": "parked"}, ["white"]),
    ({"types": ["bus"]}, []),
    ({"views": ["front-side"]}, []),
    ({"views": ["side"]}, ["red", "blue", "white", "red"]),
    ({"region": Region("gate", (0.4, 0.7, 0.2, 0.25))}, ["blue"]),
])  # fmt: skip
def test_filters_work_with_no_probe(case, filters, colours):
    assert sorted(seen.colour for seen in sightings(case, **filters)) == sorted(colours)


@pytest.mark.parametrize(
    "pattern, found", [("ab12cde", 1), ("AB*", 1), ("*1? C*", 1), ("AB12CD7", 1), ("AB12", 0), ("%", 0), ("[A]*", 0)]
)
def test_a_typed_plate_is_found_with_wildcards(case, pattern, found):
    case.edit.plate(sightings(case)[0].id, "AB12 CD?")
    assert len(sightings(case, plate=pattern)) == found


def test_verdicts_reorder_the_hits_and_survive_new_footage_and_new_models(case, red_car, tmp_path):
    query = Query([case.probe(red_car)], name="van'; DROP TABLE verdicts; --", cameras=("gate", "yard"))
    case.edit.save_search(query)
    first, *_, last = (hit.sighting.id for hit in case.search(query))
    case.edit.judge(query.name, first, "rejected")
    case.edit.judge(query.name, last, "confirmed", "dent")
    case.edit.camera("gate", name="north gate")
    case.index([write_video(tmp_path / "new.mp4", [Car("yellow", 0, 3)], 3)], FAST)
    (tmp_path / "models").mkdir()
    (tmp_path / "models/small-encoder.onnx").write_bytes(
        (MODELS / "small-encoder.onnx").read_bytes() + b"\x32\x01x"
    )  # a new doc string
    (tmp_path / "new.mp4").unlink()
    with Case.open(case.folder, models=Models(tmp_path / "models")) as renewed:
        assert renewed.search(Query(query.probes)).undescribed == 5
        renewed.catch_up()
        hits = renewed.search(renewed.saved_search(query.name))
        assert [(hit.sighting.id, hit.verdict, hit.note) for hit in (hits[0], hits[-1])] == [
            (last, "confirmed", "dent"),
            (first, "rejected", ""),
        ]
        assert (len(hits), len(renewed.search(Query(query.probes)))) == (4, 5)
        assert len(renewed.search(replace(hits.query, confirmed_only=True))) == 1


def test_a_snapshot_gives_the_same_list_and_can_be_damaged_or_out_of_date(case, red_car, tmp_path, monkeypatch):
    query = Query([case.probe(red_car)], "lookalike")
    listing = lambda opened: [(hit.sighting.id, hit.score) for hit in opened.search(query)]  # noqa: E731
    before = listing(case)
    monkeypatch.setattr(catalogue, "SNAPSHOT_AFTER", 1)
    case.index(options=FAST)
    monkeypatch.undo()
    monkeypatch.setattr(ranking, "SEARCHED_EXACTLY", 0)
    with Case.open(case.folder) as reopened:
        assert listing(reopened) == before
        case.index([write_video(tmp_path / "new.mp4", [Car("yellow", 0, 3)], 3)], FAST)
        grown = listing(reopened)
    assert len(grown) == 5
    (damaged,) = case.folder.glob("index/*/small_shape.npy")
    damaged.write_bytes(b"")
    with Case.open(case.folder) as reopened:
        assert listing(reopened) == grown
        monkeypatch.setattr(catalogue, "SNAPSHOT_AFTER", 3)
        reopened.index(options=FAST)
    assert [len(np.load(file)) for file in case.folder.glob("index/*/small_shape.npy")] == [5]


def test_hits_can_still_be_read_after_a_new_file_has_taken_over_their_sighting(case, street, tmp_path):
    hits = case.search(Query(motion="parked"))
    write_video(tmp_path / "more/yard/20240305142706.mp4", [Car("white", parked=0.1, lane=0.5)], 3, size=(960, 540))
    case.index([tmp_path / "more"], FAST)
    assert hits[0].sighting.source.path.endswith("142706.mp4") and hits[0].sighting.first == pytest.approx(-6)


def test_zone_and_correction_change_the_time_but_not_what_was_recorded(case):
    case.edit.camera("gate", zone="Europe/Berlin", correction=-90)
    clock = sightings(case, cameras=["gate"])[0].clock
    assert (clock.recorded(5).isoformat(), clock.corrected(5).isoformat()) == (
        "2024-03-05T14:22:05",
        "2024-03-05T14:20:35+01:00",
    )


def test_anchors_follow_a_drift_and_a_reset(case, street):
    gate, yard = (case.source_at(next((street / name).iterdir())) for name in ("gate", "yard"))
    case.edit.source(yard, camera="gate", start=datetime(2024, 3, 5, 16, 22))
    corrected = lambda source, seconds: f"{case.footage().clocks[source.id].corrected(seconds):%H:%M:%S.%f}"[:10]  # noqa: E731
    case.edit.anchor(gate, 0, datetime(2024, 3, 5, 14, 22, 30))
    assert corrected(yard, 0) == "16:22:30.0"
    case.edit.anchor(gate, 5, datetime(2024, 3, 5, 14, 22, 36))
    assert corrected(gate, 2.5) == "14:22:33.0"
    case.edit.anchor(yard, 1, datetime(2024, 3, 5, 15, 0, 1))
    assert (corrected(yard, 3), corrected(gate, 0)) == ("15:00:03.0", "14:22:30.0")


def test_a_file_between_two_anchored_ones_gets_a_share_of_the_drift(empty_case, tmp_path):
    paths = [
        write_video(tmp_path / "door" / f"20240305{hour}0000.mp4", [], hour / 10, rate=10) for hour in (10, 11, 14)
    ]
    empty_case.index([tmp_path / "door"], FAST)
    first, middle, last = map(empty_case.source_at, paths)
    empty_case.edit.anchor(first, 0, datetime(2024, 3, 5, 10, 0, 0))
    empty_case.edit.anchor(last, 0, datetime(2024, 3, 5, 14, 0, 8))
    assert f"{empty_case.footage().clocks[middle.id].corrected(0):%T}" == "11:00:02"
    assert [round(end - start) for start, end in empty_case.timeline()[0].gaps] == [3601, 10805]


def test_a_year_with_no_footage_takes_little_of_the_timeline():
    axis = FoldedAxis([(0, 60), (30, 100), (3e7, 3e7 + 100)])
    assert (axis.starts, axis.place(3e7 + 50), axis.instant(50)) == ([0, 150], 200, 50)


def test_the_hour_that_daylight_saving_repeats_keeps_its_order(case):
    template, minutes = sightings(case)[0].source, (-20, 10, 40, 5, 35, 65)
    starts = [datetime(2024, 10, 27, 2) + timedelta(minutes=minute) for minute in minutes]
    files = [
        replace(template, id=number, modified=number, start=start, duration=60) for number, start in enumerate(starts)
    ]
    instants = list(recorded_starts(files, ZoneInfo("Europe/Berlin")).values())
    assert [(instant - instants[0]) / 60 for instant in instants] == [0, 30, 60, 85, 115, 145]


@pytest.mark.parametrize("change", [{"zone": "Mars"}, {"name": "yard"}, {"name": " "}, {"correction": float("nan")}])
def test_a_bad_edit_changes_nothing(case, change):
    before = case.log()
    with pytest.raises(RoadsightError):
        case.edit.camera("gate", **change)
    assert case.log() == before


def test_the_log_records_the_work_and_verify_finds_an_altered_entry(case, red_car, tmp_path):
    case.edit.save_search(query := Query([case.probe(red_car)], name="a"))
    case.edit.judge("a", (hits := case.search(query))[0].sighting.id, "confirmed")
    case.edit.camera("gate", correction=1)
    case.export(hits, tmp_path / "hits.csv")
    assert [entry.action for entry in case.log()] == [
        "indexed",
        "saved search",
        "searched",
        "judged",
        "edited camera",
        "exported",
    ]
    assert case.verify() == []
    with sqlite3.connect(case.folder / "case.sqlite") as connection:
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            connection.execute("DELETE FROM log")
        connection.executescript("DROP TRIGGER log_is_not_edited; UPDATE log SET user = 'other' WHERE number = 4")
    assert case.verify() == ["The log was altered at or just before entry 4."]


@pytest.mark.parametrize(
    "stored", sorted((Path(__file__).parent / "cases").glob("*.sqlite")), ids=lambda file: file.stem
)
def test_a_case_of_each_format_opens_whole(stored, tmp_path):
    copyfile(stored, tmp_path / "case.sqlite")
    with Case.open(tmp_path) as case:
        case.catch_up()
        hits = case.search(case.saved_search("red car"))
        assert (len(hits), hits[0].verdict, hits[0].note, hits[0].sighting.plate) == (
            4,
            "confirmed",
            "dent",
            "AB12 CDE",
        )
        assert f"{hits[0].sighting.clock.corrected(0):%F %T%z}" == "2024-03-05 14:23:00+0100"
        assert case.detections(hits[0].sighting.id) and not [fault for fault in case.verify() if "missing" not in fault]
