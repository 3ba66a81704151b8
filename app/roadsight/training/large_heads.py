"""Fits the last layer of the frozen large encoder."""

from pathlib import Path

import numpy as np
import torch
from scipy.linalg import block_diag

from roadsight.networks.encoders import ADAPTER_PREFIX, COLOUR_AXES, RANGE_PREFIX
from roadsight.networks.towers import TextTower
from roadsight.records import Floats
from roadsight.templates import COLOUR, TYPE, VIEW, WIDTHS, Mask, probabilities, unit
from roadsight.training.corpus import Corpus
from roadsight.training.projections import fit_templates, principal_axes
from roadsight.vocabulary import COLOURS, VIEWS

# For each row of the features: how many principal axes are kept, and their weight.
TEMPLATE_AXES = ((600, 1), (0, 0), (0, 0), (0, 0), (0, 0), (300, 0.6), (300, 0.5))
CLASS_AXES = ((250, 1), (80, 1), (0, 0), (150, 1), (0, 0), (150, 1))
SHRINK = 0.15
COLOUR_IN_IDENTITY = 0.6
SIGLIP_TEMPERATURE = 112.0
TYPE_WORDS = (
    ("sedan car", "hatchback car", "taxi"),
    ("suv", "jeep"),
    ("van", "minivan"),
    ("pickup truck",),
    ("lorry", "cargo truck"),
    ("bus", "coach bus"),
    ("motorcycle", "motor scooter with a rider"),
)


def _reduction(features: Floats, axes: tuple[tuple[int, float], ...]) -> Floats:
    return np.asarray(
        block_diag(*(principal_axes(features[:, row], count) * weight for row, (count, weight) in enumerate(axes)))
    )


def _after(reduction: Floats, head: Floats) -> Floats:
    return np.vstack([reduction @ head[:-1], head[-1]])


def _prompts(work: Path) -> Floats:
    """(classes, 768): what SigLIP itself takes each class to look like."""
    if not (file := work / "prompts.npy").exists():
        tower = TextTower()
        groups = [[f"{colour} {body}" for body in ("car", "vehicle", "truck", "van")] for colour in COLOURS]
        groups += [list(words) for words in TYPE_WORDS] + [
            [f"car seen from the {view.replace('-', ' and ')}"] for view in VIEWS
        ]
        np.save(
            file,
            unit(np.array([tower([f"a photo of a {words}." for words in group]).mean(axis=0) for group in groups])),
        )
    return np.asarray(np.load(file))


def _logistic(rows: Floats, wanted: Floats, weights: Floats, penalty: float) -> Floats:
    """(d + 1, classes) for soft targets."""
    centre = rows.mean(axis=0)
    inputs, targets, counts = (
        torch.tensor(values, dtype=torch.float32) for values in (rows - centre, wanted, weights / max(weights.sum(), 1))
    )
    head = torch.zeros(rows.shape[1] + 1, wanted.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([head], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        total = torch.nn.functional.cross_entropy(inputs @ head[:-1] + head[-1], targets, reduction="none") @ counts
        (total := total + penalty * head[:-1].square().sum()).backward()  # type: ignore[no-untyped-call]
        return total

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    matrix = head.detach().numpy()
    return np.vstack([matrix[:-1], matrix[-1] - centre @ matrix[:-1]])


def _classes(corpus: Corpus, used: Mask, work: Path) -> Floats:
    """Labels where there are any; elsewhere SigLIP's own reading, which keeps the classes that few labels name."""
    features, originals = corpus.features[used], corpus.originals[used]
    reduction = _reduction(features, CLASS_AXES)
    rows = features[:, : len(CLASS_AXES)].reshape(len(features), -1) @ reduction
    believed, heads = probabilities(SIGLIP_TEMPERATURE * features[:, 0] @ _prompts(work).T), []
    for part, unlabelled in ((COLOUR, 0.4), (TYPE, 1.0), (VIEW, 0.0)):
        allowed = corpus.allowed_classes()[originals, part]
        labelled = np.asarray(allowed.any(axis=1))
        wanted = np.where(labelled[:, None], allowed * (believed[:, part] + 0.01), believed[:, part] ** 2)
        weights = np.where(labelled, corpus.shares[originals] ** 0.5, unlabelled * believed[:, part].max(axis=1))
        weights = weights if weights.any() else believed[:, part].max(axis=1)
        weights *= (corpus.looks()[used] != "grey") | (part != COLOUR)
        heads.append(_logistic(rows, wanted / wanted.sum(axis=1, keepdims=True), weights, 3e-5))
    return _after(reduction, np.hstack(heads))


def colour_axes() -> Floats:
    directions = np.random.default_rng(0).normal(size=(WIDTHS["large"]["identity"], len(COLOURS)))
    return np.asarray(COLOUR_IN_IDENTITY * np.linalg.qr(directions)[0].T, np.float32)


def fit_large_heads(corpus: Corpus, work: Path) -> dict[str, Floats]:
    used = ~corpus.held_out[corpus.originals]
    features, originals = corpus.features[used], corpus.originals[used]
    reduction = _reduction(features, TEMPLATE_AXES)
    rows = features[:, : len(TEMPLATE_AXES)].reshape(len(features), -1) @ reduction
    labels = corpus.labels("vehicle")[originals], corpus.labels("model")[originals]
    templates = fit_templates(
        rows, *labels, corpus.looks()[used] == "grey", corpus.shares[originals], WIDTHS["large"], SHRINK
    )
    heads = {kind: _after(reduction, head) for kind, head in templates.items()}
    # Words are compared in SigLIP's own space, cut down to the axes along which vehicles differ.
    text = unit(principal_axes(features[:, 0], WIDTHS["large"]["text"]).T).T
    text = text @ np.linalg.qr(np.random.default_rng(0).normal(size=(text.shape[1],) * 2))[0].astype(np.float32)
    heads |= {"text": np.vstack([text, -features[:, 0].mean(axis=0) @ text]), "classes": _classes(corpus, used, work)}
    heads[COLOUR_AXES] = colour_axes()
    return heads | {f"{RANGE_PREFIX}{name}": values for name, values in corpus.ranges.items()}


def save_heads(heads: dict[str, Floats], adapters: dict[str, Floats], file: Path) -> None:
    named = heads | {f"{ADAPTER_PREFIX}{name}": values for name, values in adapters.items()}
    stored = {
        name: values if name.startswith(RANGE_PREFIX) else values.astype(np.float16) for name, values in named.items()
    }
    np.savez_compressed(file, allow_pickle=False, **stored)
