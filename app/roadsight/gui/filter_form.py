"""The filters other than colour."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QMenu, QPushButton, QWidget

from roadsight.errors import WrongCallError
from roadsight.gui.dialogs import BoxDialog, parse_time
from roadsight.gui.session import Session
from roadsight.gui.widgets import as_image, button, column, label, line_edit, row
from roadsight.query import Query, Region
from roadsight.records import Box
from roadsight.vocabulary import DIRECTIONS, TYPES, VIEWS

FILTERS = (
    "colours",
    "not_colours",
    "cameras",
    "types",
    "views",
    "directions",
    "motion",
    "after",
    "before",
    "plate",
    "region",
    "confirmed_only",
)


class Choices(QPushButton):
    """A drop-down of tick boxes for one of a query's lists."""

    def __init__(self, session: Session, field: str) -> None:
        super().__init__(accessibleName=f"Filter by {field}")
        self._session, self._field = session, field
        self.setProperty("role", "swatch")
        self.setMenu(QMenu(self))
        self.menu().triggered.connect(
            lambda: session.change(**{field: tuple(a.data() for a in self.menu().actions() if a.isChecked())})
        )

    def offer(self, names: tuple[str, ...]) -> None:
        chosen = getattr(self._session.query, self._field)
        if names != tuple(action.data() for action in self.menu().actions()):
            self.menu().clear()
            for name in names:
                self.menu().addAction(name.replace("&", "&&")).setData(name)
        for action in self.menu().actions():
            action.setCheckable(True)
            action.setChecked(action.data() in chosen)
        self.setText(
            self.fontMetrics()
            .elidedText(", ".join(chosen) or "Any", Qt.TextElideMode.ElideRight, 130)
            .replace("&", "&&")
        )


class FilterForm(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, form = session, QFormLayout()
        form.setSpacing(4)
        self.lists = {field: Choices(session, field) for field in ("cameras", "types", "views", "directions")}
        self.motion = QComboBox(accessibleName="Parked or moving")
        for text, value in (("Parked or moving", None), ("Moving", "moving"), ("Parked", "parked")):
            self.motion.addItem(text, value)
        self.motion.activated.connect(lambda: session.change(motion=self.motion.currentData()))
        self.times = {"after": line_edit("From", "yyyy-mm-dd hh:mm"), "before": line_edit("Until", "yyyy-mm-dd hh:mm")}
        for field, edit in self.times.items():
            edit.editingFinished.connect(lambda field=field, edit=edit: self._take_time(field, edit.text()))
        self.plate = line_edit("Typed plate", "as typed on a hit; * and ?")
        self.plate.editingFinished.connect(lambda: session.change(plate=self.plate.text().strip()))
        self.region = button("Draw…", self._draw_region, "swatch", "Draw a region on the selected hit's camera")
        self.confirmed = QCheckBox("Confirmed only", accessibleName="Confirmed only")
        self.confirmed.clicked.connect(lambda on: session.change(confirmed_only=on))
        titles = "Camera", "From", "Until", "Type", "View", "Heading", "Motion", "Region", "Plate", ""
        cameras, *others = self.lists.values()
        for title, widget in zip(
            titles,
            (cameras, *self.times.values(), *others, self.motion, self.region, self.plate, self.confirmed),
            strict=True,
        ):
            form.addRow(title, widget)
        self._clear = button(
            "Clear",
            lambda: session.change(**{name: getattr(Query(), name) for name in FILTERS}),
            name="Clear all filters",
        )
        self.setLayout(column(row(label("Filters", "heading"), None, self._clear), form))
        session.query_changed.connect(self._show_query)
        session.footage_changed.connect(self._offer)

    def _offer(self) -> None:
        cameras = tuple(camera.name for camera in self._session.case.footage().cameras.values())
        for choices, names in zip(self.lists.values(), (cameras, TYPES, VIEWS, DIRECTIONS), strict=True):
            choices.offer(names)

    def _show_query(self) -> None:
        query = self._session.query
        self._offer()
        self.motion.setCurrentIndex(max(0, self.motion.findData(query.motion)))
        for field, edit in self.times.items():
            edit.setText(moment.isoformat(" ") if (moment := getattr(query, field)) else "")
        self.plate.setText(query.plate)
        self.region.setText(f"On {query.region.camera[:16]}".replace("&", "&&") if query.region else "Draw…")
        self.confirmed.setChecked(query.confirmed_only)
        self._clear.setEnabled(any(getattr(query, name) for name in FILTERS))

    def _take_time(self, field: str, text: str) -> None:
        hit = self._session.selected
        self._session.change(**{field: parse_time(text, hit.sighting.time if hit else None) if text.strip() else None})

    def _draw_region(self) -> None:
        session = self._session
        if not session.selected:
            raise WrongCallError("Select a hit from the camera first: the region is drawn on its picture.")
        seen, case = session.selected.sighting, session.case

        def show(image: QImage) -> None:
            size, old = (image.width(), image.height()) * 2, session.query.region

            def take(box: Box | None) -> None:
                shares: Any = box and tuple(round(value / side, 4) for value, side in zip(box, size, strict=True))
                session.change(region=shares and Region(seen.camera, shares))

            drawn: Any = (
                tuple(share * side for share, side in zip(old.box, size, strict=True))
                if old and old.camera == seen.camera
                else None
            )
            BoxDialog(
                self,
                f"Region on {seen.camera}",
                "Drag a box over the place that the vehicle must pass through.",
                image,
                drawn,
                (),
                take,
            ).open()

        session.tasks.start("region", lambda _: as_image(case.frame(seen.source, seen.seconds)[1]), show)
