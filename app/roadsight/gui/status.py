"""The notice above the panes, and the progress below them."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QProgressBar, QStatusBar

from roadsight.gui.tasks import Tasks
from roadsight.gui.widgets import button, label, row

MOST_LINES = 8


class Notice(QFrame):
    """Messages add up until they are dismissed, so that one never hides another."""

    def __init__(self) -> None:
        super().__init__(accessibleName="Messages")
        self.setProperty("role", "notice")
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setLayout(layout := row(self.text, button("Dismiss", self.dismiss), margin=8))
        layout.setStretch(0, 1)
        self.hide()

    def add(self, message: str) -> None:
        lines = dict.fromkeys([*self.text.text().splitlines(), *message.splitlines()])
        self.text.setText("\n".join(list(lines)[-MOST_LINES:]))
        self.show()

    def dismiss(self) -> None:
        self.text.clear()
        self.hide()


def _time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    amount = (
        f"{seconds / 3600:.1f} hours"
        if seconds > 5400
        else f"{seconds / 60:.0f} minutes"
        if seconds > 90
        else f"{max(1, seconds):.0f} s"
    )
    return f", about {amount} left"


class Status(QStatusBar):
    def __init__(self, tasks: Tasks) -> None:
        super().__init__(sizeGripEnabled=False)
        self._tasks, self.stage, self.device = tasks, label(), label(role="quiet")
        self.bar = QProgressBar(accessibleName="Progress", textVisible=False)
        self.bar.setFixedWidth(220)
        self.cancel = button("Cancel", self._cancel, name="Cancel the running task")
        for widget in (self.bar, self.cancel, self.stage):
            self.addWidget(widget)
        self.addPermanentWidget(self.device)
        self.setMinimumHeight(self.cancel.sizeHint().height() + 8)
        timer = QTimer(self, interval=150)
        timer.timeout.connect(self._show)
        timer.start()
        self._show()

    def _cancel(self) -> None:
        for task in [task for task in self._tasks.active if task.shown][-1:]:
            self._tasks.cancel(task.lane)

    def _show(self) -> None:
        task = next((task for task in reversed(self._tasks.active) if task.shown), None)
        self.bar.setVisible(bool(task))
        self.cancel.setVisible(bool(task))
        self.stage.setText(
            f"{task.progress.stage}{_time_left(task.seconds_left())}"
            if task
            else "Searching" * self._tasks.busy("search")
        )
        if task:
            self.bar.setMaximum(1000 if task.progress.total else 0)
            self.bar.setValue(int(1000 * task.progress.done / (task.progress.total or 1)))
