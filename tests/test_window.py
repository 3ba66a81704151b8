"""The real window, driven as a user would."""

import base64
import csv
import shutil
import subprocess
from datetime import datetime
from pathlib import Path

import numpy as np
import pypdf
import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, QPoint, QPointF, QSettings, Qt, QUrl
from PySide6.QtGui import QDropEvent, QImage
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QLineEdit,
    QMessageBox,
    QSlider,
)

from drawing import TRAFFIC, road, write_video
from roadsight import Models
from roadsight.boxes import iou
from roadsight.case import location
from roadsight.footage.stills import encode
from roadsight.gui.player import box_at
from roadsight.gui.widgets import as_image
from roadsight.gui.window import MainWindow
from roadsight.store.sightings import Detection


class User:
    def __init__(self, qtbot, folder, monkeypatch):
        self.qtbot, self.folder, self.monkeypatch = qtbot, folder, monkeypatch
        self.start()

    def start(self):
        self.window = MainWindow(Models())
        self.session = self.window.session
        self.window.resize(1366, 700)
        with self.qtbot.waitActive(self.window):
            self.window.show()

    def wait(self):
        def settled():
            assert not self.window.tasks.active and not self.window.probes._pause.isActive()
            assert not self.session.is_open or self.session._shown_revision == self.session.case.revision()

        self.qtbot.waitUntil(settled, timeout=400_000)
        return self.session.hits

    def drop(self, content):
        mime = content if isinstance(content, QMimeData) else QMimeData()
        if isinstance(content, Path):
            mime.setUrls([QUrl.fromLocalFile(content)])
        self.window.dropEvent(
            QDropEvent(
                QPointF(600, 300),
                Qt.DropAction.CopyAction,
                mime,
                Qt.MouseButton.LeftButton,
                Qt.KeyboardModifier.NoModifier,
            )
        )
        return self.wait()

    def click(self, widget):
        self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=QPoint(10, widget.height() // 2))
        return self.wait()

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        with self.qtbot.waitActive(self.window):
            self.window.activateWindow()
        self.window.grid.setFocus()
        self.qtbot.keyClick(self.window.grid, key, modifier)
        return self.wait()

    def dialog(self):
        return [dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible()][-1]

    def drag(self, view, box):
        corner, scale = view.placement()
        start, end = ((corner + QPointF(*point) * scale).toPoint() for point in (box[:2], np.add(box[:2], box[2:])))
        self.qtbot.mousePress(view, Qt.MouseButton.LeftButton, pos=start)
        self.qtbot.mouseMove(view, end)
        self.qtbot.mouseRelease(view, Qt.MouseButton.LeftButton, pos=end)

    def export(self, name, form):
        self.monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (str(self.folder / name), ""))
        self.press("E", Qt.KeyboardModifier.ControlModifier)
        self.dialog().form.setCurrentText(form)
        self.dialog().accept()
        self.wait()
        return self.folder / name

    def colours(self):
        return [hit.sighting.colour for hit in self.wait()]


@pytest.fixture
def user(qtbot, tmp_path, monkeypatch):
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "settings"))
    monkeypatch.setattr(location.platformdirs, "user_documents_dir", lambda: tmp_path / "Documents")
    made = User(qtbot, tmp_path, monkeypatch)
    made.window.settings.setValue("fast", True)
    yield made
    made.window.close()
    made.window.deleteLater()


@pytest.fixture
def at_work(user, case):
    user.drop(case.folder)
    return user


def test_a_whole_investigation_on_real_footage(user, shared, large_model, tmp_path):
    window, session = user.window, user.session
    window.settings.setValue("fast", False)
    assert len(user.drop(shared / "footage")) > 150 and window.notice.isHidden()

    user.qtbot.keyClicks(window.probes.words, "green car")
    green = next(hit for hit in user.wait()[:5] if hit.sighting.camera == "motorway-720p").sighting
    assert 4 < green.seconds < 8.5  # the one green car on that road
    (x, y, width, height), frame = map(int, green.box), session.case.frame(green.source, green.seconds)[1]
    Image.fromarray(frame[y : y + height, x : x + width]).save(tmp_path / "cut.png")
    session.show_search(None)
    top = user.drop(tmp_path / "cut.png")[:2]
    assert session.query.probes[0].box is None and window.notice.isHidden()
    assert {hit.sighting.camera for hit in top} == {"motorway-720p", "motorway-540p"}
    assert all(hit.sighting.first < green.seconds < hit.sighting.last and hit.sighting.colour == "green" for hit in top)

    user.click(window.probes.modes["shape"])
    reds = user.click(window.probes.swatches["red"])
    assert 4 <= len(reds) < 50 and all(hit.sighting.monochrome or hit.sighting.colours["red"] >= 0.05 for hit in reds)
    user.click(window.probes.swatches["red"])
    user.click(window.probes.modes["identity"])
    for key in "CCX":
        hits = user.press(key)
    assert [hit.verdict for hit in hits[:3]] == ["confirmed", "confirmed", None] and hits[-1].verdict == "rejected"

    user.press(Qt.Key.Key_Home)
    user.press("T")
    user.dialog().findChild(QLineEdit).setText("2024-03-05 14:22:05")
    user.dialog().accept()
    assert user.wait()[0].sighting.time.replace(tzinfo=None) == datetime(2024, 3, 5, 14, 22, 5)

    with user.export("hits.csv", "CSV, with the best shots").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["verdict"], row["time"][:19]) for row in rows] == [
        ("confirmed", "2024-03-05T14:22:05"),
        ("confirmed", rows[1]["time"][:19]),
    ]
    assert Image.open(tmp_path / rows[0]["best_shot"]).width > 100
    assert "Route" in pypdf.PdfReader(user.export("report.pdf", "PDF report")).pages[0].extract_text()
    assert subprocess.run(["sha256sum", "-c", "report.pdf.sha256"], cwd=tmp_path, capture_output=True).returncode == 0
    user.press("V", Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)
    assert "Every source is unchanged" in user.dialog().text()

    window.close()
    user.start()
    assert user.window.recent() == [tmp_path / "Documents" / "footage.roadsight"]
    user.drop(shared / "footage")
    user.window.probes.searches.setCurrentText("Search 1")
    user.window.probes.searches.activated.emit(1)
    assert [hit.sighting.id for hit in user.wait()] == [hit.sighting.id for hit in hits]


def test_results_follow_every_change(at_work, red_car):
    assert at_work.colours()[:2] == ["red", "blue"]
    at_work.drop(red_car)
    assert at_work.colours()[:2] == ["red", "red"]
    at_work.click(at_work.window.probes.swatches["blue"])
    assert at_work.colours() == ["blue"]
    at_work.window.probes.colour_rule.setCurrentIndex(1)
    at_work.window.probes.colour_rule.activated.emit(1)
    assert at_work.colours() == ["red", "red", "white"]
    at_work.window.probes.filters.lists["cameras"].menu().actions()[0].trigger()
    assert at_work.colours() == ["red"]


def test_a_key_judges_and_moves_on_and_can_be_undone(at_work, red_car):
    first, second, *_ = (hit.sighting.id for hit in at_work.drop(red_car))
    assert at_work.press("X")[-1].sighting.id == first and at_work.session.selected.sighting.id != first
    hits = at_work.press("Z", Qt.KeyboardModifier.ControlModifier)
    assert ([hit.verdict for hit in hits], at_work.session.selected.sighting.id) == ([None] * 4, first)
    assert at_work.press("C")[0].verdict == "confirmed" and at_work.session.selected.sighting.id == second


def test_a_half_typed_note_goes_to_its_own_hit_and_stays_text(at_work):
    detail, (first, second, *_) = at_work.window.detail, at_work.wait()
    at_work.session.case.edit.camera("gate", name="<b>gate</b>")
    at_work.qtbot.keyClicks(detail.note, "<b>cx</b>")
    at_work.session.select(second.sighting.id)
    assert {hit.sighting.id: hit.note for hit in at_work.wait() if hit.note} == {first.sighting.id: "<b>cx</b>"}
    assert detail.title.text().startswith("<b>gate</b>") and detail.title.textFormat() == Qt.TextFormat.PlainText


def test_the_player_shows_the_recorded_frame_and_steps_and_plays(at_work):
    player, seen, case = at_work.window.detail.player, at_work.session.selected.sighting, at_work.session.case
    assert player.view.image == as_image(case.frame(seen.source, seen.seconds)[1]) and player.view.box == seen.box
    for key, frames in zip("..,,,", (1, 2, 1, 0, -1), strict=True):
        at_work.press(key)
        assert player.seconds == pytest.approx(seen.seconds + frames / 25)
    player.play.click()
    at_work.qtbot.waitUntil(lambda: player.seconds > seen.seconds + 0.3)
    assert len(at_work.window.detail.model.icons) > 5


def test_the_box_moves_between_detections():
    detections = [Detection(1, 1.0, (0, 0, 10, 10)), Detection(1, 1.2, (10, 0, 10, 10))]
    assert [box_at(detections, seconds) for seconds in (0.9, 1.3)] == [None, None]
    assert box_at(detections, 1.05) == pytest.approx((2.5, 0, 10, 10))


def test_a_box_drawn_on_a_paused_frame_becomes_a_probe(at_work):
    player, box = at_work.window.detail.player, TRAFFIC[1].box(3.6)
    player.seek(3.6)
    at_work.wait()
    at_work.drag(player.view, box)
    assert (
        at_work.colours()[0] == "blue" and iou(np.array([at_work.session.query.probes[0].box]), np.array([box])) > 0.9
    )


def test_a_region_is_drawn_on_the_cameras_picture(at_work):
    at_work.click(at_work.window.probes.filters.region)
    at_work.drag(at_work.dialog().view, (250, 260, 130, 80))
    at_work.dialog().accept()
    assert at_work.colours() == ["blue"]


def test_a_picture_from_a_browser_is_taken_and_an_address_is_not_fetched(at_work, red_car):
    pixels, inline, address = QMimeData(), QMimeData(), QMimeData()
    pixels.setImageData(QImage(str(red_car)))
    inline.setHtml(f'<img src="data:image/png;base64,{base64.b64encode(red_car.read_bytes()).decode()}">')
    address.setUrls([QUrl("http://127.0.0.1:9/car.jpg")])
    QApplication.clipboard().setImage(QImage(str(red_car)))
    at_work.press("V", Qt.KeyboardModifier.ControlModifier)
    for mime in (pixels, inline, address):
        at_work.drop(mime)
    assert len(at_work.session.query.probes) == 3 and "fetches no web address" in at_work.window.notice.text.text()


def test_a_probe_with_no_vehicle_offers_a_box_and_a_bad_one_is_named(at_work, tmp_path):
    (tmp_path / "road.jpg").write_bytes(encode(road((640, 360))))
    (tmp_path / "bad.jpg").write_text("x")
    for name in ("road.jpg", "bad.jpg"):
        at_work.drop(tmp_path / name)
    assert (
        "No vehicle was found in road.jpg" in (text := at_work.window.notice.text.text())
        and "bad.jpg: it is not a JPEG" in text
    )
    at_work.window.probes.choose_box()
    at_work.drag(at_work.dialog().view, (100, 100, 200, 100))
    at_work.dialog().accept()
    assert at_work.session.query.probes[0].box == pytest.approx((100, 100, 200, 100), abs=2)


def test_a_watch_list_makes_a_search_of_each_picture(at_work, red_car, tmp_path):
    at_work.session.add_probes([red_car, shutil.copy(red_car, tmp_path / "other.png")], each=True)
    at_work.wait()
    assert list(at_work.session.case.searches()) == ["Watch: red.png", "Watch: other.png"]


def test_unreadable_footage_is_shown_and_an_ambiguous_date_is_asked(user, tmp_path):
    write_video(tmp_path / "footage" / "Gate 3-5-2024 14.22.00.mp4", TRAFFIC[:1], 4, rate=10)
    (tmp_path / "footage" / "empty.mp4").touch()
    assert user.drop(tmp_path / "footage")[0].sighting.time is None and user.window.timeline.rows[
        0
    ].length == pytest.approx(4)
    assert "empty.mp4: the file is empty" in user.window.notice.text.text()
    next(answer for answer in user.dialog().buttons() if answer.text() == "Month first").click()
    assert f"{user.wait()[0].sighting.time:%F}" == "2024-03-05" and user.window.timeline.rows[0].length == 0


def test_indexing_can_be_cancelled_and_resumed(user, street):
    user.window.open_path(street)
    user.qtbot.waitUntil(lambda: user.session.is_open and street in user.session.case.roots(), timeout=30_000)
    user.window.status.cancel.click()
    assert len(user.wait()) < 4
    assert len(user.press(Qt.Key.Key_F5)) == 4


def test_clocks_are_edited_in_the_table_and_a_bad_value_is_explained(at_work):
    at_work.press("K", Qt.KeyboardModifier.ControlModifier)
    cameras = at_work.dialog().tables["Cameras"]
    assert not cameras.setData(cameras.index(0, 1), "Mars") and "not a time zone" in at_work.dialog().problem.text()
    assert cameras.setData(cameras.index(0, 2), "3600")
    assert [hit.sighting.camera for hit in at_work.wait()] == ["yard", "yard", "gate", "gate"]


def test_an_export_asks_before_it_replaces(at_work, tmp_path):
    (tmp_path / "hits.json").write_text("mine")
    assert at_work.export("hits.json", "JSON").read_text() == "mine" and isinstance(at_work.dialog(), QMessageBox)
    next(answer for answer in at_work.dialog().buttons() if answer.text() == "Replace").click()
    at_work.wait()
    assert '"hits"' in (tmp_path / "hits.json").read_text()


def test_compare_zooms_both_sides_and_the_log_and_about_open(at_work, red_car):
    at_work.drop(red_car)
    at_work.press("V")
    probe, hit = at_work.dialog().views
    at_work.qtbot.keyClick(probe, Qt.Key.Key_Plus)
    assert hit._zoom == 1.25 and not hit.image.isNull()
    at_work.dialog().reject()
    for key, modifier, title in (
        ("L", Qt.KeyboardModifier.ControlModifier, "Log"),
        (Qt.Key.Key_F1, Qt.KeyboardModifier.NoModifier, "About Roadsight"),
    ):
        at_work.press(key, modifier)
        assert at_work.dialog().windowTitle() == title
        at_work.dialog().reject()


def test_it_fits_a_small_screen_and_every_control_has_a_name(at_work):
    assert at_work.window.minimumSizeHint().width() <= 1366 and at_work.window.minimumSizeHint().height() <= 700
    controls = [
        control
        for kind in (QAbstractButton, QLineEdit, QComboBox, QSlider, QAbstractItemView)
        for control in at_work.window.centralWidget().findChildren(kind)
    ]
    assert [control for control in controls if control.isVisible() and not control.accessibleName()] == []
