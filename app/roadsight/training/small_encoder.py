"""Trains the small encoder: first on shape and the large encoder's templates, then on identity as well."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from roadsight.networks.encoders import SMALL_SIDE
from roadsight.networks.towers import square
from roadsight.records import Floats
from roadsight.training import losses
from roadsight.training.augment import MARGIN, augmented
from roadsight.training.corpus import Corpus
from roadsight.training.features import load
from roadsight.training.loop import as_batch, optimise
from roadsight.training.small_network import MEMBERS, SmallNetwork
from roadsight.training.syllabus import Syllabus

SHAPE_FIRST = 0.4  # of the steps
BATCH, IDENTITIES, EACH = 64, 7, 4
TAUGHT = ("identity", "grey", "shape", "text")


class Lessons(Syllabus):
    def __init__(self, corpus: Corpus, heads: dict[str, Floats], device: torch.device) -> None:
        super().__init__(corpus, heads, device, poor_weight=1)
        self.pictures = [square(load(crop.file), SMALL_SIDE + MARGIN) for crop in corpus.crops]

    def losses(self, model: SmallNetwork, random: Generator, *, with_identity: bool) -> dict[str, Tensor]:
        paired = (
            losses.balanced_batch(self.members, self.odds, IDENTITIES, EACH, random)
            if with_identity and self.members
            else []
        )
        left = BATCH - len(paired)
        rows = np.array(
            [*paired, *random.choice(self.makes, left * 9 // 16), *random.choice(self.others, left - left * 9 // 16)]
        )
        jitter, monochrome = np.arange(BATCH) % 2 == 1, random.random(BATCH) < 0.17
        known_points = [self.corpus.keypoints.get(self.corpus.crops[row].file) for row in rows]
        copies = [
            augmented(self.pictures[row], own, random, jitter=j, monochrome=m, harshness=1)
            for row, own, j, m in zip(rows, known_points, jitter, monochrome, strict=True)
        ]
        images, points = zip(*copies, strict=True)
        with torch.autocast(self.device.type, torch.bfloat16):
            seen = model.trunk(as_batch(list(images), self.device))
        terms = self.class_losses(seen["classes"], rows, monochrome) | _structure(seen, self.tensor(np.array(points)))
        for name in TAUGHT:
            guess, wanted = model.heads[f"like {name}"](seen["pooled"]), ~(monochrome & (name in ("identity", "text")))
            terms[f"like {name}"] = 3 * self.imitation(name, guess, rows, wanted)
        if (known := self.models[rows] >= 0).any():
            terms["model"] = 0.7 * losses.label_smoothing(
                model.models(model.heads["model"](seen["pooled"]))[known], self.tensor(self.models[rows][known])
            )
        if paired:
            terms |= _identity(model, seen, self.tensor(self.vehicles[paired]), self.tensor(jitter[: len(paired)]))
        return terms


def _structure(seen: dict[str, Tensor], points: Tensor) -> dict[str, Tensor]:
    visible = points[..., 2]
    if not (known := visible.any(1)).any():
        return {}
    misplaced = ((seen["points"] - points[..., :2]).abs().sum(-1) * visible).sum() / visible.sum()
    return {
        "keypoints": 2 * misplaced + functional.binary_cross_entropy_with_logits(seen["visible"][known], visible[known])
    }


def _identity(model: SmallNetwork, seen: dict[str, Tensor], labels: Tensor, jittered: Tensor) -> dict[str, Tensor]:
    terms, parts = {}, []
    for name in MEMBERS:
        parts.append(model.heads[name](seen["pooled"])[: len(labels)])
        own = jittered == (name == "jitter") if name != "soft" else torch.ones_like(jittered)
        triplet = losses.soft_margin_triplet if name == "soft" else losses.hard_margin_triplet
        smoothed = losses.label_smoothing(model.identities[name](parts[-1][own]), labels[own])
        terms[name] = 0.2 * smoothed + 0.6 * triplet(
            functional.normalize(parts[-1][own]) * (4 if name == "soft" else 1), labels[own]
        )
    # Temporal attention: the pool of all but one of a vehicle's crops should pick out that last one.
    shots = functional.normalize(parts[-1].detach()).view(-1, EACH, parts[-1].shape[1])
    weights = seen["attention"][: len(labels)].view(-1, EACH)[:, 1:].softmax(1)
    clips = functional.normalize((shots[:, 1:] * weights[..., None]).sum(1))
    terms["attention"] = 0.1 * functional.cross_entropy(
        10 * shots[:, 0] @ clips.T, torch.arange(len(clips), device=labels.device)
    )
    return terms


def train_small(
    corpus: Corpus, heads: dict[str, Floats], work: Path, device: torch.device, *, steps: int, seed: int
) -> SmallNetwork:
    torch.manual_seed(seed)
    lessons = Lessons(corpus, heads, device)
    taught = {name: lessons.teacher[name].shape[1] for name in TAUGHT}
    model = SmallNetwork(int(lessons.vehicles.max()) + 1, int(lessons.models.max()) + 1, taught)
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimise(
        model,
        lambda random, step: lessons.losses(model, random, with_identity=step > SHAPE_FIRST * steps),
        work / "small-encoder.pt",
        steps=steps,
        rate=1.3e-3,
        seed=seed,
    )
    return model
