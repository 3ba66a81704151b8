"""Joins the scores of shape or identity with those of colour, of other probes, and of words."""

import numpy as np

from roadsight.records import Floats
from roadsight.search.request import Methods, Request
from roadsight.search.scanning import dot_products
from roadsight.templates import Gallery, Indices, ProbeTemplates, colour_template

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


def with_colour(scores: Floats, gallery: Gallery, rows: Indices, colouring: tuple[Floats, float] | None) -> Floats:
    if colouring is None:
        return scores
    wanted, weight = colouring
    colour = np.minimum(4 * dot_products(gallery.colours[rows], wanted / 2), 1)
    colour[gallery.monochrome[rows]] = UNKNOWN_COLOUR
    return lookalike(scores, colour, weight)


def word_scores(gallery: Gallery, rows: Indices, request: Request) -> Floats | None:
    """What the large encoder has not described has a template of zeros, and so gets an average score."""
    return None if request.words is None else dot_products(gallery.templates["large"]["text"][rows], request.words)


def with_words(scores: list[Floats], said: Floats | None) -> Floats:
    if said is None:
        return multi_probe(scores)
    return (1 - WORDS_WEIGHT) * multi_probe(scores) + WORDS_WEIGHT * said if scores else said
