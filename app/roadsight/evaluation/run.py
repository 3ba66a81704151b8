"""`roadsight evaluate`: describes a labelled set, measures it, and writes the page."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from roadsight.case.probes import describe_probe, make_probe
from roadsight.case.searching import default_methods
from roadsight.errors import WrongCallError
from roadsight.evaluation import page
from roadsight.evaluation.layouts import Benchmark, read_benchmark
from roadsight.evaluation.measures import FALSE_ACCEPT_RATES, Outcome, cmc, roc, summary
from roadsight.evaluation.trial import Ranking, Trial, Variant
from roadsight.export.staging import AlreadyExistsError
from roadsight.networks import download
from roadsight.networks.models import Models
from roadsight.progress import OnProgress, Progress
from roadsight.search.request import Methods
from roadsight.templates import ProbeTemplates

WORST_SHOWN, HITS_SHOWN = 12, 10
MOST_IMPOSTORS = 2_000  # scores kept for each probe; a ROC curve needs no more
STEPS = {
    "camera means": "camera_means",
    "the discount for a shared view and camera": "circumstances",
    "the discount for a common look": "commonness",
    "diffusion": "diffusion",
    "average linkage": "linkage",
}


def describe_set(benchmark: Benchmark, models: Models, on_progress: OnProgress, *, fast: bool) -> list[ProbeTemplates]:
    if not fast:
        download.fetch(
            download.cache_folder(), lambda *done: on_progress(Progress("Downloading the large model", *done))
        )
    described: list[ProbeTemplates] = []
    for crop in benchmark.test:
        on_progress(Progress("Describing", len(described), len(benchmark.test)))
        described.append(
            describe_probe(make_probe(crop.file, str(crop.file), models, crop=True), models, large=not fast)
        )
    return described


def paper_variants(methods: Methods) -> dict[str, Variant]:
    """The first paper's comparison of colour, shape and their fusion, with one probe and with several."""
    variants = {
        "Colour": Variant(replace(methods, colour_weight=1), "lookalike"),
        "Shape": Variant(replace(methods, colour_weight=0), "lookalike"),
    }
    variants["Fusion"] = Variant(methods, "lookalike")
    return variants | {
        f"{name}, {n} views": replace(variants[name], views=n) for name in ("Shape", "Fusion") for n in (2, 3)
    }


def ablations(default: Variant) -> dict[str, Variant]:
    """Each method alone on top of plain fused scores, and the defaults without each of their steps."""
    plain = replace(default, methods=default.methods.plain())

    def adding(**changes: Any) -> Variant:
        return replace(plain, methods=replace(plain.methods, **changes))

    def without(step: str) -> Variant:
        return replace(default, methods=replace(default.methods, **{step: getattr(plain.methods, step)}))

    return {
        "Small encoder alone": adding(large_weight=0),
        "Large encoder alone": adding(large_weight=1),
        "Both, summed": plain,
        **{f"+ {name}": adding(**{step: getattr(default.methods, step)}) for name, step in STEPS.items()},
        **{f"Default without {name}": without(step) for name, step in STEPS.items()},
        "+ k-reciprocal": adding(reciprocal=20),
        "Default with k-reciprocal": replace(default, methods=replace(default.methods, reciprocal=20)),
        "+ query expansion within a search": adding(expansion_reach=0.7),
        "+ query expansion over all queries": replace(plain, expansion_reach=0.5),
        "+ temporal pooling": replace(plain, pool_tracks=True),
        "+ tracks by share": replace(plain, by_track="share"),
        "+ tracks by first picture": replace(plain, by_track="first"),
        "+ tracks by share, pruned": replace(plain, by_track="pruned"),
    }


def evaluate_folder(
    folder: Path, file: Path, models: Models, on_progress: OnProgress, *, fast: bool, ablation: bool, overwrite: bool
) -> dict[str, Any]:
    if file.exists() and not overwrite:
        raise AlreadyExistsError(f"{file} already exists. Choose another name with --page, or pass --overwrite.")
    benchmark, methods = read_benchmark(folder), default_methods(models)
    if not any(crop.vehicle or crop.model for crop in benchmark.test):
        raise WrongCallError(
            f"{folder} has no test crops with a vehicle or a model label. CityFlow-ReID's publishers withhold theirs."
        )
    trial = Trial(benchmark, describe_set(benchmark, models, on_progress, fast=fast))
    default = Variant(methods, "shape" if trial.by_model else "identity")
    variants = (
        {"Default": default}
        | {f"Default, {n} views": replace(default, views=n) for n in (2, 3)}
        | paper_variants(methods)
    )
    variants |= ablations(default) if ablation else {}
    outcomes, curves, shown = dict[str, list[Outcome]](), {}, list[tuple[Outcome, Ranking]]()
    for name, variant in variants.items():
        genuine, impostor = [], []
        for ranking in trial.rankings(variant):
            on_progress(Progress("Ranking", list(variants).index(name), len(variants)))
            outcomes.setdefault(name, []).append(outcome := Outcome.of(ranking.right))
            wrong = ranking.scores[~ranking.right]
            genuine.append(ranking.scores[ranking.right])
            impostor.append(np.random.default_rng(ranking.probe).permutation(wrong)[:MOST_IMPOSTORS])
            if name == "Default":
                shown.append(
                    (
                        outcome,
                        replace(
                            ranking,
                            crops=ranking.crops[:HITS_SHOWN].copy(),
                            scores=wrong[:0].copy(),
                            right=ranking.right[:HITS_SHOWN].copy(),
                        ),
                    )
                )
        if genuine and name in ("Default", *paper_variants(methods)):
            curves[name] = 100 * roc(np.concatenate(genuine), np.concatenate(impostor))
    if "Default" not in outcomes:
        raise WrongCallError(
            f"No probe in {folder} has a right answer on another camera, so there is nothing to measure."
        )
    rows, ranks = {name: summary(own) for name, own in outcomes.items()}, np.arange(1, 101)
    worst = [
        {
            "name": benchmark.test[ranking.probe].file.name,
            "first": outcome.first,
            "picture": page.thumbnail(benchmark.test[ranking.probe].file),
            "hits": [
                (page.thumbnail(benchmark.test[row].file), right)
                for row, right in zip(ranking.crops, ranking.right, strict=True)
            ],
        }
        for outcome, ranking in sorted(shown, key=lambda pair: pair[0].precision)[:WORST_SHOWN]
    ]
    matching = {name: cmc(own, ranks) for name, own in outcomes.items() if name.startswith("Default")}
    charts = {
        "cmc": page.chart(ranks, matching, "Rank", "Probes matched (%)"),
        "roc": page.chart(FALSE_ACCEPT_RATES, curves, "False accept rate", "Verification rate (%)"),
    }
    file.write_text(
        page.render(name=benchmark.name, rows=rows, worst=worst, **charts), encoding="utf-8", errors="replace"
    )
    return {"set": benchmark.name, **rows.pop("Default"), "variants": rows}
