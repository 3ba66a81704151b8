"""Asks what to export and where, then does it in the background."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QStandardPaths
from PySide6.QtWidgets import QComboBox, QFileDialog, QRadioButton, QSpinBox, QWidget

from roadsight.export.staging import AlreadyExistsError
from roadsight.gui.dialogs import Dialog
from roadsight.gui.session import Session
from roadsight.gui.widgets import ask, label, row
from roadsight.progress import OnProgress

FORMATS = {
    "CSV, with the best shots": "csv",
    "Excel workbook with pictures": "xlsx",
    "PDF report": "pdf",
    "JSON": "json",
}
Write = Callable[[Path, bool, OnProgress], list[Path]]


def save_as(session: Session, parent: QWidget, name: str, write: Write) -> None:
    ending = Path(name).suffix
    start = Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation), name)
    chosen, _ = QFileDialog.getSaveFileName(
        parent, "Export", str(start), f"*{ending}", options=QFileDialog.Option.DontConfirmOverwrite
    )
    file = Path(chosen if chosen.lower().endswith(ending) else chosen + ending)

    def run(*, overwrite: bool) -> None:
        def work(on_progress: OnProgress) -> list[Path]:
            try:
                return write(file, overwrite, on_progress)
            except AlreadyExistsError:
                return []

        def done(written: list[Path]) -> None:
            if written:
                session.noticed.emit(f"Exported {written[0]}, with the manifest {written[-1].name}.")
            else:
                ask(
                    parent,
                    "Replace it?",
                    f"An export called {file.name} is already there.",
                    {"Replace": lambda: run(overwrite=True)},
                )

        session.tasks.start("export", work, done, shown=True)

    if chosen:
        run(overwrite=False)


class ExportDialog(Dialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        hits, self._session, self._parent = session.hits, session, parent
        confirmed = sum(judged.verdict == "confirmed" for judged in hits.judgements.values()) if hits is not None else 0
        self.top, self.confirmed = QRadioButton("The top"), QRadioButton(f"The confirmed hits ({confirmed})")
        self.all = QRadioButton(f"All that pass the filters ({hits.passed if hits is not None else 0:,})")
        self.count, self.form = (
            QSpinBox(accessibleName="How many hits", minimum=1, maximum=1_000_000, value=50),
            QComboBox(accessibleName="Format"),
        )
        self.form.addItems(list(FORMATS))
        self.confirmed.setEnabled(bool(confirmed))
        (self.confirmed if confirmed else self.top).setChecked(True)
        choices = self.confirmed, row(self.top, self.count, None), self.all
        super().__init__(
            parent,
            "Export hits",
            label("Hits", "heading"),
            *choices,
            label("Format", "heading"),
            self.form,
            act=self._export,
        )

    def _export(self) -> None:
        case, only_confirmed = self._session.case, self.confirmed.isChecked() or self._session.query.confirmed_only
        query = replace(
            self._session.query, top=self.count.value() * self.top.isChecked(), confirmed_only=only_confirmed
        )

        def write(file: Path, overwrite: bool, on_progress: OnProgress) -> list[Path]:
            return case.export(case.search(query, log=False), file, overwrite=overwrite, on_progress=on_progress)

        save_as(self._session, self._parent, f"hits.{FORMATS[self.form.currentText()]}", write)


def export_footage(
    session: Session, parent: QWidget, ending: str, seconds: float | None = None, source: int | None = None
) -> None:
    if session.selected:
        case, key = session.case, session.selected.sighting.id
        save_as(
            session,
            parent,
            f"sighting-{key}{ending}",
            lambda file, overwrite, on_progress: case.export_footage(
                key, file, seconds=seconds, source=source, overwrite=overwrite, on_progress=on_progress
            ),
        )
