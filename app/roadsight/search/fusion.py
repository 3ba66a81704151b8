"""Joins the scores of shape or identity with those of colour, of other probes, and of words."""

from collections.abc import Callable

import numpy as np

from roadsight.records import Floats
from roadsight.search.request import Methods, Request
from roadsight.templates import BYTES_A_UNIT, Gallery, Indices, ProbeTemplates, colour_template

Blend = Callable[[Floats], Floats]  # from the rows' scores against one probe, to those scores joined with others
WORDS_WEIGHT = 0.45
UNKNOWN_COLOUR = 0.75  # the colour score of a monochrome pair: it may well match


def multi_probe(scores: list[Floats]) -> Floats:
    """Score each gallery row by its best probe, so that one matching view is enough."""
    return scores[0] if len(scores) == 1 else np.maximum.reduce(scores)


def lookalike(shape: Floats, colour: Floats, colour_weight: float) -> Floats:
    return (1 - colour_weight) * shape + colour_weight * colour


def colour_wanted(probe: ProbeTemplates, request: Request, methods: Methods) -> tuple[Floats, float] | None:
    """The colour template to compare with, and its weight."""
    if request.mode == "lookalike" and not probe.monochrome:
        return colour_template(probe.classes), methods.colour_weight
    if request.mode == "shape" and request.colours is not None:
        return request.colours, methods.colour_weight / 2  # the filter has done the rest
    return None


def with_colour(gallery: Gallery, rows: Indices, colouring: tuple[Floats, float] | None) -> Blend:
    if colouring is None:
        return lambda scores: scores
    wanted, weight = colouring
    colour = np.minimum(gallery.colours[rows] @ np.asarray(2 * wanted / BYTES_A_UNIT, np.float32), 1)
    colour[gallery.monochrome[rows]] = UNKNOWN_COLOUR
    return lambda scores: lookalike(scores, colour, weight)


def word_scores(gallery: Gallery, rows: Indices, request: Request) -> Floats | None:
    """What the large encoder has not described has a template of zeros, and so gets an average score."""
    if request.words is None:
        return None
    return np.asarray(np.einsum("nd,d->n", gallery.templates["large"]["text"][rows], request.words) / BYTES_A_UNIT)


def with_words(scores: list[Floats], said: Floats | None) -> Floats:
    if said is None:
        return multi_probe(scores)
    return (1 - WORDS_WEIGHT) * multi_probe(scores) + WORDS_WEIGHT * said if scores else said
