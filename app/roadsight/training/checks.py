"""Measures freshly trained models on the data that was set aside."""

from dataclasses import replace

import cv2
import numpy as np

from roadsight.boxes import iou
from roadsight.evaluation.layouts import Benchmark
from roadsight.evaluation.measures import summary
from roadsight.evaluation.trial import Trial, Variant
from roadsight.footage.stills import read_picture
from roadsight.networks.detector import SURE_IN_A_STILL, Detector
from roadsight.networks.models import Models
from roadsight.search.request import Methods
from roadsight.templates import ProbeTemplates, fuse_classes
from roadsight.training.corpus import Corpus
from roadsight.training.degrade import compress
from roadsight.training.frames import LabelledFrame

COLOUR_WEIGHTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
PROBE_EVERY = 4  # of the makes' clean copies


def detector_f1(detector: Detector, frames: list[LabelledFrame], *, poor: bool) -> float:
    """At 640 x 352 or, for `poor`, heavily compressed at 352 x 288. Vehicles under 20 pixels do not count."""
    random, size, right, wrong, wanted = np.random.default_rng(0), (352, 288) if poor else (640, 352), 0, 0, 0
    for frame in frames:
        image = np.asarray(cv2.resize(read_picture(frame.file), size, interpolation=cv2.INTER_AREA))
        found = detector(compress(image, random, 0.8) if poor else image)
        boxes = found.boxes[found.scores >= SURE_IN_A_STILL]
        truth, unsure = (
            np.c_[c[:, :2], c[:, 2:] - c[:, :2]] * np.tile(size, 2) for c in (frame.vehicles, frame.unsure)
        )
        large, matched = truth[:, 2:].max(axis=1) >= 20, iou(boxes, truth) >= 0.5
        excused = matched.any(axis=1) | (iou(boxes, unsure) >= 0.5).any(axis=1) | (boxes[:, 2:].max(axis=1) < 20)
        right, wrong, wanted = (
            right + (matched.any(axis=0) & large).sum(),
            wrong + (~excused).sum(),
            wanted + large.sum(),
        )
    return round(200 * float(right) / max(1, right + wrong + wanted), 1)


def held_out_trial(corpus: Corpus, models: Models, label: str) -> Trial | None:
    """The set-aside copies that have this label. Of makes, some clean ones are probes and the rest are poor."""
    looks, labelled = corpus.looks(), corpus.labels(label)[corpus.originals] != ""
    rows = np.flatnonzero(corpus.held_out[corpus.originals] & labelled & (looks != "grey"))
    clean = corpus.originals[rows[looks[rows] == "clean"]][:: PROBE_EVERY if label == "model" else 1]
    rows = rows[(looks[rows] == "clean") == np.isin(corpus.originals[rows], clean)]
    if not len(rows):
        return None
    pictures = [corpus.copies[row].picture() for row in rows]
    small, large = models.small()(pictures), models.large()(pictures)
    described = [
        ProbeTemplates({"small": s, "large": g}, fuse_classes([s.classes, g.classes]), False)
        for s, g in zip(small, large, strict=True)
    ]
    crops = [corpus.copies[row].crop for row in rows]
    if label == "model":
        crops = [
            replace(crop, role="probe" if look == "clean" else "gallery")
            for crop, look in zip(crops, looks[rows], strict=True)
        ]
    return Trial(Benchmark("set aside", test=crops), described)


def mean_precision(trial: Trial | None, variant: Variant) -> float | str:
    outcomes = trial.outcomes(variant) if trial else []
    return summary(outcomes)["mAP"] if outcomes else "nothing was set aside"


def fit_colour_weight(makes: Trial | None) -> tuple[float, float | str]:
    """The first paper's fusion weight, and its mAP, on the set-aside makes that have a colour."""
    rows = [row for row, crop in enumerate(makes.benchmark.test) if crop.colour] if makes else []
    if not makes or not rows:
        return Methods().colour_weight, "nothing was set aside"
    trial = Trial(
        Benchmark("coloured", test=[makes.benchmark.test[row] for row in rows]), [makes.described[row] for row in rows]
    )
    scores = {
        weight: mean_precision(trial, Variant(Methods(colour_weight=weight), "lookalike")) for weight in COLOUR_WEIGHTS
    }
    return max(scores.items(), key=lambda pair: pair[1])
