"""Adapts templates to a case's own cameras, with no labels."""

from functools import cache

import numpy as np

from roadsight.records import Floats
from roadsight.search.scoring import FEWEST_TO_CALIBRATE
from roadsight.templates import BYTES_A_UNIT, Encoder, Gallery, Indices, unit

MAYBE_THE_SAME = 0.45
FEWEST_VEHICLES = 10  # no mean is taken off a camera with fewer; at three times as many, half is
TRUST_TRACKS_AFTER = 300
SAMPLE = 2_000  # rows that the means are measured on
CALIBRATION = 400  # and of those, the rows that each search measures its scales on


def camera_means(templates: Floats, cameras: Indices, count: int) -> Floats:
    """The mean template of each of `count` cameras and, last, of them all, shrunk towards zero when there are few.

    Sightings that may be one vehicle share one vote, so a camera that mostly sees the wanted vehicle does not erase it.
    """
    alike = templates @ templates.T > MAYBE_THE_SAME
    groups = [cameras == camera for camera in np.unique(cameras)] + [np.ones(len(cameras), bool)]
    means = np.zeros((count + 1, templates.shape[1]), np.float32)
    for place, members in zip([*np.unique(cameras), count], groups, strict=True):
        votes = 1 / alike[members][:, members].sum(axis=1).clip(1)
        trust = max(0, votes.sum() - FEWEST_VEHICLES) / (votes.sum() + FEWEST_VEHICLES)
        means[place] = trust * votes @ templates[members] / max(1, votes.sum())
    return means


def track_whitening(drifts: Floats) -> Floats:
    """A matrix that damps the directions in which one vehicle's template moves as it crosses the picture."""
    variances, axes = np.linalg.eigh(drifts.T @ drifts)
    trust = len(drifts) / (len(drifts) + TRUST_TRACKS_AFTER)
    return np.asarray(
        (axes / np.sqrt(1 + 0.5 * trust * variances.clip(0) / max(variances.mean(), 1e-9))) @ axes.T, np.float32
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
        self._means, self._whitening = cache(self._measure_means), cache(self._measure_whitening)

    def _measure_means(self, kind: str, encoder: Encoder) -> Floats:
        rows = self._samples[encoder]
        templates = unit(self.gallery.templates[encoder][kind][rows].astype(np.float32))
        return camera_means(templates, self._cameras[self.gallery.sources[rows]], self._cameras.max() + 1)

    def _measure_whitening(self, encoder: Encoder) -> Floats | None:
        drifts = self.gallery.templates[encoder]["drift"][self._samples[encoder]].astype(np.float32)
        return track_whitening(drifts[drifts.any(axis=1)]) if drifts.any() else None

    def templates(
        self, probe: Floats, rows: Indices, kind: str, encoder: Encoder, *, centre: bool, whiten: bool
    ) -> Floats:
        """The probe's template, then those of `rows`."""
        own: Floats = np.empty((len(rows) + 1, len(probe)), np.float32)
        own[0] = probe
        np.multiply(self.gallery.templates[encoder][kind][rows], np.float32(1 / BYTES_A_UNIT), out=own[1:])
        if centre and kind != "shape":
            own -= self._means(kind, encoder)[np.r_[-1, self._cameras[self.gallery.sources[rows]]]]
        if whiten and kind == "identity" and (matrix := self._whitening(encoder)) is not None:
            own = own @ matrix
        own /= np.sqrt(np.einsum("nd,nd->n", own, own)).clip(1e-6)[:, None]
        return own
