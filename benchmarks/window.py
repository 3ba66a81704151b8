"""Times the real window from the start of its process: the first best shots, then scrolling and selecting."""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path


def time_window(path: Path, scratch: Path) -> dict[str, object]:
    homes = {name: str(scratch) for name in ("HOME", "XDG_CONFIG_HOME")}
    from roadsight.networks.download import cache_folder

    environment = {"QT_QPA_PLATFORM": "offscreen"} | dict(os.environ) | homes | {"ROADSIGHT_CACHE": str(cache_folder())}
    command = [sys.executable, "-m", "benchmarks.window", str(path), str(time.time())]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def run(options: Namespace, scratch: Path) -> Iterator[dict[str, object]]:
    for folder in options.footage:
        yield {"footage": folder.name} | time_window(folder, scratch)


def _watch(path: Path, started: float) -> None:
    import psutil
    from PySide6.QtWidgets import QApplication

    from benchmarks.timing import median_seconds
    from roadsight.gui.window import MainWindow
    from roadsight.networks.models import Models

    application, window = QApplication([]), MainWindow(Models())
    window.show()
    window.open_path(path)

    def until(condition) -> None:
        while not condition():
            application.processEvents()
            time.sleep(0.003)

    until(lambda: window.session.hits)
    window.grid.viewport().repaint()
    figures = {"first best shots s": round(time.time() - started, 2), "MB": psutil.Process().memory_info().rss >> 20}
    bar, hits = window.grid.verticalScrollBar(), window.session.hits
    bar.setValue(bar.maximum() // 2)
    ids = iter(hits.ids[:: max(1, len(hits) // 9)].tolist() * 9)

    def scroll() -> None:
        bar.setValue(bar.value() + 120)
        window.grid.viewport().repaint()

    def select() -> None:
        window.session.select(next(ids))
        until(lambda: not window.tasks.busy("frames"))

    for name, step in (("scroll step ms", scroll), ("select a hit ms", select)):
        figures[name] = round(1000 * median_seconds(step), 1)
    print(json.dumps(figures))
    window.close()


if __name__ == "__main__":
    _watch(Path(sys.argv[1]), float(sys.argv[2]))
