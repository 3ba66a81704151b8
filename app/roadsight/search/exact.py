"""Exact scores for some rows, with the best of them re-ranked by the company that they keep."""

from functools import cache

import numpy as np

from roadsight.records import Floats
from roadsight.search.adaptation import SHARED_VIEW, Adapted, circumstantial, commonness
from roadsight.search.fusion import Blend
from roadsight.search.neighbours import average_linkage, diffusion, k_reciprocal
from roadsight.search.request import Methods
from roadsight.search.scoring import Scorer, best_first
from roadsight.templates import VIEW, Indices, ProbeTemplates

SHORTLIST = 128
FEWEST_TO_RERANK = 40  # in a smaller case everything is everything's neighbour
SUREST_SUPPORT = 0.85  # so that a row's own score always counts


def supports(similarity: Floats, methods: Methods) -> list[Floats]:
    """Each method's opinion, from 0 to 1, of how far each row keeps the same company as the probe in row 0."""
    k1, neighbours = methods.reciprocal, methods.diffusion
    opinions = [SUREST_SUPPORT * diffusion(similarity, neighbours)] if neighbours else []
    opinions += [SUREST_SUPPORT * k_reciprocal(similarity, k1, max(1, k1 // 4))] if k1 else []
    return opinions + ([average_linkage(similarity)] if methods.linkage else [])


class ExactScores:
    """Adapts the rows' templates once, however many probes they are compared with."""

    def __init__(self, adapted: Adapted, rows: Indices, kind: str, methods: Methods) -> None:
        self.adapted, self.rows, self.kind, self.methods = adapted, rows, kind, methods
        self._templates = cache(lambda kind, encoder: adapted.templates(rows, kind, encoder, methods))

    def __call__(self, probe: ProbeTemplates, shortlisted_by: Blend) -> Floats:
        adapted, methods, scorer = self.adapted, self.methods, Scorer(self.kind, self.methods.large_weight)
        own = cache(lambda kind, encoder: adapted.probe(probe, kind, encoder, methods))
        sample_large, sample_grey = adapted.sides(probe, adapted.calibration)
        scorer.calibrate(lambda *key: adapted.sample(*key, methods) @ own(*key), sample_large, sample_grey)
        large, grey = adapted.sides(probe, self.rows)
        scores = scorer(lambda *key: self._templates(*key) @ own(*key), large, grey)
        if len(scores) < FEWEST_TO_RERANK:
            return scores
        short = best_first(shortlisted_by(scores), self.rows, SHORTLIST)
        rows, gallery = self.rows[short], adapted.gallery
        members = cache(lambda *key: np.vstack([own(*key), self._templates(*key)[short]]))
        large, grey = np.append(large.any(), large[short]), np.append(probe.monochrome, gallery.monochrome[rows])
        similarity = scorer(lambda *key: members(*key) @ members(*key).T, large & large[:, None], grey | grey[:, None])
        if methods.commonness and self.kind == "shape":
            with_sample = scorer(
                lambda *key: members(*key) @ adapted.sample(*key, methods).T,
                large[:, None] & sample_large,
                grey[:, None] | gallery.monochrome[adapted.calibration],
            )
            common = np.float32(methods.commonness) * commonness(with_sample)
            similarity -= common + common[:, None]
        if methods.circumstances and self.kind == "identity":
            # The small encoder alone is surest between like views, so their likeness to the probe is not discounted.
            views = np.vstack([np.where(large[0], probe.classes[VIEW], SHARED_VIEW), adapted.views_of(rows)])
            similarity -= circumstantial(views, np.append(-1, adapted.cameras_of(rows)))
        np.fill_diagonal(np.minimum(similarity, 1, out=similarity), 1)
        distances = 1 - np.array([similarity[0], *supports(similarity, methods)])[:, 1:]
        reranked = 1 - distances.clip(0).prod(axis=0) ** (1 / len(distances))  # the geometric mean
        scores -= (scores[short] - reranked).max()  # the rest follow on from the shortlist
        scores[short] = reranked
        return scores
