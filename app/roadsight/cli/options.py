"""Arguments that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from roadsight.case import Case

CasePath = Annotated[Path, Argument(metavar="CASE", help="The case's folder.", show_default=False)]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier export of that name.")]
ModelsFolder = Annotated[
    Path | None, Option("--models", envvar="ROADSIGHT_MODELS", metavar="DIR", help="Models from `roadsight train`.")
]


def moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise BadParameter(f"'{text}' is not a time such as 2024-03-05T14:22:05.") from error


def open_case(
    folder: Path, models: Path | None = None, detector: Path | None = None, *, create: bool = False
) -> "Case":
    from roadsight.case import Case
    from roadsight.networks.models import Models

    return Case.open(
        folder, create=create, models=Models(models and models.absolute(), detector and detector.absolute())
    )
