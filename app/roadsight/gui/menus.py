"""The menus, and with them every shortcut."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu

from roadsight.gui import case_dialogs, dialogs, exports

if TYPE_CHECKING:
    from roadsight.gui.window import MainWindow

Entry = tuple[str, str, Callable[[], object]] | None  # text, shortcut and action; None is a separator


def _fill(menu: QMenu, entries: list[Entry]) -> list[QAction]:
    actions = []
    for entry in entries:
        if entry is None:
            menu.addSeparator()
            continue
        text, shortcut, act = entry
        actions.append(action := menu.addAction(text))
        action.setShortcut(QKeySequence(shortcut))
        action.triggered.connect(lambda _=False, act=act: act())
    return actions


def build_menus(window: "MainWindow") -> list[QAction]:
    """Returns the actions that need an open case."""
    session, player = window.session, window.detail.player
    file, search, hit, case, view, helping = (
        window.menuBar().addMenu(title) for title in ("&File", "&Search", "H&it", "&Case", "&View", "&Help")
    )
    _fill(
        file, [("&Open Footage…", "Ctrl+O", window.choose_footage), ("Open &Case…", "Ctrl+Shift+O", window.choose_case)]
    )
    recent = file.addMenu("&Recent Cases")

    def list_recent() -> None:
        recent.clear()
        _fill(
            recent,
            [(str(path).replace("&", "&&"), "", partial(window.open_path, path)) for path in window.recent()],
        )

    def export_frame() -> None:
        exports.export_footage(session, window, ".png", player.seconds, player.seen.source.id if player.seen else None)

    recent.aboutToShow.connect(list_recent)
    needy = _fill(file, [
        None,
        ("&Export Hits…", "Ctrl+E", window.export),
        ("Export C&lip…", "Ctrl+Shift+E", lambda: exports.export_footage(session, window, ".mkv")),
        ("Export &Frame…", "Ctrl+Shift+F", export_frame),
        None,
    ])  # fmt: skip
    _fill(file, [("&Quit", "Ctrl+Q", window.close)])
    needy += _fill(search, [
        ("&New Search", "Ctrl+N", lambda: session.show_search(None)),
        ("Name and Note&s…", "Ctrl+S", lambda: dialogs.name_search(session, window)),
        None,
        ("&Add Picture…", "Ctrl+P", window.choose_pictures),
        ("&Paste Picture", "Ctrl+V", lambda: window.take(QApplication.clipboard().mimeData())),
        ("Describe in &Words", "Ctrl+F", window.probes.words.setFocus),
        ("Watch &List…", "Ctrl+Shift+P", lambda: window.choose_pictures(each=True)),
    ])  # fmt: skip
    judging = _fill(hit, [
        ("&Confirm", "C", lambda: session.judge("confirmed")),
        ("&Reject", "X", lambda: session.judge("rejected")),
        ("Clear &Verdict", "U", lambda: session.judge(None)),
        ("Use as &Probe", "P", window.detail.use_as_probe),
        ("Co&mpare with Probe", "V", window.detail.compare),
    ])  # fmt: skip
    window.grid.addActions(judging)
    hit.addSeparator()
    for action, keys in (
        (session.undo.createUndoAction(hit), QKeySequence.StandardKey.Undo),
        (session.undo.createRedoAction(hit), QKeySequence.StandardKey.Redo),
    ):
        action.setShortcuts(keys)
        hit.addAction(action)
    needy += judging + _fill(hit, [
        None,
        ("Pl&ay or Pause", "K", player.play.click),
        ("Previous Frame", ",", lambda: player.step(-1)),
        ("Next Frame", ".", lambda: player.step(1)),
        ("Set C&lock…", "T", player.set_clock),
        ("Go to Hits", "Esc", window.grid.setFocus),
    ])  # fmt: skip
    needy += _fill(case, [
        ("&Add or Locate Footage…", "Ctrl+Shift+A", lambda: window.choose_footage(add=True)),
        ("&Resume Indexing", "F5", window.resume),
        ("&Cameras and Sources…", "Ctrl+K", lambda: case_dialogs.FootageDialog(session, window).open()),
        ("&Verify", "Ctrl+Shift+V", window.verify),
        ("&Log…", "Ctrl+L", lambda: case_dialogs.show_log(session, window)),
        None,
    ])  # fmt: skip
    (fast,) = _fill(
        case, [("&Fast Indexing, with No Download", "", lambda: window.settings.setValue("fast", not window.is_fast()))]
    )
    fast.setCheckable(True)
    fast.setChecked(window.is_fast())
    themes = QActionGroup(view)
    for name in ("system", "light", "dark"):
        (action,) = _fill(view, [(f"&{name.title()} Theme", "", partial(window.set_theme, name))])
        themes.addAction(action).setCheckable(True)
        action.setChecked(name == window.settings.value("theme", "system"))
    _fill(helping, [("&About Roadsight", "F1", lambda: dialogs.show_text(window, "About Roadsight", "about.md"))])
    return needy
