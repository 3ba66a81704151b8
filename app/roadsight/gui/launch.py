"""Starts the window, or says which system library it lacks."""

import ctypes
import os
import sys
from pathlib import Path

from roadsight.errors import RoadsightError

# Qt aborts the process when its X11 plug-in cannot load, so these are tried first. Debian's and Ubuntu's packages.
PACKAGES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
X11_PACKAGES = {
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
}


def missing_packages(libraries: dict[str, str]) -> list[str]:
    missing = []
    for library, package in libraries.items():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(package)
    return missing


def check_display() -> None:
    platform = os.environ.get("QT_QPA_PLATFORM") or ("wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb")
    if missing := missing_packages(PACKAGES | (X11_PACKAGES if platform == "xcb" else {})):
        raise RoadsightError(
            f"The window needs system libraries. On Debian or Ubuntu: sudo apt install {' '.join(missing)}"
        )
    if platform == "xcb" and not os.environ.get("DISPLAY"):
        raise RoadsightError(
            "There is no display to open the window on. `roadsight --help` lists the commands that need none."
        )


def launch(path: Path | None, models: Path | None) -> None:
    if sys.platform == "linux":
        check_display()
    from PySide6.QtWidgets import QApplication

    from roadsight.gui.window import MainWindow
    from roadsight.networks.models import Models

    application = QApplication(["roadsight"])
    application.setDesktopFileName("roadsight")
    window = MainWindow(Models(models and models.absolute()))
    sys.excepthook = lambda kind, error, trace: window.tasks.report(error)
    window.show()
    if path:
        window.open_path(path)
    sys.exit(application.exec())
