"""An hour of 1080p in which something moves a tenth of the time, beside just decoding it on every core."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import av

from benchmarks.long_video import BUSY, one_minute, repeated
from benchmarks.timing import ROADSIGHT, median_seconds, run_command
from roadsight import Case, Query


def decode(path: Path) -> None:
    with av.open(path) as container:
        container.streams.video[0].cctx.thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def run(options: Namespace, scratch: Path) -> Iterator[dict[str, object]]:
    hour = repeated(one_minute(options.clip, scratch / "minute.mp4", (1920, 1080), 25), scratch / "hour.mp4", 60)
    burst = one_minute(options.clip, scratch / "burst.mp4", (1920, 1080), 25, BUSY)
    run_command(*ROADSIGHT, "index", scratch / "burst", burst, "--fast")
    decoding = median_seconds(lambda: decode(hour), 1)
    indexing, peak = run_command(*ROADSIGHT, "index", scratch / "hour", hour)
    with Case.open(scratch / "hour") as whole, Case.open(scratch / "burst") as alone:
        counts = {
            "sightings": whole.search(Query()).passed,
            "60 x the traffic alone": 60 * alone.search(Query()).passed,
        }
    yield {
        "decoding s": round(decoding, 1),
        "indexing s": indexing,
        "ratio": round(indexing / decoding, 2),
        "peak MB": peak,
    } | counts
