"""Adapts templates to a case's own cameras, with no labels."""

from functools import cache

import numpy as np

from roadsight.records import Floats
from roadsight.search.request import Methods
from roadsight.search.scoring import FEWEST_TO_CALIBRATE, Sort, sorts_of
from roadsight.templates import BYTES_A_UNIT, VIEW, Encoder, Gallery, Indices, Mask, ProbeTemplates, Rows, unit

MAYBE_THE_SAME = 0.45
FEWEST_VEHICLES = 10  # no mean is taken off a camera with fewer; at three times as many, half is
TRUST_TRACKS_AFTER = 300
SAMPLE = 2_000  # rows that the means are measured on
CALIBRATION = 400  # and of those, the rows that each search measures its scales on
NEAREST_SHARE = 0.05
SAME_VIEW, SAME_CAMERA = 0.06, 0.08  # what each adds to the score of two different vehicles
SHARED_VIEW = 1 / 3  # by any two sightings, on average


def trusted_mean(templates: Floats) -> Floats:
    """The mean over vehicles, shrunk when there are few.

    Sightings that may be one vehicle share one vote, so a camera that mostly sees the wanted vehicle does not erase it.
    """
    votes = 1 / (templates @ templates.T > MAYBE_THE_SAME).sum(axis=1, dtype=np.float32).clip(1)
    trust = max(0, votes.sum() - FEWEST_VEHICLES) / (votes.sum() + FEWEST_VEHICLES)
    return np.asarray(trust * votes @ templates / max(1, votes.sum()), np.float32)


def camera_means(templates: Floats, cameras: Indices, count: int) -> Floats:
    """The mean template of each of `count` cameras and, last, of them all.

    What all cameras share goes first, or it would make the different vehicles on one camera look like a single one.
    """
    rest = templates - (shared := trusted_mean(templates))
    means = np.tile(shared, (count + 1, 1))
    for camera in np.unique(cameras):
        means[camera] += trusted_mean(rest[cameras == camera])
    return means


def track_whitening(drifts: Floats) -> Floats:
    """A matrix that damps the directions in which one vehicle's template moves as it crosses the picture."""
    variances, axes = np.linalg.eigh(drifts.T @ drifts)
    trust = len(drifts) / (len(drifts) + TRUST_TRACKS_AFTER)
    return np.asarray(
        (axes / np.sqrt(1 + 0.5 * trust * variances.clip(0) / max(variances.mean(), 1e-9))) @ axes.T, np.float32
    )


def commonness(with_sample: Floats) -> Floats:
    """How much more each row is like its nearest in a sample than the other rows are: a white saloon is like many.

    Scores are capped, so that a vehicle is not marked down far for having been seen often.
    """
    count = int(NEAREST_SHARE * with_sample.shape[1]) + 1
    means = np.sort(with_sample, axis=1)[:, -count:].clip(max=MAYBE_THE_SAME).mean(axis=1)
    return np.asarray(means - means.mean())


def circumstantial(views: Floats, cameras: Indices) -> Floats:
    """The part of each pair's score that comes of the same view or the same camera."""
    return np.asarray(
        SAME_VIEW * (views @ views.T - SHARED_VIEW) + SAME_CAMERA * (cameras == cameras[:, None]), np.float32
    )


def _spread_over(rows: Indices, count: int) -> Indices:
    return rows if len(rows) <= count else rows[np.linspace(0, len(rows) - 1, count).astype(np.intp)]


class Adapted:
    """A gallery with what has been learned about it, which is measured once and on a sample."""

    def __init__(self, gallery: Gallery, cameras: Indices) -> None:
        """`cameras` gives each source's camera."""
        self.gallery, self._cameras = gallery, cameras
        described = {encoder: np.flatnonzero(gallery.listed & rows) for encoder, rows in gallery.described.items()}
        self._samples = {encoder: _spread_over(rows, SAMPLE) for encoder, rows in described.items()}
        self.calibration = np.union1d(
            _spread_over(described["small"], CALIBRATION), _spread_over(described["large"], 100)
        )
        enough = len(described["large"]) >= min(FEWEST_TO_CALIBRATE, len(described["small"]))
        self.large = gallery.described["large"] & enough  # too few cannot put the others on their scale
        self._views = Rows([part[:, VIEW].copy() for part in gallery.classes.parts])
        self.rankable = gallery.listed & gallery.described["small"]
        self._means, self._whitening = cache(self._measure_means), cache(self._measure_whitening)
        self._sorts = cache(lambda kind, large, grey: sorts_of(kind, self.large & large, gallery.monochrome | grey))
        self.sample = cache(lambda *how: self.templates(self.calibration, *how))

    def cameras_of(self, rows: Indices) -> Indices:
        return self._cameras[self.gallery.sources[rows]]

    def views_of(self, rows: Indices) -> Floats:
        return np.asarray(self._views[rows] * np.float32(1 / 255))

    def sides(self, probe: ProbeTemplates, rows: Indices) -> tuple[Mask, Mask]:
        """For the probe and each row: whether the large encoder described both, and whether either is monochrome."""
        return self.large[rows] & ("large" in probe.descriptions), self.gallery.monochrome[rows] | probe.monochrome

    def sorts(self, probe: ProbeTemplates, kind: str) -> dict[Sort, Mask]:
        """Every row, by how it is compared with the probe."""
        return self._sorts(kind, "large" in probe.descriptions, probe.monochrome)

    def _measure_means(self, kind: str, encoder: Encoder) -> Floats:
        rows = self._samples[encoder]
        templates = unit(self.gallery.templates[encoder][kind][rows].astype(np.float32))
        return camera_means(templates, self.cameras_of(rows), self._cameras.max() + 1)

    def means(self, kind: str, encoder: Encoder, methods: Methods) -> Floats:
        """What is taken off each camera's templates and, last, off a probe's."""
        return methods.camera_means * self._means(kind, encoder)

    def _measure_whitening(self, encoder: Encoder) -> Floats | None:
        drifts = self.gallery.templates[encoder]["drift"][self._samples[encoder]].astype(np.float32)
        return track_whitening(drifts[drifts.any(axis=1)]) if drifts.any() else None

    def _adapt(self, own: Floats, cameras: Indices, kind: str, encoder: Encoder, methods: Methods) -> Floats:
        """`own` is on the scale of the stored bytes, and is overwritten."""
        own -= (BYTES_A_UNIT * self.means(kind, encoder, methods)).take(cameras, axis=0)
        if methods.track_whitening and kind == "identity" and (matrix := self._whitening(encoder)) is not None:
            own = own @ matrix
        own *= 1 / np.sqrt(np.einsum("nd,nd->n", own, own)).clip(1e-4)[:, None]
        return own

    def probe(self, probe: ProbeTemplates, kind: str, encoder: Encoder, methods: Methods) -> Floats:
        """Its camera is not known, so the mean of them all is taken off."""
        own: Floats = getattr(probe.descriptions[encoder], kind)
        if kind == "shape":
            return own
        return np.asarray(self._adapt(BYTES_A_UNIT * own[None], np.array([-1]), kind, encoder, methods)[0])

    def templates(self, rows: Indices, kind: str, encoder: Encoder, methods: Methods) -> Floats:
        own = self.gallery.templates[encoder][kind][rows]
        if kind == "shape":
            return np.asarray(own * np.float32(1 / BYTES_A_UNIT))
        return self._adapt(own.astype(np.float32), self.cameras_of(rows), kind, encoder, methods)
