"""Small dialogs. None blocks: each is opened, and acts when it is accepted."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from importlib.metadata import version

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QPlainTextEdit, QTextBrowser, QWidget

from roadsight.bundled import RESOURCES
from roadsight.errors import RoadsightError, WrongCallError
from roadsight.gui.picture_view import PictureView
from roadsight.gui.session import Session
from roadsight.gui.widgets import Item, button, column, label, line_edit, row
from roadsight.records import Box
from roadsight.store.sources import Source


def parse_time(text: str, near: datetime | None) -> datetime:
    """A date and time, or a time alone, which is taken on the day that puts it nearest to `near`."""
    if near and ":" in text:
        with suppress(ValueError):
            same_day = datetime.combine(
                near.date(), time.fromisoformat(text.strip().zfill(5 if text.count(":") == 1 else 8))
            )
            return min(
                (same_day + timedelta(days) for days in (0, -1, 1)),
                key=lambda day: abs(day.replace(tzinfo=None) - near.replace(tzinfo=None)),
            )
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError as error:
        raise WrongCallError(f"'{text}' is not a date and time such as 2024-03-05 14:22:05.") from error


class Dialog(QDialog):
    """With `act`, it has OK and Cancel, and stays open to show why `act` refused. Without, it has Close."""

    def __init__(self, parent: QWidget, title: str, *items: Item, act: Callable[[], object] | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._act, self.problem, standard = act, label(wrap=True), QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(standard.Ok | standard.Cancel if act else standard.Close)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self.problem.hide()
        self.setLayout(column(*items, self.problem, self.buttons, margin=12))
        self.setMinimumWidth(420)

    def attempt(self, act: Callable[[], object]) -> bool:
        try:
            act()
        except RoadsightError as error:
            self.problem.setText(str(error))
            self.problem.show()
            return False
        self.problem.hide()
        return True

    def accept(self) -> None:
        if not self._act or self.attempt(self._act):
            super().accept()


class BoxDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        title: str,
        hint: str,
        image: QImage,
        box: Box | None,
        others: Sequence[Box],
        take: Callable[[Box | None], None],
    ) -> None:
        self.view = PictureView(title, drawable=True)
        self.view.show_picture(image, box, others)
        whole = button("Whole picture", lambda: self.view.show_picture(image, None, others))
        super().__init__(parent, title, row(label(hint), None, whole), self.view, act=lambda: take(self.view.box))
        self.resize(900, 620)


def name_search(session: Session, parent: QWidget) -> None:
    name, notes = (
        line_edit("Name"),
        QPlainTextEdit(accessibleName="Notes", placeholderText="Notes, which go into the report", tabChangesFocus=True),
    )
    name.setText(session.query.name)
    notes.setPlainText(session.case.searches().get(session.query.name, ""))

    def save() -> None:
        session.name_search(name.text().strip() or None)
        session.case.edit.search(session.query.name, notes=notes.toPlainText())

    Dialog(
        parent,
        "Name this search",
        label("Its probes, filters and verdicts are kept in the case."),
        name,
        notes,
        act=save,
    ).open()


def set_clock(session: Session, parent: QWidget, source: Source, seconds: float) -> None:
    clock, entry = session.case.footage().clocks[source.id], line_edit("True time of this frame", "yyyy-mm-dd hh:mm:ss")
    now = clock.corrected(seconds)
    entry.setText(f"{now:%Y-%m-%d %H:%M:%S}" if now else "")
    hint = label(
        (
            "What is the true time of this frame? The camera's other times move with it. Set several frames to "
            "follow a clock that drifts or was reset."
        ),
        wrap=True,
    )
    Dialog(
        parent,
        "Set the clock",
        hint,
        entry,
        act=lambda: session.case.edit.anchor(source, seconds, parse_time(entry.text(), now)),
    ).open()


def show_text(parent: QWidget, title: str, resource: str) -> None:
    page = QTextBrowser(accessibleName=title, openLinks=False)
    page.setMarkdown((RESOURCES / resource).read_text(encoding="utf-8").replace("{version}", version("roadsight")))
    dialog = Dialog(parent, title, page)
    dialog.resize(620, 560)
    dialog.open()
