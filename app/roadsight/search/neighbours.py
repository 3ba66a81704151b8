"""Re-ranking by neighbourhood: diffusion, k-reciprocal encoding, average linkage, and query expansion by DBSCAN."""

import numpy as np

from roadsight.records import Floats
from roadsight.templates import Indices, Mask, unit


def nearest(similarity: Floats, count: int) -> Mask:
    """For each row, its `count` most similar columns, which as a rule include itself."""
    place = max(0, similarity.shape[1] - count)
    return np.asarray(similarity >= np.sort(similarity, axis=1)[:, place, None])


def k_reciprocal(similarity: Floats, k1: int, k2: int) -> Floats:
    """The Jaccard similarity of row 0 to every row, after Zhong et al. (2017)."""
    close, closer = nearest(similarity, k1 + 1), nearest(similarity, k1 // 2 + 1)
    mutual, half = (close & close.T).astype(np.float32), (closer & closer.T).astype(np.float32)
    # A neighbour brings its own closest neighbours along when two thirds of them are there already.
    vouched = mutual * (mutual @ half > 2 / 3 * half.sum(axis=1))
    encoding = (mutual + vouched @ half > 0) * np.exp(2 * (similarity - 1))
    encoding /= encoding.sum(axis=1, keepdims=True).clip(1e-9)
    local = nearest(similarity, k2).astype(np.float32)
    encoding = local @ encoding / local.sum(axis=1, keepdims=True)
    shared = np.minimum(encoding[0], encoding).sum(axis=1)
    return np.asarray(shared / (2 - shared))


def average_linkage(similarity: Floats) -> Floats:
    """For each other row, the mean similarity of its cluster and row 0's at the moment that the two are joined."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    members, joined = [[row] for row in range(len(similarity))], np.ones(len(similarity), np.float32)
    for first, second, distance, _ in linkage(squareform(1 - similarity, checks=False).clip(0), "average").tolist():
        earlier, later = sorted((members[int(first)], members[int(second)]))
        if earlier[0] == 0:
            joined[later] = max(0, 1 - distance)
        members.append(earlier + later)
    return joined


def dbscan(templates: Floats, reach: float) -> Indices:
    """A cluster number for each row. With two samples enough for a core, clusters are connected components."""
    linked = templates @ templates.T >= 1 - reach**2 / 2
    np.fill_diagonal(linked, True)
    labels = np.arange(len(templates))
    while ((lowest := np.where(linked, labels, len(labels)).min(axis=1)) != labels).any():
        labels = lowest[lowest]
    return labels


def query_expansion(templates: Floats, reach: float) -> Floats:
    """Replace each row by the mean of its cluster. `reach` is a Euclidean distance."""
    labels = dbscan(templates, reach)
    return unit((labels[:, None] == labels).astype(np.float32) @ templates)


def diffusion(similarity: Floats, count: int, reach: float = 0.95) -> Floats:
    """The similarity of row 0 to every row, once each template has spread along the graph of mutual nearest neighbours.

    A front view is then linked to a rear one through the views between.
    """
    close = nearest(similarity, count)
    links = (close & close.T) * ((similarity.clip(0) ** 2) ** 2) ** 2  # far quicker than a power of 8
    np.fill_diagonal(links, 0)
    balance = np.float32(reach**0.5) / np.sqrt(links.sum(axis=1) + 1e-5)
    spread = np.linalg.inv(np.eye(len(links), dtype=np.float32) - links * balance * balance[:, None])
    weighted = spread @ similarity
    lengths = np.sqrt((weighted * spread).sum(axis=1).clip(1e-9))
    return np.asarray((weighted @ spread[0] / lengths / lengths[0]).clip(0, 1))
