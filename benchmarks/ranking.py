"""What `roadsight evaluate` does not cover: feedback, awkward cases, and the methods that need a sighting's shots."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import median_seconds
from roadsight import Models
from roadsight.evaluation.layouts import read_benchmark
from roadsight.evaluation.measures import Outcome, summary
from roadsight.evaluation.run import describe_set
from roadsight.evaluation.trial import Trial, Variant
from roadsight.footage.stills import read_picture
from roadsight.indexing.describe import pooled
from roadsight.progress import quietly
from roadsight.search.adaptation import Adapted
from roadsight.search.ranking import rank
from roadsight.search.request import Methods, Request
from roadsight.templates import gallery_of

PLAIN = Methods().plain()
DRAWS = 10
MOST_LOOKS = 150  # after which the rest is read with no more feedback


def looks_needed(trial: Trial, probe: int, methods: Methods, *, feedback: bool) -> tuple[int, int]:
    """Hits looked at to find 90% of the probe's vehicle on other cameras, and the fewest that there could be."""
    same = trial.answers == trial.answers[probe]
    unseen = ~(same & (trial.cameras == trial.cameras[probe]))
    wanted, context = int(np.ceil(0.9 * (same & unseen).sum())), unseen.copy()
    gallery, probes, rejected, looks = _gallery(trial), [trial.described[probe]], [], 0
    while len(probes) <= wanted:
        order, _ = rank(gallery, Request(unseen, probes, rejected=rejected, context=context), methods)
        for row in order[: 1 if feedback and looks < MOST_LOOKS else None]:
            (probes if same[row] else rejected).append(trial.described[row])
            unseen[row], looks = False, looks + 1
            if len(probes) > wanted:
                break
    return looks, wanted


def _gallery(trial: Trial) -> Adapted:
    return Adapted(gallery_of(trial.described), trial.cameras)


def awkward(trial: Trial, kind: str, methods: Methods) -> dict[str, float]:
    outcomes, every = [], np.arange(len(trial.answers))
    for probe in every[::3]:
        random, same = np.random.default_rng(probe), trial.answers == trial.answers[probe]
        rows = random.permutation(every[~(same & (trial.cameras == trial.cameras[probe]))])
        cameras = trial.cameras.copy()
        if kind == "ten sightings":
            rows = np.r_[rows[same[rows]][:2], rows[~same[rows]][:8]]
        elif kind == "once a camera":
            rows = rows[np.unique(trial.answers[rows] * 1000 + cameras[rows], return_index=True)[1]]
        else:
            cameras[np.r_[every[same], rows[~same[rows]][:2]]] = cameras.max() + 1
        if same[rows].any():
            gallery = Adapted(gallery_of([trial.described[row] for row in rows]), cameras[rows])
            order, _ = rank(gallery, Request(np.ones(len(rows), bool), [trial.described[probe]]), methods)
            outcomes.append(Outcome.of(same[rows[order]]))
    return summary(outcomes)


def as_sightings(trial: Trial, *, shots: int, attention: bool, seed: int) -> Trial:
    """One vehicle's crops on one camera, in a random order, as the shots of one sighting."""
    groups, random = trial.answers * 1000 + trial.cameras, np.random.default_rng(seed)
    members = [random.permutation(np.flatnonzero(groups == group))[:shots] for group in np.unique(groups)]

    def sighting(rows: np.ndarray):
        own = {e: [trial.described[row].descriptions[e] for row in rows] for e in trial.described[0].descriptions}
        merged = {
            e: pooled([replace(shot, attention=shot.attention * attention) for shot in each]) for e, each in own.items()
        }
        return replace(trial.described[rows[0]], descriptions=merged)

    return Trial(
        replace(trial.benchmark, test=[trial.benchmark.test[rows[0]] for rows in members]), list(map(sighting, members))
    )


def measure(trial: Trial) -> Iterator[dict[str, object]]:
    def brief(figures: dict[str, float]) -> tuple[float, float]:
        return figures["mAP"], figures["rank1"]

    for kind in ("ten sightings", "once a camera", "a camera that mostly sees it"):
        yield {"case": kind} | {
            name: brief(awkward(trial, kind, m)) for name, m in (("plain", PLAIN), ("default", Methods()))
        }
    for name, shots, attention, methods in (
        ("one shot", 1, False, PLAIN),
        ("mean of the shots", 3, False, PLAIN),
        ("temporal attention", 3, True, PLAIN),
        ("and track whitening", 3, True, replace(PLAIN, track_whitening=True)),
    ):
        draws = (as_sightings(trial, shots=shots, attention=attention, seed=seed) for seed in range(DRAWS))
        outcomes = [outcome for draw in draws for outcome in draw.outcomes(Variant(methods))]
        yield {"sightings by": name, "mAP, rank-1": brief(summary(outcomes))}
    grouped = Trial(
        replace(trial.benchmark, test=[replace(c, track=f"{c.vehicle} {c.camera}") for c in trial.benchmark.test]),
        trial.described,
    )
    variants = {"none": Variant(PLAIN), "temporal pooling": Variant(PLAIN, pool_tracks=True)}
    for name, variant in (
        variants | {method: Variant(PLAIN, by_track=method) for method in ("share", "first", "pruned")}
    ).items():
        yield {"tracks by": name, "mAP, rank-1": brief(summary(grouped.outcomes(variant)))}
    probes = np.unique(trial.answers, return_index=True)[1]
    (without, fewest), (helped, _) = (
        np.mean([looks_needed(trial, p, Methods(), feedback=on) for p in probes], axis=0) for on in (False, True)
    )
    yield {
        "looks without feedback": round(without, 1),
        "with": round(helped, 1),
        "fewest possible": round(fewest, 1),
        "probes": len(probes),
    }


def run(options: Namespace, scratch: Path) -> Iterator[dict[str, object]]:
    benchmark = read_benchmark(options.identities)
    crops, models = [read_picture(crop.file) for crop in benchmark.test[::20]], Models()
    small, large = (1000 * median_seconds(partial(own, crops), 3) for own in (models.small(), models.large()))
    yield {"ms a crop, small and large": [round(total / len(crops), 1) for total in (small, large)]}
    yield from measure(Trial(benchmark, describe_set(benchmark, Models(threads=0), quietly, fast=False)))
