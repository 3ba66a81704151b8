"""Clocks and a memory gauge."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

ROADSIGHT = [sys.executable, "-m", "roadsight"]


def median_seconds(work: Callable[[], object], repeats: int = 9) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def run_command(*command: object) -> tuple[float, int]:
    """Wall seconds, and the most megabytes that any one of its processes held."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    members, looks = [process], 0
    while process.poll() is None:
        with suppress(psutil.Error):
            members = members if (looks := looks + 1) % 25 else [process, *process.children(recursive=True)]
            peak = max(peak, *(member.memory_info().rss for member in members))
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{command} exited {process.returncode}")
    return round(time.perf_counter() - start, 2), peak >> 20
