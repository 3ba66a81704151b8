"""One lane a camera: where there is footage, and where the hits are."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from roadsight.case import Case
from roadsight.case.hits import Hits
from roadsight.case.timeline import FoldedAxis
from roadsight.gui.session import Session
from roadsight.gui.theme import BOX, VERDICTS
from roadsight.records import Span
from roadsight.store.sightings import Hit

NAMES, LANE, AXIS = 150, 18, 22  # pixels
MARKED = {True: 50, False: 1500}  # hits drawn, by whether they are ranked; far down a ranking they are noise


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    covered: list[Span]
    length: float  # of its sources laid end to end when their starts are unknown; 0 on the shared clock
    marks: list[tuple[float, Hit]]


def timeline_rows(case: Case, hits: Hits) -> list[Row]:
    shown = [hit for hit in hits[: MARKED[hits.scores is not None] + len(hits.judgements)] if hit.verdict != "rejected"]
    footage, dated, undated = case.footage(), [], []
    places = [
        (source, hit)
        for hit in shown
        for source in (hit.sighting.source, *footage.copies.get(hit.sighting.source.id, ()))
    ]
    for lane in case.timeline():
        own = [
            (source, footage.clocks[source.id].instant(hit.sighting.seconds), hit)
            for source, hit in places
            if source.camera_id == lane.camera.id
        ]
        if lane.covered or not lane.undated:
            dated.append(
                Row(
                    lane.camera.name,
                    lane.covered,
                    0,
                    [(instant, hit) for _, instant, hit in own if instant is not None],
                )
            )
        starts, covered, length = {}, [], 0.0
        for source, spans in lane.undated:
            starts[source.id] = length
            covered += [(length + start, length + (end or 1)) for start, end in spans]
            length += source.duration or 1
        if length:
            undated.append(
                Row(
                    lane.camera.name,
                    covered,
                    length,
                    [(starts[s.id] + hit.sighting.seconds, hit) for s, _, hit in own if s.id in starts],
                )
            )
    return dated + undated


class TimelineView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(accessibleName="Timeline", toolTip="Click a mark to select its hit. Ctrl and the wheel zoom.")
        self._session, self.rows = session, list[Row]()
        self._zoomed: Span | None = None
        self._zone, self._axis = ZoneInfo("UTC"), FoldedAxis([])
        session.opened.connect(lambda: setattr(self, "_zoomed", None))
        session.hits_changed.connect(self._reload)
        session.selected_changed.connect(self.update)

    def _reload(self) -> None:
        case, hits = self._session.case, self._session.hits
        if hits is not None:
            self._zone = ZoneInfo(next((camera.zone for camera in case.footage().cameras.values()), "UTC"))
            self._session.tasks.start("timeline", lambda _: timeline_rows(case, hits), self._show, replace=True)

    def _show(self, rows: list[Row]) -> None:
        self.rows, self._axis = rows, FoldedAxis([span for row in rows if not row.length for span in row.covered])
        self.setMinimumHeight(AXIS + LANE * len(rows) + 4)
        self.update()

    def _whole(self) -> Span:
        return -0.01 * self._axis.length - 1, 1.01 * self._axis.length + 1

    def _area(self, number: int) -> QRectF:
        return QRectF(
            NAMES, AXIS + number * LANE + 2, self.width() - NAMES - 12 - 130 * bool(self.rows[number].length), LANE - 5
        )

    def _placed(self) -> tuple[list[QRectF], list[tuple[QPointF, float | None, Hit]]]:
        """Covered spans and marks in pixels. Each mark has its instant, if that is known."""
        bars, marks, clock = [], [], self._zoomed or self._whole()
        for number, row in enumerate(self.rows):
            area, (low, high) = self._area(number), (0, row.length) if row.length else clock
            scale, along = area.width() / (high - low), float if row.length else self._axis.place
            for start, end in row.covered:
                left, right = (area.left() + (along(edge) - low) * scale for edge in (start, end))
                bars.append(QRectF(left, area.top(), max(1.5, right - left), area.height()) & area)
            marks += [
                (QPointF(area.left() + (place - low) * scale, area.center().y()), None if row.length else at, hit)
                for at, hit in row.marks
                if low <= (place := along(at)) <= high
            ]
        return bars, marks

    def paintEvent(self, event: QPaintEvent) -> None:
        palette, (bars, marks), middle = self.palette(), self._placed(), Qt.AlignmentFlag.AlignVCenter
        with QPainter(self) as painter:
            self._paint_axis(painter)
            for number, row in enumerate(self.rows):
                area = self._area(number)
                painter.setPen(palette.text().color())
                painter.drawText(
                    QRectF(10, area.top() - 2, NAMES, LANE),
                    middle,
                    self.fontMetrics().elidedText(row.name, Qt.TextElideMode.ElideMiddle, NAMES - 18),
                )
                painter.fillRect(area, QBrush(palette.mid().color(), Qt.BrushStyle.BDiagPattern))
                painter.setPen(palette.placeholderText().color())
                painter.drawText(
                    QRectF(area.right() + 8, area.top() - 2, 134, LANE), middle, "start unknown" * bool(row.length)
                )
            for bar in bars:
                painter.fillRect(bar, palette.mid().color().darker(112))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(palette.highlight(), 2))
            painter.drawLines(
                [QLineF(point - QPointF(0, 5), point + QPointF(0, 5)) for point, _, hit in marks if not hit.verdict]
            )
            route = sorted((mark for mark in marks if mark[2].verdict), key=lambda mark: mark[1] or float("inf"))
            painter.setPen(QPen(VERDICTS["confirmed"], 1.5))
            painter.drawLines([QLineF(before[0], after[0]) for before, after in pairwise(route) if after[1]])
            for number, (point, instant, _) in enumerate(route, 1):
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(VERDICTS["confirmed"])
                painter.drawEllipse(point, 8, 8)
                painter.setPen(Qt.GlobalColor.white)
                painter.drawText(
                    QRectF(point - QPointF(10, 10), point + QPointF(10, 10)),
                    Qt.AlignmentFlag.AlignCenter,
                    str(number) if instant else "✓",
                )
            painter.setPen(QPen(BOX, 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            for point, _, hit in marks:
                if self._session.selected and hit.sighting.id == self._session.selected.sighting.id:
                    painter.drawEllipse(point, 8.5, 8.5)

    def _paint_axis(self, painter: QPainter) -> None:
        painter.setPen(self.palette().placeholderText().color())
        painter.drawText(10, AXIS - 7, "Hatched: no footage")
        if any(row.covered and not row.length for row in self.rows):
            (low, high), width = self._zoomed or self._whole(), self.width() - NAMES - 12
            room, day = self.fontMetrics().horizontalAdvance("0000-00-00 00:00:00  "), None
            # Each run of footage is labelled where it starts, and then at even steps.
            starts = [round((place - low) / (high - low) * width) for place in self._axis.starts if low <= place < high]
            steps = [x for x in range(0, width - room, room + 40) if all(abs(x - start) > room for start in starts)]
            free = 0
            for x in sorted([*starts, *steps]):
                moment = datetime.fromtimestamp(self._axis.instant(low + (high - low) * (x + 0.5) / width), self._zone)
                painter.drawLine(NAMES + x, 6 if x >= free else AXIS - 4, NAMES + x, AXIS)
                if free <= x <= width - room + 20:
                    painter.drawText(
                        NAMES + x + 4, AXIS - 7, f"{moment:{'' if moment.date() == day else '%Y-%m-%d '}%H:%M:%S}"
                    )
                    free, day = x + room, moment.date()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            event.ignore()
            return
        (first, last), (low, high), factor = (
            self._whole(),
            self._zoomed or self._whole(),
            0.997 ** event.angleDelta().y(),
        )
        at = low + (high - low) * (event.position().x() - NAMES) / (self.width() - NAMES - 12)
        low, high = max(first, at - (at - low) * factor), min(last, at + (high - at) * factor)
        if high - low > 2:
            self._zoomed = None if (low, high) == (first, last) else (low, high)
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        near = [((point - event.position()).manhattanLength(), hit.sighting.id) for point, _, hit in self._placed()[1]]
        if near and min(near)[0] < 14:
            self._session.select(min(near)[1])
