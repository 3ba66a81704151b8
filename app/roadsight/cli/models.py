"""Commands that fetch, train and evaluate models."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from roadsight.cli.console import progress_bars, say
from roadsight.cli.options import ModelsFolder, Overwrite
from roadsight.errors import RoadsightError
from roadsight.progress import Progress

models = Typer(
    no_args_is_help=True,
    help=(
        "The large model, 1.5 GB. For an offline computer: `fetch --to DIR` on one that is online, then `fetch "
        "--from DIR` there."
    ),
)


@models.command()
def fetch(
    to: Annotated[
        Path | None, Option(metavar="DIR", help="Prepare a folder to carry over, and install nothing.")
    ] = None,
    origin: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Install from such a folder, with no network.")
    ] = None,
) -> None:
    """Fetch the large model, and check it against its pinned hashes."""
    from roadsight.networks import download

    cache = download.cache_folder()
    origin = origin or (cache if download.is_fetched(cache) else None)
    with progress_bars() as on_progress:
        report = lambda done, total: on_progress(Progress("Fetching the large model", done, total))  # noqa: E731
        download.fetch(to or cache, report, origin.absolute().as_uri() if origin else download.ADDRESS)
    say(f"The large model is in {to or cache}.")


def train(
    out: Annotated[Path, Argument(metavar="DIR", help="Where the models go. Run the same command again to resume.")],
    data: Annotated[
        list[Path], Argument(metavar="DATA...", exists=True, help="Data folders, or TOML recipes that list them.")
    ],
    root: Annotated[
        Path | None, Option(metavar="DIR", help="Where a recipe's paths start. The default is its folder.")
    ] = None,
    detector_steps: Annotated[int, Option(min=0)] = 34_000,
    encoder_steps: Annotated[int, Option(min=0)] = 36_000,
    adapter_steps: Annotated[int, Option(min=0)] = 2_500,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Train the models that the data allows. Use them with --models DIR."""
    try:
        from roadsight.training.pipeline import train_models
        from roadsight.training.recipe import read_data
    except ImportError as error:
        raise RoadsightError(f"Training needs {error.name}. Install Roadsight with its `train` extra.") from error
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("roadsight").setLevel(logging.INFO)
    train_models(
        read_data(data, root),
        out,
        detector_steps=detector_steps,
        encoder_steps=encoder_steps,
        adapter_steps=adapter_steps,
        seed=seed,
    )
    say(f"The models and their cards are in {out}.")


def evaluate(
    data: Annotated[
        Path, Argument(metavar="DIR", help="VeRi-776, CityFlow-ReID, VRIC, VehicleID, or a folder with labels.csv.")
    ],
    page: Annotated[Path, Option(metavar="FILE", help="The HTML page of curves and worst probes.")] = Path(
        "evaluation.html"
    ),
    fast: Annotated[bool, Option("--fast", help="Use only the small encoder.")] = False,
    ablation: Annotated[bool, Option("--ablation", help="Also score each ranking method.")] = False,
    models: ModelsFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure mAP and CMC on a labelled set, by its own protocol."""
    from roadsight.evaluation.run import evaluate_folder
    from roadsight.networks.models import Models

    with progress_bars() as on_progress:
        figures = evaluate_folder(
            data, page, Models(models, threads=0), on_progress, fast=fast, ablation=ablation, overwrite=overwrite
        )
    print(json.dumps(figures))
    say(f"Wrote {page}.")
