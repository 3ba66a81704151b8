"""A picture with boxes, which can be zoomed, and on which a box can be drawn or picked."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from roadsight.gui.theme import BOX
from roadsight.gui.widgets import fitted
from roadsight.records import Box

_STEPS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}


class PictureView(QWidget):
    """The wheel and + and - zoom. A drag draws a box if `drawable`; otherwise, or with the right button, it pans.

    Without a mouse, Ctrl and the arrows move a box, Shift and the arrows size it, and Enter takes it.
    """

    box_chosen = Signal(tuple)
    moved = Signal(float, QPointF)

    def __init__(self, name: str, *, drawable: bool = False) -> None:
        super().__init__(accessibleName=name, focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.image, self.message = QImage(), ""
        self.box: Box | None = None
        self._others: Sequence[Box] = ()
        self._drawable, self._zoom, self._centre = drawable, 1.0, QPointF(0.5, 0.5)
        self._pressed: QPointF | None = None
        self._drawn: QRectF | None = None
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(160, 110)
        self.setCursor(Qt.CursorShape.CrossCursor if drawable else Qt.CursorShape.OpenHandCursor)

    def show_picture(
        self, image: QImage, box: Box | None = None, others: Sequence[Box] = (), message: str = ""
    ) -> None:
        self.image, self.box, self._others, self.message, self._drawn = image, box, others, message, None
        self.update()

    def look_at(self, zoom: float, centre: QPointF) -> None:
        self._zoom = min(max(zoom, 1), 30)
        reach = 0.5 - 0.5 / self._zoom
        self._centre = QPointF(*(min(max(value, 0.5 - reach), 0.5 + reach) for value in (centre.x(), centre.y())))
        self.update()

    def _move(self, zoom: float, centre: QPointF) -> None:
        self.look_at(zoom, centre)
        self.moved.emit(self._zoom, self._centre)

    def placement(self) -> tuple[QPointF, float]:
        """Where the picture's corner is in the widget, and the widget's pixels to one of the picture's."""
        scale = self._zoom * fitted(self.image.size(), QRectF(self.rect())).width() / max(1, self.image.width()) or 1
        return QRectF(self.rect()).center() - QPointF(
            self._centre.x() * self.image.width(), self._centre.y() * self.image.height()
        ) * scale, scale

    def _in_picture(self, point: QPointF) -> QPointF:
        corner, scale = self.placement()
        return (point - corner) / scale

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().alternateBase())
            painter.setPen(self.palette().placeholderText().color())
            painter.drawText(
                self.rect().adjusted(12, 0, -12, 0),
                Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap,
                self.message,
            )
            corner, scale = self.placement()
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.translate(corner)
            painter.scale(scale, scale)
            painter.drawImage(0, 0, self.image)
            painter.setPen(QPen(Qt.GlobalColor.white, 1.5 / scale, Qt.PenStyle.DashLine))
            for box in self._others:
                painter.drawRect(QRectF(*box))
            painter.setPen(QPen(BOX, 2 / scale))
            if shown := self._drawn or (self.box and QRectF(*self.box)):
                painter.drawRect(shown)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self.image.isNull():
            factor, point = 1.0015 ** event.angleDelta().y(), self._in_picture(event.position())
            share = QPointF(point.x() / self.image.width(), point.y() / self.image.height())
            self._move(self._zoom * factor, share + (self._centre - share) / factor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = None if self.image.isNull() else self._in_picture(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is None:
            return
        point = self._in_picture(event.position())
        if self._drawable and event.buttons() == Qt.MouseButton.LeftButton:
            self._drawn = QRectF(self._pressed, point).normalized() & QRectF(self.image.rect())
            self.update()
        else:
            shift = self._pressed - point
            self._move(
                self._zoom, self._centre + QPointF(shift.x() / self.image.width(), shift.y() / self.image.height())
            )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None and self._drawable and event.button() == Qt.MouseButton.LeftButton:
            under = [QRectF(*box) for box in self._others if QRectF(*box).contains(self._pressed)]
            big_enough = self._drawn and min(self._drawn.width(), self._drawn.height()) * self.placement()[1] > 6
            self._choose(
                self._drawn if big_enough else min(under, key=lambda box: box.width() * box.height(), default=None)
            )
        self._pressed = None

    def _choose(self, chosen: QRectF | None) -> None:
        self._drawn = None
        if chosen:
            self.box = chosen.x(), chosen.y(), chosen.width(), chosen.height()
            self.box_chosen.emit(self.box)
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, held, whole = event.key(), event.modifiers(), QRectF(self.image.rect())
        if key in (Qt.Key.Key_Plus, Qt.Key.Key_Equal, Qt.Key.Key_Minus):
            self._move(self._zoom * (0.8 if key == Qt.Key.Key_Minus else 1.25), self._centre)
        elif (
            key in _STEPS
            and self._drawable
            and held & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)
        ):
            x, y = (step * whole.width() / 80 for step in _STEPS[Qt.Key(key)])
            box = self._drawn or (QRectF(*self.box) if self.box else QRectF(whole.center() * 0.75, whole.size() / 4))
            self._drawn = (
                box.adjusted(0, 0, x, y) if held & Qt.KeyboardModifier.ShiftModifier else box.translated(x, y)
            ) & whole
            self.update()
        elif key in _STEPS and self._zoom > 1:
            self._move(self._zoom, self._centre + QPointF(*_STEPS[Qt.Key(key)]) * (0.1 / self._zoom))
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self._drawn:
            self._choose(self._drawn)
        else:
            super().keyPressEvent(event)
