"""The largest process while indexing one hour and ten, in one file. The frames are few and small to keep it short."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.long_video import one_minute, repeated
from benchmarks.timing import ROADSIGHT, run_command


def run(options: Namespace, scratch: Path) -> Iterator[dict[str, object]]:
    minute = one_minute(options.clip, scratch / "minute.mp4", (320, 180), 2)
    for hours in (1, 10):
        video = repeated(minute, scratch / f"{hours}.mp4", 60 * hours)
        seconds, peak = run_command(*ROADSIGHT, "index", scratch / f"case-{hours}", video, "--fast")
        yield {"hours": hours, "seconds": seconds, "peak MB": peak}
