"""Trains the small encoder: first on shape and the large encoder's templates, then on identity as well."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from roadsight.records import Floats, Picture
from roadsight.training import losses
from roadsight.training.augment import augmented
from roadsight.training.corpus import Corpus
from roadsight.training.features import load, poor
from roadsight.training.loop import as_batch, optimise
from roadsight.training.small_network import MEMBERS, SMALL_SIDE, SmallNetwork
from roadsight.training.syllabus import Syllabus

SHAPE_FIRST = 0.25  # of the steps
SIDES = {0.0: 160, 0.6: 192, 0.88: SMALL_SIDE}  # from each share of the steps on; small crops are quicker to learn from
BATCH, IDENTITIES, EACH = 64, 6, 4
POOR = 0.45  # the share of photos that are made to look like CCTV; most crops of known vehicles already do
# For each kind of template, the weights of being near the teacher's and of having the same neighbours.
TAUGHT = {"identity": (1.5, 0.45), "grey": (1.5, 0.36), "shape": (2.0, 0.25), "text": (2.0, 0.0)}


class Lessons(Syllabus):
    def __init__(self, corpus: Corpus, teacher: dict[str, Floats], device: torch.device) -> None:
        super().__init__(corpus, teacher, device)
        self._banks = {name: self.tensor(teacher[name][~corpus.held_out]) for name in TAUGHT}

    def _copy(
        self, row: int, side: int, random: Generator, *, jitter: bool, monochrome: bool
    ) -> tuple[Picture, Floats]:
        file = self.corpus.crops[row].file
        crop, points, harshness = load(file), self.corpus.keypoints.get(file), 1.0
        if self.vehicles[row] < 0 and points is None and random.random() < POOR:
            crop, harshness = poor(crop, random), 0.2
        return augmented(crop, side, points, random, jitter=jitter, monochrome=monochrome, harshness=harshness)

    def losses(self, model: SmallNetwork, random: Generator, progress: float) -> dict[str, Tensor]:
        paired = (
            losses.balanced_batch(self.members, self.odds, IDENTITIES, EACH, random)
            if progress > SHAPE_FIRST and self.members
            else []
        )
        left, side = BATCH - len(paired), max(side for start, side in SIDES.items() if progress >= start)
        rows = np.array([*paired, *random.choice(self.makes, left // 2), *random.choice(self.others, left - left // 2)])
        jitter, monochrome = np.arange(BATCH) % 2 == 1, random.random(BATCH) < 0.17
        copies = [
            self._copy(row, side, random, jitter=j, monochrome=m)
            for row, j, m in zip(rows, jitter, monochrome, strict=True)
        ]
        images, points = zip(*copies, strict=True)
        with torch.autocast(self.device.type, torch.bfloat16):
            seen = model.trunk(as_batch(list(images), self.device))
        terms = self.class_losses(seen["classes"], rows, monochrome)
        terms |= _structure(seen, self.tensor(np.array(points)))
        for name, (nearness, neighbours) in TAUGHT.items():
            guess, wanted = model.heads[f"like {name}"](seen["pooled"]), ~(monochrome & (name in ("identity", "text")))
            terms[f"like {name}"] = nearness * self.imitation(name, guess, rows, wanted)
            if neighbours:
                taught = self.tensor(self.teacher[name][rows[wanted]])
                terms[f"like {name}"] += neighbours * losses.same_neighbours(guess[wanted], taught, self._banks[name])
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
    corpus: Corpus, teacher: dict[str, Floats], work: Path, device: torch.device, *, steps: int, seed: int
) -> SmallNetwork:
    torch.manual_seed(seed)
    lessons = Lessons(corpus, teacher, device)
    taught = {name: teacher[name].shape[1] for name in TAUGHT}
    model = SmallNetwork(int(lessons.vehicles.max()) + 1, int(lessons.models.max()) + 1, taught)
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimise(
        model,
        lambda random, step: lessons.losses(model, random, step / steps),
        work / "small-encoder.pt",
        steps=steps,
        rate=1.3e-3,
        seed=seed,
    )
    return model
