"""Reads labelled crops in the layouts of the public re-identification sets, and in labels.csv."""

import csv
import re
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from unicodedata import normalize

from roadsight.errors import WrongCallError


class NotABenchmarkError(WrongCallError):
    """A folder is in none of the known layouts."""


@dataclass(frozen=True, slots=True)
class Labelled:
    """One crop. A label that its set does not give is empty."""

    file: Path
    vehicle: str = ""
    camera: str = ""
    track: str = ""
    model: str = ""
    colour: str = ""
    type: str = ""
    view: str = ""
    role: str = ""  # probe, gallery, or empty for both


@dataclass(frozen=True, slots=True)
class Benchmark:
    name: str
    train: list[Labelled] = field(default_factory=list)
    test: list[Labelled] = field(default_factory=list)
    same_camera_is_junk: bool = True
    draws_gallery: bool = False  # the gallery is one random crop of each vehicle, drawn ten times


def read_benchmark(folder: Path) -> Benchmark:
    for marker, read in (
        ("labels.csv", _labels_csv),
        ("vric_*.txt", _vric),
        ("train_test_split", _vehicle_id),
        ("query_label.xml", _cityflow),
        ("image_*/*_c*_*.jpg", _veri),
        ("train_label.xml", _cityflow),
    ):
        if any(folder.glob(marker)):
            return read(folder)
    raise NotABenchmarkError(f"{folder} has no labels.csv and is not VeRi-776, CityFlow-ReID, VRIC or VehicleID.")


def read_table(file: Path) -> list[dict[str, str]]:
    """The rows under the header that names a `file` column, however a spreadsheet saved them."""
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise WrongCallError(f"{file} is not UTF-8 text. Save it as CSV UTF-8.") from error
    for number, line in enumerate(lines):
        for delimiter in ",;\t":
            header = [name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter), [])]
            if "file" in header:
                rows = ([cell.strip() for cell in row] for row in csv.reader(lines[number + 1 :], delimiter=delimiter))
                return [dict(zip(header, row, strict=False)) for row in rows if any(row)]
    raise WrongCallError(f"{file} has no header with a column called file.")


def plain_label(cell: str) -> str:
    return normalize("NFKC", cell).lower().rstrip(".")


def _labels_csv(folder: Path) -> Benchmark:
    names, crops = [column.name for column in fields(Labelled)][1:], []
    for row in read_table(folder / "labels.csv"):
        if not (file := folder / row.get("file", "").replace("\\", "/")).is_file():
            raise WrongCallError(f"{folder / 'labels.csv'} names '{row.get('file', '')}', which is not a file there.")
        crops.append(Labelled(file, **{name: plain_label(row.get(name, "")) for name in names}))
    return Benchmark(folder.name, crops, crops)


def _words(file: Path) -> list[list[str]]:
    text = file.read_text(encoding="utf-8-sig") if file.exists() else ""
    return [line.split() for line in text.splitlines() if line.strip()]


def _with_tracks(crops: list[Labelled], file: Path) -> list[Labelled]:
    tracks = {name: str(number) for number, names in enumerate(_words(file)) for name in names}
    return [replace(crop, track=tracks.get(crop.file.name, "")) for crop in crops]


def named_crops(folder: Path, role: str = "") -> list[Labelled]:
    """Crops whose names begin with the vehicle and hold the camera, as in 0002_c002_00030600_0.jpg."""
    names = ((file, re.match(r"(\d+).*?_(c\d+)", file.name)) for file in sorted(folder.rglob("*.jpg")))
    return [Labelled(file, name[1], name[2], role=role) for file, name in names if name]


def _veri(folder: Path) -> Benchmark:
    gallery = _with_tracks(named_crops(folder / "image_test", "gallery"), folder / "test_track.txt")
    probes = named_crops(folder / "image_query", "probe")
    return Benchmark("VeRi-776", named_crops(folder / "image_train"), probes + gallery)


def _cityflow(folder: Path) -> Benchmark:
    def split(name: str, role: str = "") -> list[Labelled]:
        # The files declare gb2312, which Python's XML parser refuses; the attributes are ASCII.
        file = folder / f"{name}_label.xml"
        items = re.findall(r"<Item\b[^>]*>", file.read_text("latin-1") if file.exists() else "")
        rows = [dict(re.findall(r"""(\w+)\s*=\s*["']([^"']*)""", item)) for item in items]
        images = folder / f"image_{name}"
        return [
            Labelled(images / r["imageName"], r.get("vehicleID", ""), r.get("cameraID", ""), role=role) for r in rows
        ]

    gallery = _with_tracks(split("test", "gallery"), folder / "test_track.txt")
    return Benchmark("CityFlow-ReID", split("train"), split("query", "probe") + gallery)


def _vric(folder: Path) -> Benchmark:
    def split(name: str, role: str = "") -> list[Labelled]:
        rows = _words(folder / f"vric_{name}.txt")
        return [
            Labelled(folder / f"{name}_images" / file, vehicle, camera, role=role) for file, vehicle, camera in rows
        ]

    test = split("probe", "probe") + split("gallery", "gallery")
    return Benchmark("VRIC", split("train"), test, same_camera_is_junk=False)


def _vehicle_id(folder: Path) -> Benchmark:
    def split(file: Path) -> list[Labelled]:
        return [Labelled(folder / "image" / f"{name}.jpg", vehicle) for name, vehicle in _words(file)]

    lists = folder / "train_test_split"
    test = next((lists / name for n in (2400, 1600, 800) if (lists / (name := f"test_list_{n}.txt")).exists()), None)
    title = f"VehicleID ({test.stem})" if test else "VehicleID"
    train = split(lists / "train_list.txt")
    return Benchmark(title, train, split(test) if test else [], same_camera_is_junk=False, draws_gallery=True)
