"""Turns the trained small network into the one that is shipped: an ensemble of its heads for each template."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from roadsight.networks.encoders import SMALL_SIDE
from roadsight.networks.towers import square
from roadsight.templates import WIDTHS
from roadsight.training.corpus import Corpus
from roadsight.training.loop import as_batch
from roadsight.training.projections import fit_templates
from roadsight.training.small_network import SmallNetwork

# The L2-normalised parts of each template and their weights. A head that is not named here is not shipped.
ENSEMBLES = {
    "identity": {"like identity": 1.0, "hard": 0.5, "jitter": 0.5, "soft": 0.5},
    "grey": {"like grey": 1.0, "hard": 0.4, "jitter": 0.4, "soft": 0.4},
    "shape": {"like shape": 1.0, "model": 0.7},
}
SHRINK = 3.0  # the heads were trained on these labels already, so they are whitened only lightly
MOST_COPIES = 12_000


class Ensemble(nn.Module):
    def __init__(self, network: SmallNetwork, weights: dict[str, float]) -> None:
        super().__init__()
        self.parts, self.weights = nn.ModuleList(network.heads[name] for name in weights), list(weights.values())

    def forward(self, pooled: Tensor) -> Tensor:
        return torch.cat(
            [
                weight * functional.normalize(part(pooled))
                for part, weight in zip(self.parts, self.weights, strict=True)
            ],
            1,
        )


class Shipped(nn.Module):
    """Its outputs are in the order of SMALL_OUTPUTS."""

    def __init__(self, network: SmallNetwork, templates: list[nn.Module]) -> None:
        super().__init__()
        self.trunk, self.templates = network.trunk, nn.ModuleList(templates)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        seen = self.trunk(images)
        return *(template(seen["pooled"]) for template in self.templates), seen["classes"], seen["attention"]


@torch.no_grad()
def ship(network: SmallNetwork, corpus: Corpus, device: torch.device) -> Shipped:
    vehicles, models = corpus.labels("vehicle")[corpus.originals], corpus.labels("model")[corpus.originals]
    used = np.flatnonzero(((vehicles != "") | (models != "")) & ~corpus.held_out[corpus.originals])
    used, network = np.random.default_rng(0).permutation(used)[:MOST_COPIES], network.eval()
    batches = (
        [square(corpus.copies[row].picture(), SMALL_SIDE) for row in part]
        for part in np.array_split(used, len(used) // 32 + 1)
    )
    pooled = torch.cat([network.trunk(as_batch(batch, device))["pooled"] for batch in batches])
    labels = vehicles[used], models[used], corpus.looks()[used] == "grey", corpus.shares[corpus.originals[used]]
    templates: list[nn.Module] = []
    for kind, weights in ENSEMBLES.items():
        ensemble = Ensemble(network, weights)
        head = torch.from_numpy(fit_templates(ensemble(pooled).cpu().numpy(), *labels, WIDTHS["small"], SHRINK)[kind])
        projection = nn.Linear(len(head) - 1, head.shape[1])
        projection.load_state_dict({"weight": head[:-1].T, "bias": head[-1]})
        templates.append(nn.Sequential(ensemble, projection))
    return Shipped(network, templates).eval()
