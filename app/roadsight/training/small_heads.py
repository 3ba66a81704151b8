"""Turns the trained small network into the shipped one: an ensemble of its heads, projected to each template."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from roadsight.networks.towers import square
from roadsight.records import Floats
from roadsight.templates import WIDTHS
from roadsight.training.corpus import Corpus
from roadsight.training.loop import as_batch
from roadsight.training.projections import fit_templates
from roadsight.training.small_network import SMALL_SIDE, SmallNetwork

# The L2-normalised parts and their weights. The head that imitates words is not shipped.
ENSEMBLE = {
    "like identity": 0.7,
    "like grey": 0.5,
    "like shape": 0.6,
    "model": 0.5,
    "soft": 1.0,
    "hard": 0.6,
    "jitter": 0.6,
}
SHRINK = 2.0  # far, since the network knows these crops and they vary less than new ones will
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

    def __init__(self, network: SmallNetwork, ensemble: Ensemble, heads: list[Floats]) -> None:
        super().__init__()
        self.trunk, self.ensemble, self.heads = network.trunk, ensemble, nn.ParameterList(map(torch.from_numpy, heads))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        seen = self.trunk(images)
        parts = self.ensemble(seen["pooled"])
        return *(parts @ head[:-1] + head[-1] for head in self.heads), seen["classes"], seen["attention"]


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
    ensemble = Ensemble(network, ENSEMBLE)
    heads = fit_templates(ensemble(pooled).cpu().numpy(), *labels, WIDTHS["small"], SHRINK)
    return Shipped(network, ensemble, list(heads.values())).eval()
