"""The window's colours, light and dark."""

from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from roadsight.bundled import RESOURCES

THEMES = {
    "light": {
        "window": "#f3f5f8",
        "base": "#ffffff",
        "well": "#e7ebf0",
        "line": "#ccd3dd",
        "text": "#18212e",
        "quiet": "#596678",
        "accent": "#1f62d6",
        "notice": "#fff3cd",
    },
    "dark": {
        "window": "#1a1e25",
        "base": "#242a33",
        "well": "#12151a",
        "line": "#3a4350",
        "text": "#e7ebf1",
        "quiet": "#9ba7b7",
        "accent": "#3d7ff0",
        "notice": "#4a3d14",
    },
}
PAINT = {
    "black": "#15161a",
    "white": "#fafafa",
    "silver": "#c3c7cd",
    "grey": "#74787f",
    "red": "#cf2229",
    "orange": "#f07f17",
    "yellow": "#f5d21f",
    "green": "#27893f",
    "blue": "#2158c7",
    "purple": "#7a3aa8",
    "brown": "#6e4526",
    "beige": "#d8c39c",
}
VERDICTS = {"confirmed": QColor("#1a8f4a"), "rejected": QColor("#d03a3a")}
BOX = QColor("#ffc400")
_ROLES = {
    "window": ("Window",),
    "base": ("Base", "Button", "ToolTipBase"),
    "well": ("AlternateBase",),
    "line": ("Mid",),
    "text": ("WindowText", "Text", "ButtonText", "ToolTipText"),
    "quiet": ("PlaceholderText",),
    "accent": ("Highlight", "Accent", "Link"),
}


def apply_theme(choice: str) -> None:
    """`choice` is light, dark or system."""
    dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    colours = THEMES.get(choice) or THEMES["dark" if dark else "light"]
    palette = QPalette(QColor(colours["base"]), QColor(colours["window"]))
    for name, roles in _ROLES.items():
        for role in roles:
            palette.setColor(getattr(QPalette.ColorRole, role), QColor(colours[name]))
            if name == "text":
                palette.setColor(
                    QPalette.ColorGroup.Disabled, getattr(QPalette.ColorRole, role), QColor(colours["quiet"])
                )
    palette.setColor(QPalette.ColorRole.HighlightedText, QColor("white"))
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    application.setStyle("Fusion")
    application.setPalette(palette)
    application.setStyleSheet(Template((RESOURCES / "window.qss").read_text()).substitute(colours))
