"""The `roadsight` command."""

import os
import sqlite3
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from roadsight.cli import casework, footage, models, searching
from roadsight.cli.console import say
from roadsight.cli.options import ModelsFolder
from roadsight.errors import RoadsightError, WrongCallError

app = Typer(
    help="Find one vehicle in hours of CCTV. With no command, or with just a FOLDER or CASE, the window opens.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def window(
    path: Annotated[Path | None, Argument(metavar="[FOLDER | CASE]", exists=True)] = None,
    models: ModelsFolder = None,
) -> None:
    """Open the window. A folder of footage starts indexing at once."""
    from roadsight.gui.launch import launch

    launch(path, models)


COMMANDS = {
    "window": window,
    "index": footage.index,
    "list": footage.list_sightings,
    "sources": footage.list_sources,
    **{command.__name__: command for command in (searching.search, searching.export, searching.clip)},
    **{
        c.__name__: c
        for c in (
            casework.judge,
            casework.plate,
            casework.camera,
            casework.source,
            casework.anchor,
            casework.log,
            casework.verify,
        )
    },
    **{command.__name__: command for command in (models.train, models.evaluate)},
}
for name, command in COMMANDS.items():
    app.command(name)(command)
app.add_typer(models.models, name="models")


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    first = arguments[0] if arguments else ""
    if first not in (*COMMANDS, "models") and (first in ("", "--models") or os.path.exists(first) or os.sep in first):
        arguments = ["window", *arguments]
    try:
        app(arguments, prog_name="roadsight")
    except (RoadsightError, sqlite3.DatabaseError, OSError) as error:
        say(error)
        sys.exit(2 if isinstance(error, WrongCallError) else 1)
