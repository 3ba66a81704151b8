"""Runs the benchmarks and prints each figure as a line of JSON."""

import argparse
import json
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

NAMES = ("indexing", "window", "quiet", "memory", "scale", "faults", "ranking", "heads")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; by default all")
    parser.add_argument("--footage", type=Path, nargs="+", required=True, help="folders of video")
    parser.add_argument("--clip", type=Path, help="a fixed camera's clip of traffic, to assemble long footage from")
    parser.add_argument("--identities", type=Path, help="a folder of crops with labels.csv")
    parser.add_argument("--peer", help="the command that starts the program to compare with")
    parser.add_argument("--sightings", type=int, default=1_000_000)
    parser.add_argument("--kills", type=int, default=100)
    options = parser.parse_args()
    for name in options.names or NAMES:
        with TemporaryDirectory() as scratch:
            for figures in import_module(f"benchmarks.{name}").run(options, Path(scratch)):
                print(json.dumps({"benchmark": name} | figures), flush=True)


if __name__ == "__main__":
    main()
