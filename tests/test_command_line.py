import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from drawing import portrait
from roadsight.cli.main import COMMANDS, main


@pytest.fixture
def run(capfd):
    def call(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        out, err = capfd.readouterr()
        return (
            stopped.value.code,
            [json.loads(line) for line in out.splitlines()] if "--json" in arguments else out,
            err,
        )

    return call


def test_list_follows_the_contract(run, case):
    status, (first, *_), _ = run("list", case.folder, "--json")
    assert (status, first["camera"], first["colour"], first["type"], first["view"]) == (0, "gate", "red", "car", "side")
    assert first["best"] in first["detections"]


def test_each_probe_of_a_watch_list_is_unaffected_by_the_others(run, case, red_car, tmp_path):
    (watch := tmp_path / "watch").mkdir()
    shutil.copy(red_car, watch)
    Image.fromarray(portrait("blue")).save(watch / "blue.png")
    _, together, _ = run("search", case.folder, watch, "--each", "--top", 0, "--json")
    _, alone, _ = run("search", case.folder, watch / "red.png", "--json")
    assert together[4:] == alone and [hit["rank"] for hit in alone] == [1, 2, 3, 4]
    assert (together[0]["probes"], together[0]["colour"]) == ([str(watch / "blue.png")], "blue")


def test_every_crop_makes_one_sighting_even_a_copy(run, red_car, tmp_path):
    copy = shutil.copy(red_car, tmp_path / "again.png")
    assert run("index", tmp_path / "case", red_car, copy, "--crops", "--fast")[0] == 0
    assert [seen["best"]["box"] for seen in run("list", tmp_path / "case", "--json")[1]] == [[0, 0, 192, 78]] * 2


def test_a_whole_job_can_be_scripted(run, case, red_car, street, tmp_path):
    hit = run("search", case.folder, red_car, "--save", "red", "--camera", "gate", "--json")[1][0]
    for arguments in (
        ("judge", case.folder, "red", hit["sighting"], "confirmed", "--note", "dent"),
        ("plate", case.folder, hit["sighting"], "AB12"),
        ("camera", case.folder, "gate", "--zone", "Asia/Tokyo"),
        ("source", case.folder, hit["source"], "--start", "2020-01-01T00:00"),
        ("anchor", case.folder, hit["source"], 0, "2021-01-01T00:00"),
        ("export", case.folder, tmp_path / "hits.json", "--saved", "red", "--confirmed"),
        ("clip", case.folder, hit["sighting"], tmp_path / "clip.mp4"),
        ("sources", case.folder),
        ("list", case.folder),
        ("log", case.folder),
        ("verify", case.folder),
    ):
        assert run(*arguments)[0] == 0
    (row,) = json.loads((tmp_path / "hits.json").read_text())["hits"]
    assert (row["plate"], row["note"], row["recorded_time"][:4], row["time"][:4], row["time"][-6:]) == (
        "AB12",
        "dent",
        "2020",
        "2021",
        "+09:00",
    )


def test_exit_statuses(run, case, tmp_path):
    (bad := tmp_path / "bad.mp4").touch()
    (other := tmp_path / "notes.txt").touch()
    assert run("index", case.folder, other, "--fast")[0] == run("search", case.folder, "--colour", "green")[0] == 0
    status, _, message = run("index", case.folder, bad, "--fast")
    assert status == 1 and "bad.mp4: the file is empty" in message
    assert run("search", case.folder, bad)[0] == run("search", case.folder, "--text", "van")[0] == 1
    for wrong in (
        ("list", tmp_path),
        ("search", case.folder, "--colour", "tartan"),
        ("search", case.folder, "--camera", "moon"),
        ("export", case.folder, tmp_path / "hits.doc"),
        ("index", tmp_path / "new", tmp_path / "nowhere"),
        ("serch",),
    ):
        assert run(*wrong)[0] == 2


def test_the_command_line_loads_no_display_library_and_no_torch(case, red_car):
    script = (
        "import atexit, sys; from roadsight.cli.main import main; atexit.register(lambda: print(*sys.modules, "
        "open('/proc/self/maps').read())); main()"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script, "export", case.folder, red_car.with_suffix(".pdf"), red_car],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert "onnxruntime" in loaded and not re.search(r"PySide6|\btorch\b|/lib(GL|EGL|X11|xcb)\.so", loaded)


def test_a_missing_display_or_library_is_explained():
    from roadsight.gui.launch import missing_packages

    assert missing_packages({"libroadsight-absent.so.0": "a-package", "libc.so.6": "libc6"}) == ["a-package"]
    bare = {name: value for name, value in os.environ.items() if not re.search("DISPLAY|QT_", name)}
    done = subprocess.run([sys.executable, "-m", "roadsight"], env=bare, capture_output=True, text=True)
    assert done.returncode == 1 and re.search("no display|sudo apt install", done.stderr)


def test_every_command_and_option_is_in_the_manual(run):
    manual = (Path(__file__).parents[1] / "docs" / "command-line.md").read_text()
    for name in COMMANDS:
        assert f"roadsight {name}" in manual
        assert [
            option
            for option in re.findall(r"^  (--[a-z-]+)", run(name, "--help")[1], re.MULTILINE)
            if option not in manual
        ] == []
