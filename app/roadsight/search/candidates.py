"""Narrows a large gallery, by its sketches, to the rows worth an exact score."""

from functools import lru_cache

import numpy as np

from roadsight.records import Floats
from roadsight.search.adaptation import Adapted
from roadsight.search.fusion import UNKNOWN_COLOUR, WORDS_WEIGHT, colour_wanted
from roadsight.search.request import Methods, Request
from roadsight.search.sketches import Sketches, Weights
from roadsight.templates import Encoder, Indices, Mask, Part

# Rows for each probe, as a large case has thousands of near equals. The sketches of shape are the finer.
FEWEST_KEPT = {"identity": 9_000, "shape": 5_000}
FOR_A_HIT, FOR_A_REJECTION = 20, 100
WORDS: Part = ("large", "text")
_sketches = lru_cache(maxsize=1)(Sketches)


def _blended(plain: Weights, colouring: tuple[Floats, float] | None, words: Floats | None) -> Weights:
    """The weights of the score that `with_colour` and `with_words` give."""
    templates, colours = plain.templates, plain.colours
    if colouring:
        wanted, weight = colouring
        templates = {part: (1 - weight) * own for part, own in templates.items()}
        colours = weight * np.append(wanted, UNKNOWN_COLOUR)
    if words is not None:
        templates = {part: (1 - WORDS_WEIGHT) * own for part, own in templates.items()} | {WORDS: WORDS_WEIGHT * words}
        colours = (1 - WORDS_WEIGHT) * colours
    return Weights(templates, colours)


def candidates(adapted: Adapted, request: Request, methods: Methods, among: Mask, *, crowded: bool) -> Indices:
    """The best rows for each probe, and those that have no sketch yet. If not `crowded`, all that are allowed too."""
    sketches, sketched = _sketches(adapted), adapted.gallery.sketched
    count = max(FEWEST_KEPT[request.kind], FOR_A_HIT * request.top) + FOR_A_REJECTION * len(request.rejected)
    found = [sketched + np.flatnonzero(among[sketched:]), *([] if crowded else [np.flatnonzero(request.allowed)])]
    if crowded and request.words is not None and not request.probes:
        found.append(sketches.best(Weights({WORDS: request.words}), methods, among, count))
    for probe in request.probes:
        # Each sort of row has its own scan, since their scores differ in scale.
        for (kind, large), sort in adapted.sorts(probe, request.kind).items():
            encoder: Encoder = "large" if large else "small"  # the small one adds too little to be worth reading
            weights = Weights({(encoder, kind): adapted.probe(probe, kind, encoder, methods)})
            if crowded:
                weights = _blended(weights, colour_wanted(probe, request, methods), request.words)
            found.append(sketches.best(weights, methods, among & sort, count))
    rows = np.sort(np.concatenate(found))
    return np.asarray(rows[np.diff(rows, prepend=-1) > 0])  # `unique` hashes first, which is several times slower
