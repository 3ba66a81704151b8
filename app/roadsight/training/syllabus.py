"""The corpus as lessons for an encoder: each crop's labels, and what its teacher makes of it."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from roadsight.networks.encoders import apply_heads
from roadsight.records import Floats
from roadsight.templates import COLOUR, TYPE, VIEW, Indices, Mask, probabilities, unit
from roadsight.training.corpus import Corpus

GROUPS = {"colour": COLOUR, "type": TYPE, "view": VIEW}


def opinions(features: Floats, heads: dict[str, Floats]) -> dict[str, Floats]:
    """The large encoder's templates and class probabilities."""
    said = apply_heads(features, heads)
    return {name: probabilities(values) if name == "classes" else unit(values) for name, values in said.items()}


class Syllabus:
    def __init__(self, corpus: Corpus, teacher: dict[str, Floats], device: torch.device) -> None:
        """`teacher` has a row of `opinions` for each crop, which is zero if it has not seen that one."""
        self.corpus, self.teacher, self.device = corpus, teacher, device
        self.vehicles, self.models = (
            np.unique(["", *corpus.labels(name)], return_inverse=True)[1][1:] - 1 for name in ("vehicle", "model")
        )
        self.allowed = corpus.allowed_classes()
        used, members = ~corpus.held_out, defaultdict(list)
        for row in np.flatnonzero(used & (self.vehicles >= 0)):
            members[self.vehicles[row]].append(int(row))
        self.members = [rows for rows in members.values() if len(rows) > 1]
        self.odds = np.array([corpus.shares[rows[0]] * min(len(rows), 12) for rows in self.members], float)
        others = used & (self.models < 0) & (self.teacher["shape"].any(axis=1) | self.allowed[:, COLOUR].any(axis=1))
        self.others = np.flatnonzero(others)
        self.makes = np.flatnonzero(used & (self.models >= 0)) if (self.models >= 0).any() else self.others

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)

    def imitation(self, name: str, guess: Tensor, rows: Indices, wanted: Mask) -> Tensor:
        """The mean distance from the teacher's templates, over the `wanted` rows that it has seen."""
        target = self.tensor(unit(self.teacher[name][rows]) * wanted[:, None])
        counted = target.any(1)
        return ((1 - functional.cosine_similarity(guess, target)) * counted).sum() / counted.sum().clamp(min=1)

    def class_losses(self, logits: Tensor, rows: Indices, monochrome: Mask) -> dict[str, Tensor]:
        terms = {}
        for name, part in GROUPS.items():
            allowed, believed = self.allowed[rows, part], self.teacher["classes"][rows, part]
            # A label says which classes are possible, and the teacher shares the belief out among them.
            wanted_odds = np.where(allowed.any(axis=1, keepdims=True), allowed * (believed + 0.02), believed)
            wanted_odds[monochrome & (name == "colour")] = 0
            wanted = self.tensor((wanted_odds / wanted_odds.sum(axis=1, keepdims=True).clip(1e-6)).astype(np.float32))
            weight = self.tensor(np.where(allowed.any(axis=1), 1, 0.3 if name == "view" else 0.7).astype(np.float32))
            terms[name] = (functional.cross_entropy(logits[:, part], wanted, reduction="none") * weight).mean()
        return terms
