"""Messages and progress bars on stderr, and tables on stdout."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice

from roadsight.progress import OnProgress, Progress


def plain(text: object) -> str:
    """Text from a file's name must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], str(text))


def say(message: object) -> None:
    print(plain(message), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Widths come from the first rows, so that a million are never held at once."""
    lines = ([plain("" if cell is None else cell) for cell in row] for row in chain([header], rows))
    first = list(islice(lines, 200))
    widths = [max(map(len, column)) for column in zip(*first, strict=True)]
    for line in chain(first, lines):
        print("  ".join(map(str.ljust, line, widths)).rstrip())


@contextmanager
def progress_bars() -> Iterator[OnProgress]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bars:
        task, stage = bars.add_task(""), ""

        def show(state: Progress) -> None:
            nonlocal stage
            if state.stage != stage:
                bars.reset(task, description=(stage := state.stage))
            bars.update(task, completed=state.done, total=state.total or None)

        yield show
