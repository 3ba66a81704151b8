"""Trains the large encoder's adapters through its fitted heads, which stay as they are.

A poor crop learns to give what the frozen encoder gives for the clean one, which also keeps it comparable with words.
"""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from roadsight.networks.encoders import LARGE_OUTPUTS
from roadsight.networks.towers import square
from roadsight.records import Floats, Picture
from roadsight.templates import Indices, unit
from roadsight.training import losses
from roadsight.training.augment import augmented
from roadsight.training.corpus import Corpus
from roadsight.training.degrade import grey
from roadsight.training.features import load, poor
from roadsight.training.large_network import AdaptedTower
from roadsight.training.loop import as_batch, optimise
from roadsight.training.syllabus import Syllabus, opinions

KEPT = 0.6  # of the trained change; part way back to the frozen weights does better on new vehicles
VEHICLES, MAKES, OTHERS = 7, 6, 3  # crops in a batch
# For each side that the tower is run at: its share of the batches, and the share of poor copies among their crops.
SIDES = {128: (0.12, 1.0), 160: (0.58, 0.8), 224: (0.3, 0.0)}


def _frozen_opinions(corpus: Corpus, heads: dict[str, Floats]) -> dict[str, Floats]:
    """Of each crop's clean copy or, failing that, its poor one."""
    weights, teacher = (corpus.looks() == "clean") + 0.01 * (corpus.looks() == "poor"), {}
    for name, values in opinions(corpus.features, heads).items():
        teacher[name] = np.zeros((len(corpus.crops), values.shape[1]), np.float32)
        np.add.at(teacher[name], corpus.originals, weights[:, None] * values)
    return teacher


def _proxies(templates: Floats, labels: Indices) -> nn.Parameter:
    sums = np.zeros((labels.max() + 2, templates.shape[1]), np.float32)
    np.add.at(sums, labels, unit(templates))
    return nn.Parameter(torch.from_numpy(unit(sums[:-1])))  # the last is of the unlabelled


class Pupil(nn.Module):
    """The tower and its heads, with a proxy for each vehicle and each model."""

    def __init__(self, syllabus: Syllabus, heads: dict[str, Floats]) -> None:
        super().__init__()
        self.tower, self.heads = AdaptedTower(), {name: syllabus.tensor(heads[name]) for name in LARGE_OUTPUTS}
        models = np.where(syllabus.corpus.held_out, -1, syllabus.models)
        vehicles = np.where(syllabus.corpus.held_out, -1, syllabus.vehicles)
        self.labels = {"identity": vehicles, "grey": vehicles, "shape": models}
        self.proxies = nn.ParameterDict({k: _proxies(syllabus.teacher[k], own) for k, own in self.labels.items()})

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        features = self.tower(images).flatten(1)
        return {name: features[:, : len(head) - 1] @ head[:-1] + head[-1] for name, head in self.heads.items()}


def _picture(file: Path, side: int, random: Generator, *, poor_share: float, monochrome: bool) -> Picture:
    if random.random() < poor_share:
        picture = square(poor(load(file), random), side)
        return grey(picture) if monochrome else picture
    return augmented(
        load(file), side, None, random, jitter=random.random() < 0.3, monochrome=monochrome, harshness=0.6
    )[0]


def _losses(pupil: Pupil, syllabus: Syllabus, random: Generator) -> dict[str, Tensor]:
    side = int(random.choice(list(SIDES), p=[share for share, _ in SIDES.values()]))
    odds = syllabus.odds * [syllabus.corpus.shares[rows[0]] ** 0.5 for rows in syllabus.members]
    paired = losses.balanced_batch(syllabus.members, odds, VEHICLES, 1, random) if syllabus.members else []
    rows = np.array([*paired, *random.choice(syllabus.makes, MAKES), *random.choice(syllabus.others, OTHERS)])
    monochrome, known = random.random(len(rows)) < 0.13, syllabus.vehicles[rows] >= 0
    # Most crops of known vehicles are from CCTV already.
    poor_shares = SIDES[side][1] * np.where(known & (side > min(SIDES)), 0.1, 1)
    pictures = [
        _picture(syllabus.corpus.crops[row].file, side, random, poor_share=share, monochrome=own)
        for row, share, own in zip(rows, poor_shares, monochrome, strict=True)
    ]
    said, every = pupil(as_batch(pictures, syllabus.device)), np.ones(len(rows), bool)
    terms = {name: 1.3 * term for name, term in syllabus.class_losses(said["classes"], rows, monochrome).items()}
    for kind, weight, wanted in (("identity", 1, ~monochrome), ("grey", 0.5, every), ("shape", 1, every)):
        own = wanted & (pupil.labels[kind][rows] >= 0)
        labels = syllabus.tensor(pupil.labels[kind][rows[own]])
        terms[kind] = weight * losses.additive_margin(said[kind][own], pupil.proxies[kind], labels) / len(rows)
    for kind, weight, wanted in (
        ("identity", 0.3, ~monochrome & ~known),
        ("shape", 1.2, ~known),
        ("text", 2, ~monochrome),
    ):
        terms[f"like {kind}"] = weight * syllabus.imitation(kind, said[kind], rows, wanted)
    return terms


def train_adapters(
    corpus: Corpus, heads: dict[str, Floats], work: Path, device: torch.device, *, steps: int, seed: int
) -> dict[str, Floats]:
    torch.manual_seed(seed)
    syllabus = Syllabus(corpus, _frozen_opinions(corpus, heads), device)
    pupil = Pupil(syllabus, heads).to(device)
    optimise(
        pupil,
        lambda random, _: _losses(pupil, syllabus, random),
        work / "adapters.pt",
        steps=steps,
        rate=8e-4,
        seed=seed,
    )
    return {name: KEPT**0.5 * values for name, values in pupil.tower.adapters().items()}
