"""What an empty window shows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QWidget

from roadsight.bundled import RESOURCES
from roadsight.gui.widgets import button, column, holding, label, row, tip

STEPS = (
    "1.  Open a folder of video, or drop it here. The footage is only read, never changed.",
    "2.  Drop in a picture of the vehicle, or describe it in words.",
    "3.  Confirm the right hits, and export the list or a report.",
)


def welcome_page(
    recent: list[Path],
    open_footage: Callable[[], None],
    open_case: Callable[[], None],
    open_path: Callable[[Path], None],
) -> QWidget:
    logo = label()
    logo.setPixmap(QIcon(str(RESOURCES / "roadsight.svg")).pixmap(64, 64))
    cases = [button(path.stem.replace("&", "&&"), partial(open_path, path), "swatch") for path in recent[:5]]
    for case, path in zip(cases, recent, strict=False):
        case.setToolTip(tip(str(path)))
    heading = row(logo, column(label("Roadsight", "title"), label("Find one vehicle in hours of CCTV", "quiet")), None)
    heading.setSpacing(16)
    start = row(button("Open a folder of video…", open_footage, "primary"), button("Open a case…", open_case), None)
    privacy = label(
        "Everything runs on this computer. The first time, a 1.5 GB model is downloaded if you are online.", "quiet"
    )
    content = column(
        None,
        heading,
        label(),
        *map(label, STEPS),
        label(),
        start,
        privacy,
        *[label("Recent cases", "heading")] * bool(cases),
        *cases,
        None,
        None,
    )
    content.setSpacing(10)
    return holding(row(None, content, None))
