"""Adapts templates to a case's own cameras, with no labels."""

import numpy as np

from roadsight.records import Floats
from roadsight.templates import Indices

TRUST_A_CAMERA_AFTER = 30  # sightings; with this many, half of its mean is taken off
TRUST_TRACKS_AFTER = 300


def camera_means(templates: Floats, cameras: Indices, wanted: Indices) -> Floats:
    """The mean of the `templates` on each `wanted` camera, shrunk towards zero when there are few."""
    distinct, places = np.unique(wanted, return_inverse=True)
    members = (distinct[:, None] == cameras).astype(np.float32)
    return np.asarray((members @ templates / (members.sum(axis=1, keepdims=True) + TRUST_A_CAMERA_AFTER))[places])


def track_whitening(drifts: Floats) -> Floats:
    """A matrix that damps the directions in which one vehicle's template moves as it crosses the picture."""
    variances, axes = np.linalg.eigh(drifts.T @ drifts)
    trust = len(drifts) / (len(drifts) + TRUST_TRACKS_AFTER)
    return np.asarray((axes / np.sqrt(1 + 0.5 * trust * variances.clip(0) / max(variances.mean(), 1e-9))) @ axes.T, np.float32)
