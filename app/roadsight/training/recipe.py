"""Which data folders to learn from, and on what terms."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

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


def read_recipe(file: Path, root: Path) -> list[DataSet]:
    """The sets that a TOML recipe names, with their paths taken from `root`."""
    entries = tomllib.loads(file.read_text(encoding="utf-8-sig"))["set"]
    return [DataSet(**entry | {"path": root / entry["path"]}) for entry in entries]
