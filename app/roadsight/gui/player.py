"""Plays a source, frame-exact, with a sighting's box."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

from PySide6.QtCore import QBuffer, QPointF, Qt, QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QSlider, QWidget

from roadsight.export.rows import when
from roadsight.gui import dialogs
from roadsight.gui.picture_view import PictureView
from roadsight.gui.session import Session
from roadsight.gui.widgets import as_image, button, column, label, row
from roadsight.records import Box, Picture
from roadsight.store.sightings import Detection, Sighting

LONGEST_UNSEEN = 5.5  # seconds between two detections across which the box is still drawn
LONGEST_WAIT = 0.5  # seconds; a gap in a motion-triggered recording is not sat through


def box_at(detections: list[Detection], seconds: float) -> Box | None:
    """The detection at this time, or the box between its two neighbours."""
    place = bisect_left(detections, seconds - 1e-4, key=lambda detection: detection.seconds)
    if place < len(detections) and detections[place].seconds <= seconds + 1e-4:
        return detections[place].box
    if (
        not 0 < place < len(detections)
        or (span := detections[place].seconds - detections[place - 1].seconds) > LONGEST_UNSEEN
    ):
        return None
    share = (seconds - detections[place - 1].seconds) / span
    x, y, width, height = (
        a + share * (b - a) for a, b in zip(detections[place - 1].box, detections[place].box, strict=True)
    )
    return x, y, width, height


class Player(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.seconds, self._due = session, 0.0, 0.0
        self.seen: Sighting | None = None  # with the source that is on show, which for a long stay may be another file
        self._detections: list[Detection] = []
        self._frames: Iterator[tuple[float, Picture]] | None = None  # left open, so that the next frame needs no seek
        self.view = PictureView("Frame. Drag a box to search for that vehicle", drawable=True)
        self.view.setToolTip("Drag a box around any vehicle to search for it. The wheel zooms.")
        self.view.box_chosen.connect(self._search_box)
        self.play = button("Play", self.toggle, name="Play or pause (Space)")
        self.play.setCheckable(True)
        self.slider, self.time = (
            QSlider(
                Qt.Orientation.Horizontal, accessibleName="Position in the source", pageStep=10_000, singleStep=1000
            ),
            label(role="quiet"),
        )
        self.slider.actionTriggered.connect(lambda: self.seek(self.slider.sliderPosition() / 1000))
        back, forward = (
            button("◂", lambda: self.step(-1), name="Previous frame (,)"),
            button("▸", lambda: self.step(1), name="Next frame (.)"),
        )
        clock = button("Set clock…", self.set_clock, name="Say what the true time of this frame is")
        self.setLayout(column(self.view, row(self.play, back, forward, self.slider), row(self.time, None, clock)))
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._next)
        session.footage_changed.connect(self._show_time)

    def load(self, seen: Sighting | None, detections: list[Detection], seconds: float) -> None:
        self.play.setChecked(False)
        self.seen, self._detections = seen, [d for d in detections if seen and d.source_id == seen.source.id]
        self.view.look_at(1, QPointF())
        self.view.show_picture(QImage())  # the last hit's frame must never stand under this hit's name
        self.setEnabled(seen is not None)
        self._session.tasks.cancel("frames")
        self._frames = None  # which closes the file
        self.time.clear()
        if seen:
            self.slider.setRange(0, round(seen.source.duration * 1000))
            self.seek(seconds)

    def seek(self, seconds: float, step: int = 0) -> None:
        if not self.seen:
            return
        case, source = self._session.case, self.seen.source
        self._frames, self._due = None, 0

        def first(_: object) -> tuple[Iterator[tuple[float, Picture]], tuple[float, Picture] | None]:
            return (frames := case.frames(source, seconds, step)), next(frames, None)

        self._session.tasks.start(
            "frames",
            first,
            self._arrived,
            replace=True,
            on_error=lambda text: self.view.show_picture(QImage(), message=text),
        )

    def _next(self) -> None:
        if (frames := self._frames) and not self._session.tasks.busy("frames"):
            self._session.tasks.start("frames", lambda _: (frames, next(frames, None)), self._arrived)

    def _arrived(self, result: tuple[Iterator[tuple[float, Picture]], tuple[float, Picture] | None]) -> None:
        self._frames, frame = result
        if frame is None:
            self.play.setChecked(False)
            self.view.message = "No frame can be decoded here." if self.view.image.isNull() else ""
            return
        before, (self.seconds, picture), now = self.seconds, frame, time.monotonic()
        self.view.show_picture(as_image(picture), box_at(self._detections, self.seconds))
        if not self.slider.isSliderDown():
            self.slider.setValue(round(self.seconds * 1000))
        self._show_time()
        if self.play.isChecked():
            self._due = max(now, self._due + min(self.seconds - before, LONGEST_WAIT))
            self._timer.start(round((self._due - now) * 1000))

    def _show_time(self) -> None:
        if self.seen and (clock := self._session.case.footage().clocks.get(self.seen.source.id)):
            self.time.setText(when(replace(self.seen, clock=clock), self.seconds))

    def toggle(self) -> None:
        """From the best shot, playing starts at the vehicle's arrival."""
        self._timer.stop()
        if self.play.isChecked() and self.seen and self._detections and self.seconds == self.seen.seconds:
            self.seek(max(0, self._detections[0].seconds - 0.5))
        elif self.play.isChecked():
            self._next()

    def step(self, direction: int) -> None:
        self.play.setChecked(False)
        self._timer.stop()
        if direction > 0:
            self._next()
        else:
            self.seek(self.seconds, -1)

    def set_clock(self) -> None:
        self.play.setChecked(False)
        self._timer.stop()
        if self.seen:
            dialogs.set_clock(self._session, self, self.seen.source, self.seconds)

    def _search_box(self, box: Box) -> None:
        if self.seen:
            self.view.image.save(buffer := QBuffer(), "PNG", 90)
            name = f"{self.seen.camera} at {self.seconds:.2f} s"
            probe = replace(self._session.case.probe(bytes(buffer.data().data()), crop=True, name=name), box=box)
            self._session.change(probes=[*self._session.query.probes, probe])
