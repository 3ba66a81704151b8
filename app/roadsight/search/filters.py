"""Which sightings pass a query's filters on colour, type, view, motion and place."""

from collections.abc import Collection

import numpy as np

from roadsight.query import Query
from roadsight.records import Box
from roadsight.templates import CELLS, COLOUR, TYPE, VIEW, Gallery, Mask
from roadsight.vocabulary import COLOURS, DIRECTIONS, TYPES, UNKNOWN, VIEWS

# A missed vehicle costs more than a false lead, so a class need only be plausible to pass, and must be
# nearly certain to be shut out. Sunlit silver is often more likely white than silver.
PLAUSIBLE = 0.15  # for a type or a view; a colour's level is fitted with the models
NEARLY_CERTAIN = 0.7


def _probability_reaches(
    gallery: Gallery, chosen: Collection[str], names: tuple[str, ...], part: slice, level: float
) -> Mask:
    columns = [part.start + number for number, name in enumerate(names) if name in chosen]
    reached = []
    for rows in gallery.classes.parts:
        total = np.zeros(len(rows), np.uint8)
        for column in columns:
            total += np.minimum(rows[:, column], ~total)  # rounded shares may add up to more than a byte holds
        reached.append(total >= int(level * 255))
    return np.concatenate(reached)


def passing(gallery: Gallery, query: Query, plausible_colour: float) -> Mask:
    passed, unjudged = gallery.listed.copy(), ~gallery.described["small"]
    if query.colours:
        passed &= (
            _probability_reaches(gallery, query.colours, COLOURS, COLOUR, plausible_colour)
            | gallery.monochrome
            | unjudged
        )
    if query.not_colours:
        certain = _probability_reaches(gallery, query.not_colours, COLOURS, COLOUR, NEARLY_CERTAIN)
        passed &= ~(certain | gallery.monochrome) if UNKNOWN in query.not_colours else ~certain | gallery.monochrome
    for chosen, names, part in ((query.types, TYPES, TYPE), (query.views, VIEWS, VIEW)):
        if chosen:
            passed &= _probability_reaches(gallery, chosen, names, part, PLAUSIBLE) | unjudged
    if query.directions:
        passed &= np.logical_or.reduce([gallery.direction == DIRECTIONS.index(name) for name in query.directions])
    if query.motion:
        passed &= (gallery.direction >= 0) == (query.motion == "moving")
    return passed


def crossing(gallery: Gallery, passed: Mask, box: Box) -> Mask:
    """Those of the `passed` rows whose centre was at some time inside a box, given as shares of the picture."""
    (x, y, width, height), grid = np.array(box) * CELLS, np.zeros((CELLS, CELLS), bool)
    grid[max(0, int(y)) : int(np.ceil(y + height)), max(0, int(x)) : int(np.ceil(x + width))] = True
    rows, inside = np.flatnonzero(passed), np.zeros_like(passed)
    inside[rows] = (gallery.cells[rows].view(np.uint64) & np.packbits(grid).view(np.uint64)).any(axis=1)
    return inside
