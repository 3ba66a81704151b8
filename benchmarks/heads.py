"""What each of the small encoder's heads is worth, from the checkpoint that `roadsight train` leaves."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from roadsight.evaluation.layouts import read_benchmark
from roadsight.evaluation.measures import summary
from roadsight.evaluation.trial import Trial, Variant
from roadsight.footage.stills import read_picture
from roadsight.networks.encoders import SMALL_SIDE
from roadsight.networks.towers import square
from roadsight.search.request import Methods
from roadsight.templates import VIEW, WIDTHS, Description, ProbeTemplates, probabilities, unit
from roadsight.training import keypoints
from roadsight.training.loop import as_batch
from roadsight.training.small_encoder import TAUGHT
from roadsight.training.small_heads import ENSEMBLE, Ensemble
from roadsight.training.small_network import MEMBERS, POOLED, SmallNetwork
from roadsight.vocabulary import VIEWS

ORIENTATION_WEIGHT = 0.3


def _network(checkpoint: Path) -> SmallNetwork:
    saved = torch.load(checkpoint, map_location="cpu")["average"]
    weights = {name.removeprefix("module."): value for name, value in saved.items() if name.startswith("module.")}
    taught = {kind: WIDTHS["large"][kind] for kind in TAUGHT}
    network = SmallNetwork(len(weights["identities.soft.weight"]), len(weights["models.weight"]), taught)
    network.load_state_dict(weights)
    return network.eval()


@torch.no_grad()
def run(options: Namespace, scratch: Path) -> Iterator[dict[str, object]]:
    network, benchmark = _network(options.checkpoint), read_benchmark(options.identities)
    crops = [square(read_picture(crop.file), SMALL_SIDE) for crop in benchmark.test]
    parts = [network.trunk(as_batch(crops[n : n + 32], torch.device("cpu"))) for n in range(0, len(crops), 32)]
    seen = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    choices = {name: {name: 1.0} for name in (*MEMBERS, "like identity")}
    choices |= {"the three members": dict.fromkeys(MEMBERS, 1.0), "shipped": ENSEMBLE}
    templates = {name: unit(Ensemble(network, own)(seen["pooled"]).numpy()) for name, own in choices.items()}
    orientation = unit(keypoints.orientation(seen["points"], seen["visible"].sigmoid()).numpy())
    templates["shipped, with the orientation"] = unit(np.c_[templates["shipped"], ORIENTATION_WEIGHT * orientation])
    empty, classes = np.zeros(0, np.float32), probabilities(seen["classes"].numpy())
    for name, rows in templates.items():
        # A gallery holds templates of one width, so each is cut to its widest axes.
        narrowed = unit(rows @ np.linalg.svd(rows, full_matrices=False)[2][: WIDTHS["small"]["identity"]].T)
        blank = Description(empty, empty, empty, empty, classes[0])
        described = [ProbeTemplates({"small": replace(blank, identity=row)}, classes[0], False) for row in narrowed]
        figures = summary(Trial(benchmark, described).outcomes(Variant(Methods().plain())))
        yield {"heads": name, "mAP, rank-1": (figures["mAP"], figures["rank1"])}
    from_pooled = seen["pooled"] @ network.trunk.classes.weight[:, :POOLED].T
    structure = seen["classes"] - from_pooled
    for name, logits in (("with", seen["classes"]), ("without", from_pooled + structure.mean(0))):
        right = np.array(VIEWS)[logits[:, VIEW].argmax(1)] == [crop.view for crop in benchmark.test]
        yield {f"% of views right {name} the keypoints": round(100 * float(right.mean()), 1)}
