"""Trains the small encoder: first on shape and the large encoder's templates, then on identity as well."""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from roadsight.networks.encoders import SMALL_SIDE, apply_heads
from roadsight.networks.towers import square
from roadsight.records import Floats, Picture
from roadsight.templates import COLOUR, TYPE, VIEW, probabilities, unit
from roadsight.training import keypoints, losses
from roadsight.training.corpus import Corpus
from roadsight.training.degrade import compress, fog, grey, relight
from roadsight.training.features import load
from roadsight.training.loop import as_batch, optimise
from roadsight.training.small_network import MEMBERS, SmallNetwork

SHAPE_FIRST = 0.4  # of the steps
BATCH, IDENTITIES, EACH = 64, 7, 4
TAUGHT = ("identity", "grey", "shape", "text")
GROUPS = {"colour": COLOUR, "type": TYPE, "view": VIEW}


def augmented(
    picture: Picture, points: Floats, random: Generator, *, jitter: bool, monochrome: bool
) -> tuple[Picture, Floats]:
    """A loosely boxed and tilted, perhaps mirrored and partly hidden copy, with its keypoints moved to match."""
    low, high = random.uniform(-0.05, 0.13, 2), 1 - random.uniform(-0.05, 0.13, 2)
    tilt = (np.eye(2) + random.normal(0, 0.08, (2, 2)) * [[0, 1], [1, 0]]) / (high - low)
    warp = np.c_[tilt, 0.5 - tilt @ (low + high) / 2]
    if random.random() < 0.5:
        warp[0], points = [0, 0, 1] - warp[0], points[keypoints.MIRRORED]
    scale = np.array([SMALL_SIDE / len(picture)] * 2 + [SMALL_SIDE])
    image = np.asarray(cv2.warpAffine(picture, warp * scale, (SMALL_SIDE,) * 2, borderMode=cv2.BORDER_REPLICATE))
    image = relight(image, random, gamma=0.25 if jitter else 0.08, gain=0.22 if jitter else 0.08, cast=0.045 * jitter)
    if jitter and random.random() < 0.15:
        image = fog(image, random, 0.45)
    if random.random() < 0.45:
        (x, y), (width, height) = (random.uniform([[0.0], [0.1]], [[0.85], [0.45]], (2, 2)) * SMALL_SIDE).astype(int)
        image[y : y + height, x : x + width] = random.integers(40, 200)
    if random.random() < 0.6:
        image = compress(image, random, random.uniform(0.25, 0.8))
    return grey(image) if monochrome else image, np.c_[points[:, :2] @ warp[:, :2].T + warp[:, 2], points[:, 2]].astype(
        np.float32
    )


class Lessons:
    """The corpus as batches, with the large encoder as teacher wherever it has seen a crop."""

    def __init__(self, corpus: Corpus, heads: dict[str, Floats], device: torch.device) -> None:
        self.corpus, self.device = corpus, device
        self.pictures = [square(load(crop.file), SMALL_SIDE + 16) for crop in corpus.crops]
        self.vehicles, self.models = (
            np.unique(["", *corpus.labels(name)], return_inverse=True)[1][1:] - 1 for name in ("vehicle", "model")
        )
        self.allowed = corpus.allowed_classes()
        said, coloured = apply_heads(corpus.features, heads), corpus.looks() != "grey"
        said["classes"] = probabilities(said["classes"])
        self.teacher = {
            name: np.zeros((len(corpus.crops), values.shape[1]), np.float32) for name, values in said.items()
        }
        for name, values in said.items():
            np.add.at(
                self.teacher[name],
                corpus.originals[coloured],
                (values if name == "classes" else unit(values))[coloured],
            )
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
        blank = np.zeros((keypoints.COUNT, 3), np.float32)
        images, points = zip(
            *(
                augmented(
                    self.pictures[row],
                    self.corpus.keypoints.get(self.corpus.crops[row].file, blank),
                    random,
                    jitter=j,
                    monochrome=m,
                )
                for row, j, m in zip(rows, jitter, monochrome, strict=True)
            ),
            strict=True,
        )
        with torch.autocast(self.device.type, torch.bfloat16):
            seen = model.trunk(as_batch(list(images), self.device))
        terms = self._imitation(model, seen, rows, monochrome) | _structure(seen, self.tensor(np.array(points)))
        if (known := self.models[rows] >= 0).any():
            terms["model"] = 0.7 * losses.label_smoothing(
                model.models(model.heads["model"](seen["pooled"]))[known], self.tensor(self.models[rows][known])
            )
        if paired:
            terms |= _identity(model, seen, self.tensor(self.vehicles[paired]), self.tensor(jitter[: len(paired)]))
        return terms

    def _imitation(
        self, model: SmallNetwork, seen: dict[str, Tensor], rows: np.ndarray, monochrome: np.ndarray
    ) -> dict[str, Tensor]:
        terms = {}
        for name in TAUGHT:
            guess = model.heads[f"like {name}"](seen["pooled"])
            wanted = self.tensor(
                unit(self.teacher[name][rows]) * ~(monochrome[:, None] & (name in ("identity", "text")))
            )
            counted = wanted.any(1)
            terms[f"like {name}"] = (
                3 * ((1 - functional.cosine_similarity(guess, wanted)) * counted).sum() / counted.sum().clamp(min=1)
            )
        for name, part in GROUPS.items():
            allowed, believed = self.allowed[rows, part], self.teacher["classes"][rows, part]
            # A label says which classes are possible, and the teacher shares the belief out among them.
            wanted_odds = np.where(allowed.any(axis=1, keepdims=True), allowed * (believed + 0.02), believed)
            wanted_odds[monochrome & (name == "colour")] = 0
            wanted = self.tensor((wanted_odds / wanted_odds.sum(axis=1, keepdims=True).clip(1e-6)).astype(np.float32))
            weight = self.tensor(np.where(allowed.any(axis=1), 1, 0.3 if name == "view" else 0.7).astype(np.float32))
            terms[name] = (functional.cross_entropy(seen["classes"][:, part], wanted, reduction="none") * weight).mean()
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
