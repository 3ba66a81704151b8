"""Identity-balanced batches and the losses that tell identities apart."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

MARGIN = 0.3
HANDICAP, SHARPNESS = 0.15, 16
NEIGHBOUR_SHARPNESS = 14


def balanced_batch(
    members: list[list[int]], odds: np.ndarray, identities: int, each: int, random: Generator
) -> list[int]:
    """`each` crops of each of several different identities, repeating a crop only where there are too few."""
    chosen = random.choice(len(members), min(identities, len(members)), replace=False, p=odds / odds.sum())
    return [int(row) for identity in chosen for row in np.resize(random.permutation(members[identity]), each)]


def _hardest(embeddings: Tensor, labels: Tensor) -> Tensor:
    """For each anchor, its farthest positive's distance less its nearest negative's."""
    distances = ((embeddings[:, None] - embeddings).square().sum(-1) + 1e-8).sqrt()
    same = labels[:, None] == labels
    return distances.masked_fill(~same, 0).amax(1) - distances.masked_fill(same, 1e4).amin(1)


def hard_margin_triplet(embeddings: Tensor, labels: Tensor) -> Tensor:
    return functional.relu(_hardest(embeddings, labels) + MARGIN).mean()


def soft_margin_triplet(embeddings: Tensor, labels: Tensor) -> Tensor:
    return functional.softplus(_hardest(embeddings, labels)).mean()


def additive_margin(embeddings: Tensor, proxies: Tensor, labels: Tensor) -> Tensor:
    """The summed loss of a softmax over cosines, in which the right proxy's is handicapped."""
    cosines = functional.normalize(embeddings) @ functional.normalize(proxies).T
    handicaps = HANDICAP * (labels[:, None] == torch.arange(len(proxies), device=labels.device))
    return functional.cross_entropy(SHARPNESS * (cosines - handicaps), labels, reduction="sum")


def same_neighbours(guesses: Tensor, taught: Tensor, bank: Tensor) -> Tensor:
    """How differently a guess and its teacher's template rank a bank of templates, after Koohpayegani et al. (2020)."""
    own, wanted = (
        (NEIGHBOUR_SHARPNESS * functional.normalize(rows) @ bank.T).log_softmax(1) for rows in (guesses, taught)
    )
    return functional.kl_div(own, wanted, reduction="sum", log_target=True) / max(1, len(guesses))


def label_smoothing(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels, label_smoothing=0.1)
