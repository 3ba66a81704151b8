"""Builds the desktop bundle in dist/roadsight: `uv run --exact --no-dev --group bundle python packaging/build.py`."""

import shutil
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import PyInstaller.__main__
from packaging.requirements import Requirement
from PySide6.QtGui import QImageReader

CHECKOUT = Path(__file__).resolve().parents[1]
WORK, BUNDLE = CHECKOUT / "build", CHECKOUT / "dist" / "roadsight"


def required(name: str, found: dict[str, metadata.Distribution]) -> dict[str, metadata.Distribution]:
    """A distribution and everything that it needs here."""
    distribution = found[name.lower()] = metadata.distribution(name)
    for need in map(Requirement, distribution.requires or []):
        if need.name.lower() not in found and (not need.marker or need.marker.evaluate({"extra": ""})):
            required(need.name, found)
    return found


def write_licences(folder: Path) -> None:
    folder.mkdir(parents=True)
    lines = ["| Package | Version | Licence |", "| --- | --- | --- |"]
    for distribution in required("roadsight", {}).values():
        about = distribution.metadata
        classified = [c.split(" :: ")[-1] for c in about.get_all("Classifier", []) if c.startswith("License")]
        licence = about.get("License-Expression") or ", ".join(classified) or about.get("License", "see terms.md")[:60]
        lines.append(f"| {distribution.name} | {distribution.version} | {' '.join(licence.split())} |")
        for file in distribution.files or []:
            if any(word in str(file).upper() for word in ("LICEN", "COPYING", "NOTICE")) and ".py" not in file.suffix:
                (folder / distribution.name).mkdir(exist_ok=True)
                shutil.copy(file.locate(), folder / distribution.name / "-".join(file.parts[1:] or file.parts))
    (folder / "packages.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    terms = (CHECKOUT / "resources" / "about.md").read_text(encoding="utf-8")
    (folder / "terms.md").write_text(terms.replace("{version}", metadata.version("roadsight")), encoding="utf-8")
    for text in (*Path(sys.base_prefix).glob("LICENSE.txt"), *Path(sysconfig.get_path("stdlib")).glob("LICENSE.txt")):
        shutil.copy(text, folder / "Python.txt")
    # Debian keeps the GNU texts, which Qt's and FFmpeg's wheels leave out, and the notices of its own libraries.
    for text in Path("/usr/share/common-licenses").glob("*GPL-[23]*"):
        shutil.copy(text, folder)
    for notice in Path("/usr/share/doc").glob("lib*/copyright"):
        if any((BUNDLE / "_internal").glob(f"{notice.parent.name.rstrip('0123456789.-')}*.so*")):
            shutil.copy(notice, folder / f"{notice.parent.name}.txt")


def main() -> None:
    WORK.mkdir(exist_ok=True)
    reader = QImageReader(str(CHECKOUT / "resources" / "roadsight.svg"))
    reader.setScaledSize(reader.size() * 4)
    reader.read().save(str(WORK / "roadsight.png"))
    places = ["--noconfirm", "--distpath", str(BUNDLE.parent), "--workpath", str(WORK)]
    PyInstaller.__main__.run([str(CHECKOUT / "packaging" / "roadsight.spec"), *places])
    write_licences(BUNDLE / "licences")
    if sys.platform == "linux":
        for file in (
            WORK / "roadsight.png",
            *(CHECKOUT / "packaging" / name for name in ("roadsight.desktop", "add-to-menu")),
        ):
            shutil.copy(file, BUNDLE)


if __name__ == "__main__":
    main()
