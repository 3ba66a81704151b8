"""The middle pane: ranked best shots."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QGuiApplication, QImage, QKeyEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from roadsight.export.rows import when
from roadsight.gui.session import Session
from roadsight.gui.theme import PAINT, VERDICTS
from roadsight.gui.widgets import Index, fitted, tip
from roadsight.store.sightings import Hit

CARD_WIDTH, PICTURE_HEIGHT = 150, 100


class HitModel(QAbstractTableModel):
    """Hits wrapped into rows. A table with fixed cells lays out a million at no cost, where a list cannot."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session, self.columns = session, 1
        self.hit: Callable[[int], Hit] = lru_cache(2000)(lambda place: (session.hits or [])[place])
        self.shot: Callable[[int], QImage] = lru_cache(600)(self._shot)

    def _shot(self, place: int) -> QImage:
        image = QImage.fromData(self.session.case.best_shot(self.hit(place).sighting.id))
        return image if image.height() <= 300 else image.scaledToHeight(300, Qt.TransformationMode.SmoothTransformation)

    def reload(self, columns: int) -> None:
        self.beginResetModel()
        self.columns = columns
        self.hit.cache_clear()  # type: ignore[attr-defined]
        self.shot.cache_clear()  # type: ignore[attr-defined]
        self.endResetModel()

    def place(self, index: Index) -> int | None:
        place = index.row() * self.columns + index.column()
        return place if index.isValid() and place < len(self.session.hits or ()) else None

    def rowCount(self, parent: Index | None = None) -> int:
        return -(-len(self.session.hits or ()) // self.columns)

    def columnCount(self, parent: Index | None = None) -> int:
        return self.columns

    def flags(self, index: Index) -> Qt.ItemFlag:
        return (
            Qt.ItemFlag.NoItemFlags
            if self.place(index) is None
            else Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        )

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if (
            role not in (Qt.ItemDataRole.AccessibleTextRole, Qt.ItemDataRole.ToolTipRole)
            or (place := self.place(index)) is None
        ):
            return None
        hit = self.hit(place)
        text = (
            f"{hit.rank}. {hit.sighting.colour} {hit.sighting.type}, {hit.sighting.camera}, {when(hit.sighting)} "
            f"{hit.verdict or ''}"
        )
        return tip(text) if role == Qt.ItemDataRole.ToolTipRole else text


class _Card(QStyledItemDelegate):
    def __init__(self, model: HitModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if (place := self._model.place(index)) is None:
            return
        hit, image, chosen, palette = (
            self._model.hit(place),
            self._model.shot(place),
            self._model.session.selected,
            option.palette,
        )
        card, line = QRectF(option.rect).adjusted(4, 4, -4, -4), option.fontMetrics.height()
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.setPen(QPen(palette.highlight(), 3) if chosen and chosen.rank == hit.rank else QPen(palette.mid(), 1))
        painter.setBrush(QGuiApplication.palette().base())
        painter.drawRoundedRect(card, 6, 6)
        painter.setOpacity(0.4 if hit.verdict == "rejected" else 1)
        painter.drawImage(
            fitted(image.size(), QRectF(card.left() + 5, card.top() + 5, card.width() - 10, PICTURE_HEIGHT)), image
        )
        painter.setOpacity(1)
        text = QRectF(card.left() + 7, card.top() + PICTURE_HEIGHT + 9, card.width() - 14, line)
        score = "" if hit.score is None else f"{hit.score:.2f}"
        if hit.sighting.colour in PAINT:
            painter.setPen(palette.placeholderText().color())
            painter.setBrush(QColor(PAINT[hit.sighting.colour]))
            painter.drawEllipse(QRectF(text.left(), text.center().y() - 4.5, 9, 9))
        painter.setPen(palette.text().color())
        room = int(text.width()) - 18 - option.fontMetrics.horizontalAdvance(score)
        painter.drawText(
            text.adjusted(14, 0, 0, 0),
            option.fontMetrics.elidedText(hit.sighting.camera, Qt.TextElideMode.ElideMiddle, room),
        )
        painter.setPen(palette.placeholderText().color())
        painter.drawText(text, Qt.AlignmentFlag.AlignRight, score)
        small = QFont(option.font)
        small.setPointSizeF(small.pointSizeF() * 0.9)
        painter.setFont(small)
        time = ("≈ " if hit.sighting.rate_assumed else "") + when(hit.sighting)
        painter.drawText(
            text.translated(0, line + 1),
            painter.fontMetrics().elidedText(time, Qt.TextElideMode.ElideRight, int(text.width())),
        )
        if hit.score is not None or hit.verdict:
            badge = {"confirmed": "✓ confirmed", "rejected": "✕ rejected", None: str(hit.rank)}[hit.verdict]
            area = QRectF(
                card.left() + 5, card.top() + 5, painter.fontMetrics().horizontalAdvance(badge) + 12, line + 2
            )
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(VERDICTS.get(hit.verdict or "", QColor(0, 0, 0, 170)))
            painter.drawRoundedRect(area, 4, 4)
            painter.setPen(Qt.GlobalColor.white)
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, badge)
        painter.restore()


class HitGrid(QTableView):
    def __init__(self, session: Session) -> None:
        super().__init__(accessibleName="Hits", showGrid=False, tabKeyNavigation=False)
        self._session, self._model, self._following, self._last = session, HitModel(session), False, (0, 0)
        self.setModel(self._model)
        self.setItemDelegate(_Card(self._model))
        self.setProperty("role", "grid")
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setDefaultSectionSize(PICTURE_HEIGHT + 2 * self.fontMetrics().height() + 24)
        self.verticalScrollBar().valueChanged.connect(self._scrolled)
        session.hits_changed.connect(self._reload)
        session.selected_changed.connect(self._show_selected)

    def _reload(self) -> None:
        position, self._following = self.verticalScrollBar().value(), True
        self._model.reload(max(1, self.viewport().width() // CARD_WIDTH))
        self.updateGeometries()
        self.verticalScrollBar().setValue(position)
        self._following = False

    def _show_selected(self) -> None:
        if hit := self._session.selected:
            # Scroll only when the selection is another hit, so that new sightings do not pull the view back.
            self._following, now = True, (hit.sighting.id, hash(repr(self._session.query)))
            self.setAutoScroll(now != self._last)
            self.setCurrentIndex(index := self._model.index(*divmod(hit.rank - 1, self._model.columns)))
            if now != self._last:
                self.scrollTo(index)
            self.setAutoScroll(True)
            self._following, self._last = False, now
        self.viewport().update()

    def _scrolled(self, position: int) -> None:
        if position and position == self.verticalScrollBar().maximum():
            self._session.rank_more()

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if not self._following and (place := self._model.place(current)) is not None:
            self._session.select(self._model.hit(place).sighting.id)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Left and right run on from one row to the next."""
        hits, hit = self._session.hits, self._session.selected
        steps = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1, Qt.Key.Key_Home: -(1 << 40), Qt.Key.Key_End: 1 << 40}
        if hits and hit and event.key() in steps:
            self._session.select(int(hits.ids[min(max(hit.rank - 1 + steps[Qt.Key(event.key())], 0), len(hits) - 1)]))
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Typing to find a cell would read every hit."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if max(1, self.viewport().width() // CARD_WIDTH) != self._model.columns:
            self._reload()
            self._show_selected()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._session.hits:
            text = "" if self._session.hits is None else "No sighting passes these filters."
            if self._session.tasks.busy("index"):
                text = "Looking for vehicles. Best shots appear here as they are found."
            with QPainter(self.viewport()) as painter:
                painter.setPen(self.palette().placeholderText().color())
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, text)
