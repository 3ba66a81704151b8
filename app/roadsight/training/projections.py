"""Closed-form projections that make a label's variation small and the rest of the picture's large."""

import numpy as np
from numpy.typing import NDArray

from roadsight.records import Floats


def _scatter(rows: Floats, weights: Floats) -> Floats:
    scaled = rows * np.sqrt(weights / weights.sum(), dtype=np.float32)[:, None]
    return np.asarray(scaled.T @ scaled)


def principal_axes(rows: Floats, count: int) -> Floats:
    """(d, count), scaled so that the rows' total variance along all d axes would be one."""
    variances, axes = np.linalg.eigh(_scatter(rows - rows.mean(axis=0), np.ones(len(rows), np.float32)))
    return np.asarray(axes[:, ::-1][:, :count] / np.sqrt(variances.sum() + 1e-12), np.float32)


def whitening(
    rows: Floats, labels: NDArray[np.str_], weights: Floats, spread_of: Floats, *, width: int, shrink: float
) -> Floats:
    """(d + 1, width), with the bias last: whiten by the within-label covariance, then keep the widest axes.

    `weights` count each row towards the covariance, and `spread_of` towards the choice of axes.
    """
    _, classes = np.unique(labels, return_inverse=True)
    means = np.zeros((classes.max() + 1, rows.shape[1]), np.float32)
    np.add.at(means, classes, rows)
    means /= (counts := np.bincount(classes))[:, None]
    variances, axes = np.linalg.eigh(
        _scatter(rows - means[classes], weights * (counts[classes] > 1) + np.float32(1e-9))
    )
    whiten = axes / np.sqrt(variances.clip(0) + shrink * variances.mean() + 1e-12)
    centre = np.average(rows, axis=0, weights=spread_of).astype(np.float32)
    matrix = whiten @ np.linalg.eigh(whiten.T @ _scatter(rows - centre, spread_of) @ whiten)[1][:, ::-1][:, :width]
    # A random turn spreads the variance over all dimensions, so that each fits in a byte.
    matrix = matrix @ np.linalg.qr(np.random.default_rng(0).normal(size=(width, width)))[0]
    matrix /= np.abs(matrix).max()
    return np.vstack([matrix, -centre @ matrix]).astype(np.float32)


def fit_templates(
    rows: Floats,
    vehicles: NDArray[np.str_],
    models: NDArray[np.str_],
    grey: NDArray[np.bool_],
    shares: Floats,
    widths: dict[str, int],
    shrink: float,
) -> dict[str, Floats]:
    """The identity, grey and shape projections. With no model labels, shape is learned from identities in grey."""
    known, made = vehicles != "", models != ""
    own = (shares * known).astype(np.float32)
    # Pictures of one model say what a change of view does. They count little, because their colours differ.
    either = np.where(known, vehicles, models)
    lessons = {
        "identity": ((known | made) & ~grey, own + 0.02 * made, own + 0.1 * made),
        "grey": (known | made, own + 0.03 * made, own + 0.15 * made),
        "shape": (known | made, made + 0.15 * own, made + 0.05 * own),
    }
    return {
        kind: whitening(
            rows[used],
            either[used],
            weights[used],
            spread[used],
            width=widths[kind],
            shrink=shrink,
        )  # type: ignore[index]
        for kind, (used, weights, spread) in lessons.items()
    }
