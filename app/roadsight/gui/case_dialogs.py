"""The tables of a case: cameras, sources, anchors, omissions and the log."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtWidgets import QTableView, QTabWidget, QWidget

from roadsight.errors import WrongCallError
from roadsight.export.rows import offset_text
from roadsight.gui.dialogs import Dialog, parse_time
from roadsight.gui.session import Session
from roadsight.gui.widgets import Index, label, tip

Column = tuple[
    str, Callable[[Any], object], Callable[[Any, str], object] | None
]  # title, how to show it, how to change it


class Table(QAbstractTableModel):
    def __init__(self, dialog: Dialog, fetch: Callable[[], Sequence[Any]], columns: list[Column]) -> None:
        super().__init__(dialog)
        self._dialog, self._fetch, self._columns, self._rows = dialog, fetch, columns, fetch()

    def reload(self) -> None:
        self.beginResetModel()
        self._rows = self._fetch()
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self._rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self._columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        wanted = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self._columns[section][0] + " ✎" * bool(self._columns[section][2]) if wanted else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        return super().flags(index) | (
            Qt.ItemFlag.ItemIsEditable if self._columns[index.column()][2] else Qt.ItemFlag.NoItemFlags
        )

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole, Qt.ItemDataRole.ToolTipRole):
            return None
        text = str(self._columns[index.column()][1](self._rows[index.row()]))
        return tip(text) if role == Qt.ItemDataRole.ToolTipRole else text

    def setData(self, index: Index, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        change, item = self._columns[index.column()][2], self._rows[index.row()]
        if not change or value == self.data(index) or not self._dialog.attempt(lambda: change(item, value.strip())):
            return False
        for table in self._dialog.findChildren(Table):
            table.reload()
        return True

    def view(self, name: str) -> QTableView:
        view = QTableView(
            accessibleName=name, tabKeyNavigation=False, wordWrap=False, textElideMode=Qt.TextElideMode.ElideMiddle
        )
        view.setModel(self)
        view.verticalHeader().hide()
        view.horizontalHeader().setStretchLastSection(True)
        for number in range(len(self._columns)):
            view.setColumnWidth(
                number, min(380, max(170 if self._columns[number][2] else 90, view.sizeHintForColumn(number) + 16))
            )
        return view


def _seconds(text: str) -> float:
    try:
        return float(text)
    except ValueError as error:
        raise WrongCallError(f"'{text}' is not a number of seconds, such as -90 or 12.5.") from error


class FootageDialog(Dialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        self.tabs, case, edit = QTabWidget(accessibleName="Footage"), session.case, session.case.edit
        hint = (
            "Double-click a ✎ cell to change it; nothing is indexed again. A camera with anchors follows them and "
            "not its correction."
        )
        super().__init__(parent, "Cameras and sources", label(hint, "quiet", wrap=True), self.tabs)

        def rename(camera: Any, name: str) -> None:
            edit.camera(camera.name, name=name)
            session.query = session.query.with_camera_renamed(camera.name, name)
            session.query_changed.emit()

        self.tables = {
            "Cameras": Table(
                self,
                lambda: list(case.footage().cameras.values()),
                [
                    ("Name", lambda c: c.name, rename),
                    ("Time zone", lambda c: c.zone, lambda c, text: edit.camera(c.name, zone=text)),
                    (
                        "Seconds to add to its clock",
                        lambda c: f"{c.correction:.10g}",
                        lambda c, text: edit.camera(c.name, correction=_seconds(text)),
                    ),
                ],
            ),
            "Sources": Table(
                self,
                lambda: [s for s in case.footage().sources.values() if not s.replaced],
                [
                    ("File", lambda s: s.path, None),
                    (
                        "Camera",
                        lambda s: case.footage().cameras[s.camera_id].name,
                        lambda s, text: edit.source(s, camera=text),
                    ),
                    (
                        "Recorded start",
                        lambda s: s.start or "unknown",
                        lambda s, text: edit.source(s, start=parse_time(text, s.start)),
                    ),
                    ("Start from", lambda s: s.start_origin, None),
                    (
                        "Length",
                        lambda s: offset_text(s.duration) + " (rate assumed)" * (s.rate_origin == "assumed"),
                        None,
                    ),
                    ("SHA-256", lambda s: s.sha256, None),
                ],
            ),
            "Anchors": Table(
                self,
                case.anchors,
                [
                    ("File", lambda a: a[0].path, None),
                    ("Offset", lambda a: offset_text(a[1]), None),
                    (
                        "True time; empty removes it",
                        lambda a: a[2],
                        lambda a, text: edit.anchor(a[0], a[1], parse_time(text, a[2]) if text else None),
                    ),
                ],
            ),
            "Left out": Table(
                self,
                case.omissions,
                [
                    ("File", lambda o: o.path, None),
                    ("State", lambda o: "NOT READ" if o.failed else "not footage", None),
                    ("Reason", lambda o: o.reason, None),
                ],
            ),
        }
        for name, table in self.tables.items():
            self.tabs.addTab(table.view(name), name)
        self.resize(1050, 500)


def show_log(session: Session, parent: QWidget) -> None:
    tabs = QTabWidget(accessibleName="Log")
    caveat = (
        "Verify finds an entry that was changed. The log cannot prove who was at the keyboard, that the computer's "
        "clock was right, or that nobody rewrote all of it."
    )
    dialog = Dialog(parent, "Log", label(caveat, "quiet", wrap=True), tabs)
    names = {"Entry": "number", "Time (UTC)": "moment", "User": "user", "Action": "action", "Details": "details"}
    columns: list[Column] = [(title, attrgetter(name), None) for title, name in names.items()]
    tabs.addTab(Table(dialog, lambda: session.case.log()[::-1], columns).view("Log"), "Newest first")
    dialog.resize(1050, 500)
    dialog.open()
