"""Wall time to index each folder, start-up included, beside the peer."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import ROADSIGHT, run_command


def run(options: Namespace, scratch: Path) -> Iterator[dict[str, object]]:
    for number, folder in enumerate(options.footage):
        programs = {"complete": (ROADSIGHT, []), "fast": (ROADSIGHT, ["--fast"])}
        programs |= {"peer": (shlex.split(options.peer), [])} if options.peer else {}
        seconds = {
            name: run_command(*program, "index", scratch / f"{name}-{number}", folder, *flags)[0]
            for name, (program, flags) in programs.items()
        }
        ratios = {
            f"peer / {name}": round(seconds["peer"] / seconds[name], 2) for name in ("complete", "fast") if options.peer
        }
        yield {"footage": folder.name} | seconds | ratios
