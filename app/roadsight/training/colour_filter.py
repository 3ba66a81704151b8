"""Fits how likely a colour must be for a sighting to pass a filter on it."""

import numpy as np

from roadsight.networks.models import Models
from roadsight.records import Floats
from roadsight.templates import COLOUR, Mask, fuse_classes
from roadsight.training.corpus import Corpus
from roadsight.training.features import Copy, load
from roadsight.vocabulary import COLOURS

COMMON = ("white", "silver", "black", "red", "blue")
LEVELS = (0.1, 0.15, 0.2, 0.25, 0.3)
PURE_ENOUGH = 85  # percent
FEWEST_CROPS, MOST_CROPS = 100, 2_000


def kept_and_pure(odds: Floats, truth: Mask, level: float) -> tuple[float, float]:
    """The percentage of a colour's vehicles that pass its filter, and of those that pass that have it."""
    passed = odds >= level
    right = 100 * int((passed & truth).sum())
    return round(right / max(1, int(truth.sum())), 1), round(right / max(1, int(passed.sum())), 1)


def lowest_pure_level(odds: Floats, truth: Mask) -> float:
    """The lowest, since a missed vehicle costs more than a false lead."""
    return next((level for level in LEVELS if kept_and_pure(odds, truth, level)[1] >= PURE_ENOUGH), LEVELS[-1])


def set_aside_colours(corpus: Corpus, models: Models) -> tuple[Floats, Mask] | None:
    """For a poor copy of each set-aside crop, the odds of each common colour and whether it is that one.

    Labels often call white silver, so a crop counts only if its label is the word that best fits it when clean.
    """
    crops = [corpus.crops[row] for row in np.flatnonzero(corpus.held_out) if corpus.crops[row].colour in COLOURS]
    large = models.large()
    words = np.array([large.read(f"{colour} car") for colour in COLOURS])
    agreed = [
        crop
        for crop in crops[:MOST_CROPS]
        if COLOURS[(words @ large([load(crop.file)])[0].text).argmax()] == crop.colour
    ]
    if len(agreed) < FEWEST_CROPS:
        return None
    pictures = [Copy(crop, "poor", seed).picture() for seed, crop in enumerate(agreed)]
    pairs = zip(models.small()(pictures), large(pictures), strict=True)
    odds = np.array([fuse_classes([own.classes for own in pair])[COLOUR] for pair in pairs])
    truth = np.array([[crop.colour == colour for colour in COMMON] for crop in agreed])
    return odds[:, [COLOURS.index(colour) for colour in COMMON]], truth
