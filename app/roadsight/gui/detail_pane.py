"""The right pane: the selected hit in its frame, with every detection."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractListModel, QSize, Qt
from PySide6.QtGui import QIcon, QImage, QPixmap
from PySide6.QtWidgets import QListView, QSizePolicy, QWidget

from roadsight.export.rows import offset_text, time_basis, when
from roadsight.gui.dialogs import Dialog
from roadsight.gui.picture_view import PictureView
from roadsight.gui.player import Player
from roadsight.gui.session import Session
from roadsight.gui.widgets import Index, as_image, button, column, icon_of, label, line_edit, row, tip
from roadsight.progress import OnProgress, Progress
from roadsight.store.sightings import Detection, Hit

THUMBNAIL = QSize(68, 48)
PAGE = 24  # detections decoded together


class DetectionModel(QAbstractListModel):
    """Only best shots are stored, so the other detections are cut from the footage as they scroll into view."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self.detections = session, list[Detection]()
        self.icons, self._asked = dict[int, QIcon](), set[int]()
        self._blank = QPixmap(THUMBNAIL)
        self._blank.fill(Qt.GlobalColor.transparent)

    def load(self, detections: list[Detection]) -> None:
        self._session.tasks.cancel("thumbnails")
        self.beginResetModel()
        self.detections, self.icons, self._asked = detections, {}, set()
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.detections)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return offset_text(self.detections[index.row()].seconds)
        if role == Qt.ItemDataRole.DecorationRole:
            if (page := index.row() // PAGE) not in self._asked and self._session.is_open:
                self._asked.add(page)
                self._fetch(page * PAGE)
            return self.icons.get(index.row(), self._blank)
        return None

    def _fetch(self, first: int) -> None:
        case, wanted = self._session.case, self.detections[first : first + PAGE]

        def cut(on_progress: OnProgress) -> dict[Detection, QImage]:
            images = {}
            for detection, crop in case.crops(wanted):
                on_progress(Progress("", 0, 0))
                images[detection] = as_image(crop).scaled(
                    THUMBNAIL * 2, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
                )
            return images

        def show(images: dict[Detection, QImage]) -> None:
            self.icons |= {first + n: icon_of(images[d], THUMBNAIL) for n, d in enumerate(wanted) if d in images}
            self.dataChanged.emit(self.index(first), self.index(first + len(wanted) - 1))

        # The player reads the same file, and says what is wrong with it.
        self._session.tasks.start("thumbnails", cut, show, on_error=lambda text: None)


class DetailPane(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(accessibleName="Selected hit")
        self._session, self.player, self.model = session, Player(session), DetectionModel(session)
        self._hit: Hit | None = None
        self.title, self.facts, self._count = (
            label(role="strong"),
            label(role="quiet", wrap=True),
            label(role="heading"),
        )
        for text in (self.title, self.facts):
            text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        self.strip = QListView(
            accessibleName="Detections", viewMode=QListView.ViewMode.IconMode, iconSize=THUMBNAIL, uniformItemSizes=True
        )
        self.strip.setMovement(QListView.Movement.Static)
        self.strip.setResizeMode(QListView.ResizeMode.Adjust)
        self.strip.setGridSize(THUMBNAIL + QSize(6, self.fontMetrics().height() + 8))
        self.strip.setModel(self.model)
        self.strip.setMinimumHeight(self.strip.gridSize().height())
        self.strip.selectionModel().currentChanged.connect(self._show_detection)
        self.plate, self.note = line_edit("Plate, if you can read it"), line_edit("Note on this hit")
        self.plate.editingFinished.connect(self._save_text)
        self.note.editingFinished.connect(self._save_text)
        actions = row(
            button("✓ Confirm", lambda: session.judge("confirmed"), name="Confirm (C)"),
            button("✕ Reject", lambda: session.judge("rejected"), name="Reject (X)"),
            button("Compare", self.compare, name="Compare with the probe (V)"),
            button("Use as probe", self.use_as_probe, name="Use as a probe (P)"),
        )
        layout = column(
            self.title, self.facts, self.player, actions, row(self.plate, self.note), self._count, self.strip, margin=10
        )
        layout.setStretchFactor(self.player, 5)
        layout.setStretchFactor(self.strip, 2)
        self.setLayout(layout)
        session.selected_changed.connect(self._show_hit)
        session.closed.connect(self._forget)

    def _forget(self) -> None:
        self._hit = None
        self.model.load([])
        self.player.load(None, [], 0)

    def _show_hit(self) -> None:
        self._save_text()
        old, hit = self._hit, self._session.selected
        self._hit = hit
        self.setEnabled(hit is not None)
        if not hit:
            self._forget()
            for widget in (self.title, self.facts, self._count, self.plate, self.note):
                widget.clear()
            return
        seen = hit.sighting
        motion = f"heading {seen.direction}" if seen.direction else "parked" if seen.source.duration else "a still"
        colour = (
            "monochrome footage"
            if seen.monochrome
            else " or ".join(sorted((n for n, p in seen.colours.items() if p >= 0.25), key=lambda n: -seen.colours[n]))
        )
        copies = f" and {len(seen.copies)} identical copies" * bool(seen.copies)
        classes = f"{colour or seen.colour}, {seen.type}, {seen.view} view" if seen.classes else "not described yet"
        self.title.setText(f"{seen.camera}  ·  {when(seen)}")
        self.facts.setText(f"{classes}, {motion}\n{Path(seen.source.path).name}{copies}")
        self.facts.setToolTip(
            tip("\n".join([seen.source.path, *(path for path, _ in seen.copies), f"Start: {time_basis(seen)}"]))
        )
        same = old and (old.sighting.id, old.sighting.source.path) == (seen.id, seen.source.path)
        for edit, text in ((self.plate, seen.plate), (self.note, hit.note)):
            if not (same and edit.hasFocus()):
                edit.setText(text)
        if not (old and same and (old.sighting.first, old.sighting.last) == (seen.first, seen.last)):
            self.model.load(self._session.case.detections(seen.id))
            self.player.load(seen, self.model.detections, seen.seconds)
        self._count.setText(f"Detections: {len(self.model.detections):,}, over {offset_text(seen.last - seen.first)}")

    def _show_detection(self, index: Index) -> None:
        if self._hit and index.isValid():
            detection = self.model.detections[index.row()]
            source = self._session.case.footage().sources[detection.source_id]
            self.player.load(replace(self._hit.sighting, source=source), self.model.detections, detection.seconds)

    def _save_text(self) -> None:
        session, hit = self._session, self._hit
        changed = [edit for edit in (self.plate, self.note) if edit.isModified()]
        leaving = not session.selected or not hit or session.selected.sighting.id != hit.sighting.id
        if not hit or not changed or not (leaving or self.sender() in changed):
            return
        for edit in changed:
            edit.setModified(False)
        if self.plate in changed:
            session.case.edit.plate(hit.sighting.id, self.plate.text())
        if self.note in changed:
            session.name_search()
            session.case.edit.judge(session.query.name, hit.sighting.id, hit.verdict, self.note.text())
        session.refresh()

    def use_as_probe(self) -> None:
        if self._hit:
            self._session.change(
                probes=[*self._session.query.probes, self._session.case.probe_of(self._hit.sighting.id)]
            )

    def compare(self) -> None:
        if self._hit:
            CompareDialog(self._session, self).open()


class CompareDialog(Dialog):
    """Probe and hit side by side, zoomed together. It follows the selection, so hits can be judged from here."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        self._session, self._turns = session, [0, 0]
        self.views, self._titles = (
            [PictureView("Probe"), PictureView("Hit")],
            [label(role="strong"), label(role="strong")],
        )
        sides = [
            column(row(title, None, button("Next view", partial(self._turn, side))), view)
            for side, (title, view) in enumerate(zip(self._titles, self.views, strict=True))
        ]
        verdicts = (
            button("✓ Confirm", lambda: session.judge("confirmed")),
            button("✕ Reject", lambda: session.judge("rejected")),
        )
        super().__init__(
            parent,
            "Compare",
            row(*sides),
            row(label("The wheel zooms both pictures, and a drag moves them.", "quiet"), None, *verdicts),
        )
        for verdict, key in zip(verdicts, "CX", strict=True):
            verdict.setShortcut(key)
        for view, other in zip(self.views, self.views[::-1], strict=True):
            view.moved.connect(other.look_at)
        session.selected_changed.connect(self._show)
        self.resize(1100, 600)
        self._show()

    def _turn(self, side: int) -> None:
        self._turns[side] += 1
        self._show()

    def _show(self) -> None:
        from roadsight.case.probes import vehicle_in

        hits, hit, case = self._session.hits, self._session.selected, self._session.case
        confirmed = [key for key, judged in hits.judgements.items() if judged.verdict == "confirmed"] if hits else []
        probes = [*self._session.query.probes, *map(case.probe_of, confirmed)]
        probe = probes[self._turns[0] % len(probes)] if probes else None
        self._titles[0].setText(f"Probe: sighting {probe.sighting}" if probe and probe.sighting else "Probe")
        self.views[0].show_picture(
            as_image(vehicle_in(probe)) if probe else QImage(), message="" if probe else "This search has no picture."
        )
        if hit:
            shots = self._session.case.shots(hit.sighting.id)
            self._titles[1].setText(f"{hit.rank}. {hit.sighting.camera[:24]}  ·  {when(hit.sighting)}")
            self.views[1].show_picture(QImage.fromData(shots[self._turns[1] % len(shots)].jpeg))
