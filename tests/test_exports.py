import csv
import json
import subprocess

import numpy as np
import openpyxl
import pypdf
import pytest

from conftest import sightings
from roadsight import CancelledError, Query, RoadsightError
from roadsight.footage.stills import read_picture

FORMULA, MARKUP = "=cmd|' /C calc'!A0", "<b>dent</b> & 车"


@pytest.fixture
def hits(case, red_car):
    case.edit.camera("gate", name=FORMULA, correction=60)
    case.edit.save_search(query := Query([case.probe(red_car)], name="red car"))
    seen = sightings(case, cameras=[FORMULA])[0]
    case.edit.judge("red car", seen.id, "confirmed", MARKUP)
    case.edit.plate(seen.id, "+44 0123")
    return case.search(query)


@pytest.fixture
def out(tmp_path):
    (folder := tmp_path / "out").mkdir()
    return folder


def test_csv_has_both_times_and_inert_text_and_its_best_shots(case, hits, out):
    case.export(hits, out / "hits.csv")
    with (out / "hits.csv").open(encoding="utf-8-sig", newline="") as file:
        first, *others = csv.DictReader(file)
    assert [first[name] for name in ("rank", "camera", "colour", "plate", "note", "time_from")] == [
        "1",
        f"'{FORMULA}",
        "red",
        "'+44 0123",
        MARKUP,
        "file name",
    ]
    assert (first["recorded_time"][:18], first["time"][:18], len(others)) == (
        "2024-03-05T14:22:0",
        "2024-03-05T14:23:0",
        3,
    )
    assert (out / first["best_shot"]).read_bytes() == case.best_shot(hits[0].sighting.id)


def test_xlsx_has_pictures_and_no_formula(case, hits, out):
    sheet = openpyxl.load_workbook(case.export(hits, out / "hits.xlsx")[0])["Hits"]
    assert (sheet["D2"].value, sheet["D2"].data_type, len(sheet._images)) == (FORMULA, "s", 4)


def test_json_has_the_search_and_its_hits(case, hits, out):
    document = json.loads(case.export(hits, out / "hits.json")[0].read_text())
    assert (document["search"], document["hits"][0]["camera"], len(document["hits"])) == ("red car", FORMULA, 4)
    assert document["coverage"][1]["usable"] == ["2024-03-05 14:27:00 to 14:27:06"]


def test_the_pdf_shows_text_as_typed_with_the_route_coverage_and_hashes(case, hits, out):
    text = "".join(page.extract_text() for page in pypdf.PdfReader(case.export(hits, out / "hits.pdf")[0]).pages)
    for expected in (
        FORMULA,
        "<b>dent</b> &",
        "Route",
        "14:27:00 to 14:27:06",
        case.models.hash("detector.onnx"),
        hits[0].sighting.source.sha256,
    ):
        assert expected in text


@pytest.mark.parametrize("ending", ["csv", "xlsx", "json", "pdf"])
def test_sha256sum_accepts_the_manifests_even_with_no_hits(case, hits, out, ending):
    for name, listed in ((f"a\\ b.{ending}", hits), (f"none.{ending}", case.search(Query(colours=["green"])))):
        case.export(listed, out / name)
        for manifest in (f"{name}.sha256", f"{name}-files/sources.sha256"):
            assert (
                subprocess.run(["sha256sum", "--strict", "-c", manifest], cwd=out, capture_output=True).returncode == 0
            )


def test_an_export_never_overwrites_unasked_and_never_leaves_half(case, hits, out):
    def cancel(progress):
        if progress.done == 2:
            raise CancelledError

    (out / "hits.csv").write_text("mine")
    with pytest.raises(RoadsightError, match="already exists"):
        case.export(hits, out / "hits.csv")
    with pytest.raises(CancelledError):
        case.export(hits, out / "hits.csv", overwrite=True, on_progress=cancel)
    assert {file.name: file.read_text() for file in out.iterdir()} == {"hits.csv": "mine"}
    case.export(hits, out / "hits.csv", overwrite=True)
    case.export(case.search(Query(top=1)), out / "hits.csv", overwrite=True)
    assert len(list(out.glob("hits.csv-files/*.jpg"))) == 1


def test_footage_is_never_overwritten(case, hits):
    with pytest.raises(RoadsightError, match="footage is never replaced"):
        case.export_footage(hits[0].sighting.id, hits[0].sighting.source.path, overwrite=True)


def test_a_frame_is_exported_losslessly(case, hits, out):
    seen = hits[0].sighting
    assert np.array_equal(
        read_picture(case.export_footage(seen.id, out / "frame.png")[0]), case.frame(seen.source, seen.seconds)[1]
    )
