"""Runs slow work off the window's thread. Every error from it reaches one signal."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from roadsight.errors import CancelledError, RoadsightError
from roadsight.progress import OnProgress, Progress


@dataclass(eq=False, slots=True)
class Task:
    lane: str
    shown: bool  # in the status bar, with Cancel
    progress: Progress = field(default_factory=lambda: Progress("Starting", 0, 0))
    began: tuple[float, float] = (0, 0)  # the clock and the work done, when this stage started
    cancelled: threading.Event = field(default_factory=threading.Event)

    def advance(self, progress: Progress) -> None:
        if self.cancelled.is_set():
            raise CancelledError
        if progress.stage != self.progress.stage:
            self.began = time.monotonic(), progress.done
        self.progress = progress

    def seconds_left(self) -> float | None:
        done, elapsed = self.progress.done - self.began[1], time.monotonic() - self.began[0]
        return elapsed * (self.progress.total - self.progress.done) / done if done > 0 and elapsed > 1.5 else None


class Tasks(QObject):
    """Each lane is one thread, so its tasks run in order."""

    failed = Signal(str)
    _finished = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.active: list[Task] = []
        self._lanes: dict[str, ThreadPoolExecutor] = {}
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        lane: str,
        work: Callable[[OnProgress], Any],
        done: Callable[[Any], object] = lambda result: None,
        *,
        shown: bool = False,
        replace: bool = False,
        on_error: Callable[[str], object] | None = None,
    ) -> None:
        """`done` gets the result on the window's thread. With `replace`, the lane's earlier tasks are dropped."""
        if replace:
            self.cancel(lane)
        task = Task(lane, shown)
        self.active.append(task)

        def run() -> None:
            try:
                task.advance(task.progress)
                result, error = work(task.advance), None
            except Exception as caught:
                result, error = None, caught
            self._finished.emit((task, lambda: self.report(error, on_error) if error else done(result)))

        self._lanes.setdefault(lane, ThreadPoolExecutor(1, lane)).submit(run)

    def _deliver(self, outcome: tuple[Task, Callable[[], object]]) -> None:
        task, finish = outcome
        self.active.remove(task)
        if not task.cancelled.is_set():
            finish()

    def report(self, error: BaseException, to: Callable[[str], object] | None = None) -> None:
        expected = isinstance(error, RoadsightError)
        if not expected:
            logging.getLogger(__name__).error("Unexpected error", exc_info=error)
        (to or self.failed.emit)(str(error) if expected else f"Something went wrong: {type(error).__name__}: {error}")

    def busy(self, lane: str) -> bool:
        return any(task.lane == lane for task in self.active)

    def cancel(self, lane: str | None = None) -> None:
        for task in self.active:
            if lane in (None, task.lane):
                task.cancelled.set()

    def stop(self) -> None:
        """Cancel everything and wait for it, so that the case can be closed."""
        self.cancel()
        while self._lanes:
            self._lanes.popitem()[1].shutdown()
