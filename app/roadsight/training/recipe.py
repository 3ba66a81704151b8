"""Which data folders to learn from, and on what terms."""

import tomllib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from roadsight.errors import WrongCallError
from roadsight.evaluation.layouts import NotABenchmarkError, plain_label, read_benchmark, read_table
from roadsight.footage.discovery import discover
from roadsight.vocabulary import COLOURS, VIEWS

Kind = Literal["boxes", "video", "identity", "makes", "colours"]


@dataclass(frozen=True)
class DataSet:
    """One folder of training data. docs/training.md describes each field."""

    name: str
    kind: Kind
    path: Path
    origin: str = "a local folder"
    terms: str = "not stated"
    share: float = 1.0
    held_out: str = r"(?!)"
    drop_classes: list[int] = field(default_factory=list)
    keep_classes: list[int] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    stretched: bool = False
    thorough: bool = True
    teach: int = 0
    overhead: bool = False
    layout: str = ""
    crops: int = 500
    colour_names: dict[str, str] = field(default_factory=dict)
    looks: dict[str, float] = field(default_factory=lambda: {"clean": 1.0, "poor": 0.5, "grey": 0.5})
    views: dict[str, str] = field(default_factory=dict)  # by file, from the recipe's table of them

    def crops_folder(self, work: Path) -> Path:
        """Frames and video are cut into crops in the work folder. Any other set is crops already."""
        return work / "crops" / self.name if self.kind in ("boxes", "video") else self.path


def _read_views(file: Path) -> list[dict[str, str]]:
    rows = [row | {"view": plain_label(row.get("view", ""))} for row in read_table(file)]
    for row in rows:
        if not (row.get("set") and row.get("file") and row["view"] in VIEWS):
            raise WrongCallError(f"{file}: each row needs a set, a file and one of {', '.join(VIEWS)}, unlike {row}.")
    return rows


def read_recipe(file: Path, root: Path) -> list[DataSet]:
    """The sets that a TOML recipe names, with their paths taken from `root`."""
    try:
        recipe = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        sets = [DataSet(**entry | {"path": root / entry["path"]}) for entry in recipe["set"]]
        table = file.parent / recipe["views"] if "views" in recipe else None
    except (ValueError, KeyError, TypeError) as error:
        raise WrongCallError(f"{file} is not a recipe of [[set]] tables with a name, kind and path: {error}") from error
    rows = _read_views(table) if table else []
    return [replace(data, views={r["file"]: r["view"] for r in rows if r["set"] == data.name}) for data in sets]


def read_data(paths: list[Path], root: Path | None) -> list[DataSet]:
    """Each path is a recipe, or a folder whose kind shows from what it holds."""
    sets = [
        data
        for path in paths
        for data in (read_recipe(path, root or path.parent) if path.is_file() else [_recognise(path)])
    ]
    for data in sets:
        if not data.path.is_dir():
            raise WrongCallError(
                f"The set '{data.name}' should be in {data.path}, which is not a folder. It comes from {data.origin}."
            )
        if sum(other.name == data.name for other in sets) > 1:
            raise WrongCallError(f"Two sets are called '{data.name}'. Name them apart in a recipe.")
    return sets


def _recognise(folder: Path) -> DataSet:
    name = folder.resolve().name
    with suppress(NotABenchmarkError):
        return DataSet(
            name, "identity" if any(crop.vehicle for crop in read_benchmark(folder).train) else "makes", folder
        )
    if any(folder.glob("**/labels/**/*.txt")):
        return DataSet(name, "boxes", folder)
    if any(found.kind == "video" for found in discover([folder])):
        return DataSet(name, "video", folder, thorough=False, teach=300)
    if any(any(folder.glob(f"**/{colour}/*.jpg")) for colour in COLOURS):
        return DataSet(name, "colours", folder)
    raise WrongCallError(f"{folder} holds no labelled crops, YOLO boxes, video or folders named after colours.")
