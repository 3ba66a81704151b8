"""The main window: three panes over a timeline."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QMimeData, QSettings, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QIcon, QShortcut
from PySide6.QtWidgets import QFileDialog, QMainWindow, QScrollArea, QSizePolicy, QSplitter, QStackedWidget

from roadsight.bundled import RESOURCES
from roadsight.case import Case
from roadsight.case.location import case_folder_for, is_case
from roadsight.gui.detail_pane import DetailPane
from roadsight.gui.drops import unpack
from roadsight.gui.exports import ExportDialog
from roadsight.gui.hit_grid import HitGrid
from roadsight.gui.menus import build_menus
from roadsight.gui.probe_pane import ProbePane
from roadsight.gui.session import Session
from roadsight.gui.status import Notice, Status
from roadsight.gui.tasks import Tasks
from roadsight.gui.theme import apply_theme
from roadsight.gui.timeline_view import TimelineView
from roadsight.gui.welcome import welcome_page
from roadsight.gui.widgets import ask, button, column, holding, label, row
from roadsight.indexing.run import IndexOptions, IndexReport
from roadsight.networks.models import Models
from roadsight.vocabulary import CASE_DATABASE


class MainWindow(QMainWindow):
    def __init__(self, models: Models) -> None:
        super().__init__(windowTitle="Roadsight", acceptDrops=True, windowIcon=QIcon(str(RESOURCES / "roadsight.svg")))
        self.settings = QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "roadsight", "window")
        self._models, self.tasks, self.notice = models, Tasks(self), Notice()
        self._apply_theme()
        self.session = session = Session(self.tasks)
        self.probes, self.grid, self.detail = (
            ProbePane(session, self.choose_pictures),
            HitGrid(session),
            DetailPane(session),
        )
        self.timeline, self.summary, self.status = TimelineView(session), label(), Status(self.tasks)
        self.summary.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._problems = button("", self.show_omissions, name="Show the footage that could not be read")
        header = row(self.summary, self._problems, button("Export…", self.export, "primary"), margin=8)
        header.setStretch(0, 1)
        (lanes := QScrollArea(widgetResizable=True, accessibleName="Timeline lanes")).setWidget(self.timeline)
        (middle := column(header, self.grid)).setSpacing(0)
        panes = self._splitter("panes", Qt.Orientation.Horizontal, {holding(middle): 670, self.detail: 410})
        workspace = self._splitter("timeline", Qt.Orientation.Vertical, {panes: 570, lanes: 125})
        self.pages = QStackedWidget()
        self.pages.addWidget(welcome_page(self.recent(), self.choose_footage, self.choose_case, self.open_path))
        self.pages.addWidget(self._splitter("probes", Qt.Orientation.Horizontal, {self.probes: 285, workspace: 1080}))
        (central := column(self.notice, self.pages)).setSpacing(0)
        central.setStretch(1, 1)
        self.setCentralWidget(holding(central))
        self.setStatusBar(self.status)
        self._needs_a_case = build_menus(self)
        for action in self._needs_a_case:
            action.setEnabled(False)
        QShortcut(Qt.Key.Key_Space, self.grid, self.detail.player.play.click, context=Qt.ShortcutContext.WidgetShortcut)
        self.grid.activated.connect(self.detail.compare)
        self.tasks.failed.connect(self.notice.add)
        session.noticed.connect(self.notice.add)
        session.hits_changed.connect(self._summarise)
        session.indexed.connect(self._indexed)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        if not self.restoreGeometry(self._remembered("geometry")):
            self.resize(1500, 940)
            if self.screen().availableSize().height() < 1000:
                self.setWindowState(Qt.WindowState.WindowMaximized)

    def _remembered(self, key: str) -> Any:
        return self.settings.value(key, b"")

    def _splitter(self, name: str, orientation: Qt.Orientation, sizes: dict[Any, int]) -> QSplitter:
        splitter = QSplitter(orientation, objectName=name, handleWidth=1, childrenCollapsible=False)
        for number, widget in enumerate(sizes):
            splitter.addWidget(widget)
            splitter.setStretchFactor(number, int(sizes[widget] == max(sizes.values())))
        splitter.setSizes(list(sizes.values()))
        splitter.restoreState(self._remembered(name))
        return splitter

    def _apply_theme(self) -> None:
        apply_theme(str(self.settings.value("theme", "system")))

    def set_theme(self, name: str) -> None:
        self.settings.setValue("theme", name)
        self._apply_theme()

    def is_fast(self) -> bool:
        return bool(self.settings.value("fast", False, bool))

    def recent(self) -> list[Path]:
        paths: Any = self.settings.value("recent", [], list)
        return [path for path in map(Path, paths) if is_case(path)]

    def choose_footage(self, *, add: bool = False) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Choose a folder of video"):
            self._add_footage([Path(folder)]) if add else self.open_path(Path(folder))

    def choose_case(self) -> None:
        if folder := QFileDialog.getExistingDirectory(
            self, "Choose a case", str(next((p.parent for p in self.recent()), ""))
        ):
            self._show_case(Case.open(folder, models=self._models), None)

    def choose_pictures(self, *, each: bool = False) -> None:
        title = "Choose a picture of each vehicle to watch for" if each else "Choose pictures of the vehicle"
        pictures = "Pictures (*.jpg *.jpeg *.jfif *.png *.webp *.avif *.heic *.heif *.tif *.tiff *.bmp);;All files (*)"
        if files := QFileDialog.getOpenFileNames(self, title, "", pictures)[0]:
            self.session.add_probes(list(map(Path, files)), each=each)

    def open_path(self, path: Path, more: tuple[Path, ...] = ()) -> None:
        """Open a case, or the case of some footage, which is made if need be."""
        path = path.parent if path.name == CASE_DATABASE else path
        footage = None if is_case(path) else [path, *more]
        find = lambda _: Case.open(case_folder_for(path) if footage else path, create=True, models=self._models)  # noqa: E731
        self.tasks.start("open", find, lambda case: self._show_case(case, footage))

    def _show_case(self, case: Case, footage: list[Path] | None) -> None:
        self.notice.dismiss()
        self.session.open(case)
        self.setWindowTitle(f"{case.folder.stem} — Roadsight")
        self.settings.setValue("recent", list(dict.fromkeys(map(str, [case.folder, *self.recent()])))[:10])
        for action in self._needs_a_case:
            action.setEnabled(True)
        self._problems.hide()
        self.pages.setCurrentIndex(1)
        self.grid.setFocus()
        self._add_footage(footage) if footage else self.session.index([], IndexOptions(fast=self.is_fast()))

    def _add_footage(self, paths: list[Path], *, crops: bool = False) -> None:
        self.session.index(paths, IndexOptions(crops=crops, fast=self.is_fast()))

    def resume(self) -> None:
        """Look through the case's folders again."""
        roots = self.session.case.roots()
        for crops in set(roots.values()):
            self._add_footage([path for path in roots if roots[path] == crops and path.exists()], crops=crops)

    def _indexed(self, report: IndexReport) -> None:
        case, failures = self.session.case, [f"{failure.path}: {failure.reason}" for failure in report.failures]
        for line in [*failures[:4], *[f"…and {len(failures) - 4} more."] * (len(failures) > 4), *report.notices]:
            self.notice.add(line)
        if report.device:
            self.status.device.setText(f"Networks ran on the {report.device} ")
        if not case.footage().sources and not failures:
            self.notice.add(
                "No video or pictures were found there. Case ▸ Cameras and Sources lists what was left out."
            )
        self.session.refresh()
        if unsure := [source for source in case.footage().sources.values() if source.start_origin == "ambiguous"]:
            question = (
                f"Does the day or the month come first in this name?\n\n{Path(unsure[0].path).name}\n\nThe answer "
                f"sets the start of {len(unsure)} file(s)."
            )
            answers = {
                "Day first": lambda: case.edit.date_order("day-first", unsure),
                "Month first": lambda: case.edit.date_order("month-first", unsure),
            }
            ask(self, "Which date is it?", question, dict(answers), "I don't know")

    def _summarise(self) -> None:
        if (hits := self.session.hits) is None:
            return
        ranked, confirmed = (
            hits.scores is not None,
            sum(judged.verdict == "confirmed" for judged in hits.judgements.values()),
        )
        parts = [
            (
                f"{hits.passed:,} sighting{'s' * (hits.passed != 1)}, "
                f"{'most alike first' if ranked else 'in order of time'}"
            )
        ]
        parts += [f"{confirmed} confirmed"] * bool(confirmed) + [f"{hits.half_described:,} not fully described"] * bool(
            hits.half_described
        )
        self.summary.setText("  ·  ".join(parts))
        omissions = self.session.case.omissions()
        failed = sum(omission.failed for omission in omissions)
        self._problems.setText(f"⚠ {failed:,} not read" if failed else f"{len(omissions):,} left out")
        self._problems.setVisible(bool(omissions))

    def show_omissions(self) -> None:
        from roadsight.gui.case_dialogs import FootageDialog

        dialog = FootageDialog(self.session, self)
        dialog.tabs.setCurrentIndex(dialog.tabs.count() - 1)
        dialog.open()

    def export(self) -> None:
        ExportDialog(self.session, self).open()

    def verify(self) -> None:
        def show(faults: list[str]) -> None:
            more = f"\n…and {len(faults) - 15} more. `roadsight verify` lists them all." * (len(faults) > 15)
            ask(
                self,
                "Verify",
                "\n".join(faults[:15]) + more or "Every source is unchanged, and the log is unbroken.",
                {},
                "Close",
            )

        self.tasks.start("verify", self.session.case.verify, show, shown=True)

    def take(self, mime: QMimeData, *, on_probes: bool = False) -> None:
        dropped = unpack(mime, on_probes=on_probes)
        if dropped.footage and self.session.is_open and not is_case(dropped.footage[0]):
            self._add_footage(dropped.footage)
        elif dropped.footage:
            self.open_path(dropped.footage[0], tuple(dropped.footage[1:]))
        if (dropped.pictures or dropped.data) and not self.session.is_open:
            self.notice.add("Open a folder of video first, then add the picture.")
        elif dropped.pictures or dropped.data:
            self.session.add_probes(dropped.pictures or [dropped.data], "" if dropped.pictures else "pasted picture")
        elif not dropped.footage:
            self.notice.add(
                "That holds no picture, and Roadsight fetches no web address. Use Copy Image in the browser, "
                "then paste."
            )

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)  # a move would let the file manager delete the footage
        event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.take(event.mimeData(), on_probes=self.probes.isVisible() and event.position().x() < self.probes.width())

    def closeEvent(self, event: QCloseEvent) -> None:
        self.grid.setFocus()  # saves a half-typed note
        self.settings.setValue("geometry", self.saveGeometry())
        for splitter in self.findChildren(QSplitter) if self.session.is_open else ():
            self.settings.setValue(splitter.objectName(), splitter.saveState())
        self.session.close()
        super().closeEvent(event)
