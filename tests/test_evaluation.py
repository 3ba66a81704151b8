import numpy as np
import pytest
from PIL import Image

from drawing import portrait
from roadsight import Models, RoadsightError
from roadsight.evaluation.layouts import read_benchmark
from roadsight.evaluation.run import evaluate_folder
from roadsight.progress import quietly

CROPS = [
    (vehicle, camera, colour) for vehicle, colour in enumerate(("red", "blue", "yellow"), 1) for camera in (1, 2, 3)
]


def draw(file, colour, camera):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(portrait(colour)[camera:, camera:])).save(file)


def veri(folder):
    for vehicle, camera, colour in CROPS:
        for split in ("image_test", "image_query")[: 1 + (camera == 1)]:
            draw(folder / split / f"{vehicle:04}_c{camera:03}_00030600_0.jpg", colour, camera)
    (folder / "train_label.xml").write_text("<TrainingImages/>")


def cityflow(folder):
    for split, cameras in (("query", [1]), ("test", [2, 3])):
        items = ""
        for number, (vehicle, camera, colour) in enumerate(crop for crop in CROPS if crop[1] in cameras):
            draw(folder / f"image_{split}" / f"{number:06}.jpg", colour, camera)
            items += f'<Item imageName="{number:06}.jpg" vehicleID="{vehicle:04}" cameraID="c{camera:03}" />\n'
        (folder / f"{split}_label.xml").write_text(f'<?xml version="1.0" encoding="gb2312" ?>\n<Items>{items}</Items>')
    (folder / "test_track.txt").write_text("000000.jpg 000001.jpg \n")


def vric(folder):
    for split, wanted in (("probe", 1), ("gallery", 2)):
        own = [
            (f"MVI_{vehicle}_img{camera}.jpg", vehicle, colour) for vehicle, camera, colour in CROPS if camera == wanted
        ]
        for name, _, colour in own:
            draw(folder / f"{split}_images" / name, colour, wanted)
        (folder / f"vric_{split}.txt").write_text("".join(f"{name} {vehicle} 1\r\n" for name, vehicle, _ in own))


def vehicle_id(folder):
    for number, (_, camera, colour) in enumerate(CROPS):
        draw(folder / "image" / f"{number:07}.jpg", colour, camera)
    (folder / "train_test_split").mkdir()
    (folder / "train_test_split/test_list_800.txt").write_text(
        "".join(f"{number:07} {crop[0]}\n" for number, crop in enumerate(CROPS))
    )


def labels_csv(folder):
    for number, (_, camera, colour) in enumerate(CROPS):
        draw(folder / f"{number}.jpg", colour, camera)
    rows = "".join(f"{number}.jpg;{vehicle};c{camera}\r\n\r\n" for number, (vehicle, camera, _) in enumerate(CROPS))
    (folder / "labels.csv").write_text(f"My labels\r\nFile; Vehicle ;Camera\r\n{rows}", encoding="utf-8-sig")


@pytest.mark.parametrize(
    "write, name, probes",
    [
        (veri, "VeRi-776", 3),
        (cityflow, "CityFlow-ReID", 3),
        (vric, "VRIC", 3),
        (vehicle_id, "VehicleID (test_list_800)", 60),
        (labels_csv, "set", 9),
    ],
)
def test_each_layout_is_read_and_scored_by_its_protocol(tmp_path, write, name, probes):
    write(tmp_path / "set")
    figures = evaluate_folder(
        tmp_path / "set", tmp_path / "page.html", Models(), quietly, fast=True, ablation=True, overwrite=False
    )
    assert (figures["set"], figures["probes"], figures["mAP"], figures["rank1"]) == (name, probes, 100, 100)
    page = (tmp_path / "page.html").read_text()
    assert "ROC curves" in page and "worst probes" in page and "://" not in page


def test_labels_that_name_no_file_are_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("file,vehicle\ngone.jpg,1\n")
    with pytest.raises(RoadsightError, match=r"gone\.jpg"):
        read_benchmark(tmp_path)
