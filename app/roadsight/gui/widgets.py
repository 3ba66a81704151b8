"""Small builders that give every widget an accessible name and keep the user's text plain."""

import html
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QIcon, QImage, QPainter, QPixmap
from PySide6.QtWidgets import (
    QBoxLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from roadsight.records import Picture

Index = QModelIndex | QPersistentModelIndex
Item = QWidget | QLayout | None  # None is a stretch


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    return made


def tip(text: str) -> str:
    """A tooltip guesses whether its text is HTML, so make it HTML that shows the text."""
    return f"<p style='white-space:pre'>{html.escape(text)}</p>"


def button(text: str, clicked: Callable[[], object], role: str = "", name: str = "") -> QPushButton:
    made = QPushButton(text, autoDefault=False, accessibleName=name or text.replace("&", "").rstrip("…"), toolTip=name)
    made.setProperty("role", role)
    made.clicked.connect(lambda: clicked())
    return made


def line_edit(name: str, hint: str = "") -> QLineEdit:
    return QLineEdit(accessibleName=name, placeholderText=hint or name)


def _filled(layout: QBoxLayout, items: tuple[Item, ...], margin: int) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(6)
    for item in items:
        if item is None:
            layout.addStretch()
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout


def row(*items: Item, margin: int = 0) -> QBoxLayout:
    return _filled(QHBoxLayout(), items, margin)


def column(*items: Item, margin: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, margin)


def holding(layout: QLayout) -> QWidget:
    made = QWidget()
    made.setLayout(layout)
    return made


def ask(
    parent: QWidget, title: str, text: str, answers: dict[str, Callable[[], object]], dismiss: str = "Cancel"
) -> None:
    """A question that does not block the window's other work."""
    box = QMessageBox(parent)
    box.setWindowTitle(title)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for answer, act in answers.items():
        box.addButton(answer, QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda _=False, act=act: act())
    box.setDefaultButton(box.addButton(dismiss, QMessageBox.ButtonRole.RejectRole))
    box.open()


def as_image(picture: Picture) -> QImage:
    pixels = np.ascontiguousarray(picture)
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], QImage.Format.Format_RGB888).copy()


def fitted(size: QSize, area: QRectF) -> QRectF:
    """The largest rectangle of these proportions, centred in `area`."""
    placed = QRectF(area.topLeft(), QSizeF(size).scaled(area.size(), Qt.AspectRatioMode.KeepAspectRatio))
    placed.moveCenter(area.center())
    return placed


def icon_of(image: QImage, size: QSize) -> QIcon:
    """The image centred in `size`, at twice the resolution for dense screens."""
    pixmap = QPixmap(size * 2)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        place = fitted(image.size(), QRectF(pixmap.rect())).toRect()
        painter.drawImage(place, image.scaled(place.size(), mode=Qt.TransformationMode.SmoothTransformation))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # a tint would misstate the vehicle's colour
    return icon
