"""`roadsight train`: each stage in order, each carrying on from what it left in the work folder."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import torch

from roadsight.errors import WrongCallError
from roadsight.evaluation.trial import Variant
from roadsight.networks import download
from roadsight.networks.detector import Detector
from roadsight.networks.encoders import SMALL_OUTPUTS
from roadsight.networks.models import DETECTOR, ENCODER_FILES, FUSION, QUANTISED_DETECTOR, Models
from roadsight.search.request import Methods
from roadsight.training import checks
from roadsight.training.cards import write_card
from roadsight.training.colour_filter import kept_and_pure, lowest_pure_level, set_aside_colours
from roadsight.training.corpus import Corpus, build_corpus
from roadsight.training.detector import train_detector, training_crop
from roadsight.training.features import Copy, large_features
from roadsight.training.frames import labelled_frames
from roadsight.training.large_adapters import train_adapters
from roadsight.training.large_heads import fit_large_heads, save_heads
from roadsight.training.loop import pick_device
from roadsight.training.onnx_files import export, quantise_convolutions
from roadsight.training.recipe import DataSet
from roadsight.training.small_encoder import train_small
from roadsight.training.small_heads import ship
from roadsight.training.small_network import SMALL_SIDE
from roadsight.training.syllabus import opinions
from roadsight.training.teacher import teach

log = logging.getLogger(__name__)
CALIBRATION_CROPS = 8  # of each set


def train_models(
    sets: list[DataSet], out: Path, *, detector_steps: int, encoder_steps: int, adapter_steps: int, seed: int
) -> None:
    """A model that the data cannot teach, or that is given no steps, stays the bundled one."""
    (work := out / "work").mkdir(parents=True, exist_ok=True)
    plan, record = repr((sets, seed)), work / "plan.txt"
    if record.exists() and record.read_text(encoding="utf-8") != plan:
        raise WrongCallError(f"{out} holds a run with other data or another seed. Name a new folder.")
    record.write_text(plan, encoding="utf-8")
    device, framed = pick_device(), [data for data in sets if data.kind in ("boxes", "video")]
    log.info("Training on the %s", device)
    if framed and detector_steps:
        teach(framed, work, device)
        write_detector(
            train_detector(framed, work, device, steps=detector_steps, seed=seed), framed, out, detector_steps
        )
    shutil.copyfile(
        Models(out if (out / DETECTOR).exists() else None).file(QUANTISED_DETECTOR), work / QUANTISED_DETECTOR
    )
    if encoder_steps and any(data.kind in ("identity", "makes", "video") for data in sets):
        download.fetch(download.cache_folder(), lambda *done: None)
        corpus = build_corpus(sets, work)
        heads = fit_large_heads(corpus, work)
        adapters = train_adapters(corpus, heads, work, device, steps=adapter_steps, seed=seed) if adapter_steps else {}
        save_heads(heads, adapters, out / ENCODER_FILES["large"])
        clean = [Copy(crop, "clean", seed=0) for crop in corpus.crops]
        teacher = opinions(large_features(clean, work / f"adapted-{adapter_steps}", corpus.ranges, adapters), heads)
        network = train_small(corpus, teacher, work, device, steps=encoder_steps, seed=seed)
        export(ship(network, corpus, device), out / ENCODER_FILES["small"], SMALL_SIDE, SMALL_OUTPUTS, {0: "batch"})
        write_encoder_cards(corpus, sets, out, encoder_steps, adapter_steps)


def write_detector(network: torch.nn.Module, sets: list[DataSet], out: Path, steps: int) -> None:
    work, random = out / "work", np.random.default_rng(0)
    export(network, out / DETECTOR, 256, ["boxes"], {0: "batch", 2: "height", 3: "width"})
    crops = [
        training_crop(frame, data, 416, random)[0]
        for data in sets
        for frame in labelled_frames(data, work)[:CALIBRATION_CROPS]
    ]
    quantise_convolutions(out / DETECTOR, out / QUANTISED_DETECTOR, crops)
    frames = [frame for data in sets for frame in labelled_frames(data, work, held_out=True) if frame.complete]
    figures: dict[str, object] = {"Training steps": steps, "Frames set aside": len(frames)}
    for name in (DETECTOR, QUANTISED_DETECTOR) if frames else ():
        detector = Detector(out / name, threads=0)
        figures[f"F1 of `{name}` at 640 x 352"] = checks.detector_f1(detector, frames, poor=False)
        figures[f"F1 of `{name}` at 352 x 288, heavily compressed"] = checks.detector_f1(detector, frames, poor=True)
    write_card(out, "detector", sets, figures)


def write_encoder_cards(corpus: Corpus, sets: list[DataSet], out: Path, steps: int, adapter_steps: int) -> None:
    makes, vehicles = (checks.held_out_trial(corpus, Models(out, threads=0), label) for label in ("model", "vehicle"))
    weight, precision = checks.fit_colour_weight(makes)
    level, filtered = Methods().plausible_colour, "too few crops were set aside"
    if colours := set_aside_colours(corpus, Models(out, threads=0)):
        level = lowest_pure_level(*colours)
        filtered = "{} / {}".format(*kept_and_pure(*colours, level))
    (out / FUSION).write_text(json.dumps({"colour_weight": weight, "plausible_colour": level}) + "\n")
    extras: dict[str, dict[str, object]] = {
        "small-encoder": {"Training steps": steps},
        "large-heads": {
            "Training steps": adapter_steps,
            "Colour weight": weight,
            "Lookalike mAP of both encoders at that weight": precision,
            "Probability that passes a colour filter": level,
            "Kept / pure with both encoders at that level": filtered,
        },
    }
    for large_weight, (model, extra) in enumerate(extras.items()):
        alone = Methods(large_weight=large_weight)
        figures: dict[str, object] = {
            "Training crops": int((~corpus.held_out).sum()),
            "Shape mAP": checks.mean_precision(makes, Variant(alone, "shape")),
        }
        figures |= {"Identity mAP": checks.mean_precision(vehicles, Variant(alone))} if vehicles else {}
        write_card(out, model, [data for data in sets if data.kind != "boxes" or data.crops], figures | extra)
