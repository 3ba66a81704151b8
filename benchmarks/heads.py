"""What each of the small encoder's heads is worth, read from inside the bundled model. It needs the `train` extra."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from roadsight import Models
from roadsight.evaluation.layouts import read_benchmark
from roadsight.evaluation.measures import summary
from roadsight.evaluation.trial import Trial, Variant
from roadsight.footage.stills import read_picture
from roadsight.networks.models import ENCODER_FILES
from roadsight.networks.runtime import open_session
from roadsight.networks.towers import square
from roadsight.search.request import Methods
from roadsight.templates import VIEW, WIDTHS, Description, ProbeTemplates, probabilities, unit
from roadsight.training.small_heads import ENSEMBLE
from roadsight.training.small_network import MEMBERS
from roadsight.vocabulary import VIEWS

ORIENTATION_WEIGHT = 0.3


def _inner_values(crops: list[np.ndarray]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each weighted head and each input of the classes, and the classes' matrix."""
    model = onnx.load(Models().file(ENCODER_FILES["small"]))
    makers = {name: node for node in model.graph.node for name in node.output}
    inner = dict(zip(ENSEMBLE, makers["/ensemble/Concat_output_0"].input, strict=True))
    inner |= zip(("pooled", "orientation", "visible"), makers[makers["classes"].input[0]].input, strict=True)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner.values())
    session, inner["classes"] = open_session(model.SerializeToString(), threads=0), "classes"
    images = (square(crop, Models().small().side).transpose(2, 0, 1)[None] / np.float32(255) for crop in crops)
    values = zip(*(session.run(list(inner.values()), {"images": image}) for image in images), strict=True)
    (matrix,) = (part for part in model.graph.initializer if part.name == makers["classes"].input[1])
    return dict(zip(inner, map(np.vstack, values), strict=True)), onnx.numpy_helper.to_array(matrix)


def run(options: Namespace, scratch: Path) -> Iterator[dict[str, object]]:
    benchmark = read_benchmark(options.identities)
    seen, matrix = _inner_values([read_picture(crop.file) for crop in benchmark.test])
    choices = {name: [name] for name in (*MEMBERS, "like identity")} | {"the three": MEMBERS, "all": ENSEMBLE}
    choices |= {f"all but {name}": [own for own in ENSEMBLE if own != name] for name in ENSEMBLE}
    templates = {name: unit(np.hstack([seen[own] for own in heads])) for name, heads in choices.items()}
    templates["all, with the orientation"] = np.c_[templates["all"], ORIENTATION_WEIGHT * unit(seen["orientation"])]
    blank = Description(*[np.zeros(0, np.float32)] * 4, probabilities(seen["classes"][0]))
    for name, rows in templates.items():
        # A gallery holds templates of one width, so each is cut to its widest axes.
        narrowed = unit(rows @ np.linalg.svd(rows, full_matrices=False)[2][: WIDTHS["small"]["identity"]].T)
        described = [ProbeTemplates({"small": replace(blank, identity=row)}, blank.classes, False) for row in narrowed]
        figures = summary(Trial(benchmark, described).outcomes(Variant(Methods().plain())))
        yield {"heads": name, "mAP, rank-1": (figures["mAP"], figures["rank1"])}
    structure = np.c_[seen["orientation"], seen["visible"]] @ matrix[:, seen["pooled"].shape[1] :].T
    for name, logits in (("with", seen["classes"]), ("without", seen["classes"] - structure + structure.mean(axis=0))):
        right = np.array(VIEWS)[logits[:, VIEW].argmax(axis=1)] == [crop.view for crop in benchmark.test]
        yield {f"% of views right {name} the keypoints": round(100 * float(right.mean()), 1)}
