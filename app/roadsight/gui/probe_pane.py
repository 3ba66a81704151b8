"""The left pane: what to look for."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QGridLayout,
    QListWidget,
    QListWidgetItem,
    QRadioButton,
    QScrollArea,
)

from roadsight.gui import dialogs
from roadsight.gui.filter_form import FilterForm
from roadsight.gui.session import Session
from roadsight.gui.theme import PAINT
from roadsight.gui.widgets import as_image, button, column, holding, icon_of, label, line_edit, row, tip
from roadsight.query import Probe
from roadsight.vocabulary import MODE_NAMES

TYPING_PAUSE = 450  # milliseconds


@lru_cache(maxsize=64)
def _icon(probe: Probe) -> QIcon:
    from roadsight.case.probes import vehicle_in

    return icon_of(as_image(vehicle_in(probe)), QSize(112, 80))


def _swatch(colour: str) -> QIcon:
    pixmap = QPixmap(48, 48)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for shade, inset in (("#8a93a0", 2), (colour, 5)):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(shade))
            painter.drawEllipse(pixmap.rect().adjusted(inset, inset, -inset, -inset))
    return QIcon(pixmap)


class ProbePane(QScrollArea):
    def __init__(self, session: Session, choose_pictures: Callable[[], None]) -> None:
        super().__init__(
            widgetResizable=True,
            horizontalScrollBarPolicy=Qt.ScrollBarPolicy.ScrollBarAlwaysOff,
            accessibleName="Search",
        )
        self._session = session
        self.searches = QComboBox(
            accessibleName="Saved searches",
            sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon,
        )
        self.searches.activated.connect(lambda: session.show_search(self.searches.currentData()))
        self.probes = QListWidget(accessibleName="Probes", iconSize=QSize(112, 80))
        self.probes.setFlow(QListWidget.Flow.LeftToRight)
        self.probes.setFixedHeight(102)
        self.probes.itemActivated.connect(self.choose_box)
        self._hint = label(
            "Drop or paste a picture of the vehicle here. A whole street photo will do.", "quiet", wrap=True
        )
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._hint.setFixedHeight(102)
        (well := QFrame()).setProperty("role", "drop")
        well.setLayout(column(self._hint, self.probes, margin=4))
        self._edits = [
            button("Box…", self.choose_box, name="Pick another vehicle or draw a box"),
            button("Remove", self._remove, name="Remove the probe"),
        ]
        self.words = line_edit("A witness's words", "or words: white van with a ladder")
        self._pause = QTimer(self, singleShot=True, interval=TYPING_PAUSE)
        self._pause.timeout.connect(lambda: session.change(text=self.words.text()))
        self.words.textEdited.connect(lambda: self._pause.start())
        self.modes = {mode: QRadioButton(name, accessibleName=name) for mode, name in MODE_NAMES.items()}
        for mode, radio in self.modes.items():
            radio.clicked.connect(lambda _=False, mode=mode: session.change(mode=mode))
        self.swatches, palette = {name: button(name, self._pick_colours, "swatch") for name in PAINT}, QGridLayout()
        palette.setSpacing(4)
        for number, (name, swatch) in enumerate(self.swatches.items()):
            swatch.setIcon(_swatch(PAINT[name]))
            swatch.setCheckable(True)
            palette.addWidget(swatch, *divmod(number, 3))
        self.colour_rule = QComboBox(accessibleName="Keep or leave out the chosen colours")
        self.colour_rule.addItems(["Only these", "Leave these out"])
        self.colour_rule.activated.connect(self._pick_colours)
        self.filters = FilterForm(session)
        self.setWidget(
            holding(
                column(
                    row(
                        self.searches,
                        button(
                            "Name…", lambda: dialogs.name_search(session, self), name="Name this search and add notes"
                        ),
                    ),
                    well,
                    row(button("Add…", choose_pictures, name="Add a picture"), *self._edits),
                    self.words,
                    label("Look for", "heading"),
                    *self.modes.values(),
                    row(label("Colour", "heading"), None, self.colour_rule),
                    palette,
                    self.filters,
                    None,
                    margin=10,
                )
            )
        )
        self.searches.setSizePolicy(self.words.sizePolicy())
        self.setMinimumWidth(self.widget().minimumSizeHint().width() + 16)  # type: ignore[union-attr]
        session.query_changed.connect(self._show_query)

    def _show_query(self) -> None:
        query = self._session.query
        self.searches.clear()
        self.searches.addItem("New search", None)
        for name in self._session.case.searches():
            self.searches.addItem(name, name)
        self.searches.setCurrentIndex(max(0, self.searches.findData(query.name)))
        self.probes.clear()
        for probe in query.probes:
            item = QListWidgetItem(_icon(probe), "", self.probes)
            item.setToolTip(tip(probe.name))
            item.setData(Qt.ItemDataRole.AccessibleTextRole, probe.name)
        self.probes.setCurrentRow(len(query.probes) - 1)
        self.probes.setVisible(bool(query.probes))
        self._hint.setVisible(not query.probes)
        for edit in self._edits:
            edit.setEnabled(bool(query.probes))
        if not self._pause.isActive() and self.words.text() != query.text:
            self.words.setText(query.text)
        self.modes[query.mode].setChecked(True)
        for name, swatch in self.swatches.items():
            swatch.setChecked(name in (*query.colours, *query.not_colours))
        if query.colours or query.not_colours:
            self.colour_rule.setCurrentIndex(not query.colours)

    def _pick_colours(self) -> None:
        chosen, leave_out = (
            tuple(name for name, swatch in self.swatches.items() if swatch.isChecked()),
            self.colour_rule.currentIndex(),
        )
        self._session.change(colours=() if leave_out else chosen, not_colours=chosen if leave_out else ())

    def _remove(self) -> None:
        self._session.change(
            probes=[
                probe for place, probe in enumerate(self._session.query.probes) if place != self.probes.currentRow()
            ]
        )

    def choose_box(self) -> None:
        from roadsight.footage.stills import read_picture

        probes, place = list(self._session.query.probes), self.probes.currentRow()
        probe = probes[place]

        def take(box: tuple[float, float, float, float] | None) -> None:
            probes[place] = replace(probe, box=box, sighting=None)
            self._session.change(probes=probes)

        hint = "Click a vehicle, or drag a box around one."
        dialogs.BoxDialog(
            self,
            "Choose the vehicle",
            hint,
            as_image(read_picture(probe.picture)),
            probe.box,
            probe.vehicles or (),
            take,
        ).open()
