"""The download, the large encoder, and a user's own detector."""

import hashlib
import os
import socket
import subprocess
import sys
from functools import partial

import numpy as np
import onnx
import pytest
import scipy.linalg
from onnx import numpy_helper
from onnx.parser import parse_model

from drawing import TRAFFIC, portrait, scene
from roadsight import CancelledError, Query, RoadsightError
from roadsight.boxes import iou
from roadsight.bundled import MODELS
from roadsight.networks import download, runtime
from roadsight.networks.detector import Detector
from roadsight.networks.encoders import ADAPTER_PREFIX, COLOUR_AXES
from roadsight.networks.models import Models
from roadsight.networks.towers import VisionTower
from roadsight.templates import Description, unit
from roadsight.vocabulary import COLOURS


def test_a_corrupt_or_interrupted_download_is_never_kept(tmp_path):
    def cancel(done, total):
        raise CancelledError

    files, target = (download.Published("weights", 4, hashlib.sha256(b"good").hexdigest()),), tmp_path / "cache"
    fetch = partial(download.fetch, target, origin=tmp_path.as_uri(), files=files)
    for data, report, error in ((b"evil", print, "altered"), (b"go", print, "cut off"), (b"good", cancel, None)):
        (tmp_path / "weights").write_bytes(data)
        with pytest.raises(RoadsightError, match=error):
            fetch(report)
        assert list(target.glob("weights*")) == []
    fetch(print)
    assert (target / "weights").read_bytes() == b"good"


def test_with_no_network_the_bundled_models_do_the_job(empty_case, street, red_car, tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            download, "fetch", partial(download.fetch, origin=f"http://127.0.0.1:{closed.getsockname()[1]}")
        )
        monkeypatch.setenv("ROADSIGHT_CACHE", str(tmp_path / "cache"))
        report = empty_case.index([street])
    assert report.failures == [] and "allows search by words" in report.notices[0]
    assert empty_case.search(Query([empty_case.probe(red_car)]))[0].sighting.colour == "red"


def test_a_later_index_completes_a_fast_case_and_words_then_work(case, red_car, large_model):
    assert case.search(Query()).half_described == 4
    case.index()
    assert case.search(Query()).half_described == 0
    assert [case.search(Query(text=f"{colour} car"))[0].sighting.colour for colour in ("blue", "white")] == [
        "blue",
        "white",
    ]
    assert case.search(Query([case.probe(red_car)], "shape", text="blue car", cameras=["gate"]))[0].score < 1


def test_colour_is_added_to_the_large_encoders_identity():
    encoder, blank = Models().large(), np.zeros(0, np.float32)
    red, blue = np.eye(24, dtype=np.float32)[[COLOURS.index("red"), COLOURS.index("blue")]]
    identities = unit(scipy.linalg.null_space(encoder._heads[COLOUR_AXES]).T[:2])
    first, same, other = (
        encoder._with_colour(Description(identities[row], blank, blank, blank, classes)).identity
        for row, classes in ((0, red), (1, red), (1, blue))
    )
    assert [first @ same, first @ other] == pytest.approx([0.6**2 / (1 + 0.6**2), 0], abs=1e-3)


def test_quantisation_keeps_the_large_encoders_features(large_model):
    crops, encoder = [portrait("red"), portrait("white")[::2, ::2], scene(TRAFFIC, 2.6)], Models().large()
    in_float = VisionTower(None, encoder._named(ADAPTER_PREFIX))
    assert (encoder._vision(crops) * in_float(crops)).sum(axis=2).min() > 0.97


def test_quantisation_keeps_the_detectors_boxes():
    exact, quantised = (
        Detector(MODELS / name).in_still(scene(TRAFFIC, 2.6)) for name in ("detector.onnx", "detector-int8.onnx")
    )
    assert len(exact) == len(quantised) == 2 and iou(exact.boxes, quantised.boxes).max(axis=1).min() > 0.9


@pytest.mark.parametrize("layout", ["v8", "v5", "decoded"])
def test_a_users_detector_in_a_yolo_layout(tmp_path, layout):
    """Each says that there is a car at the middle of a 320-pixel input's top half, and a person beside it."""
    table = np.zeros((400, 85), np.float32)
    table[0, [0, 1, 2, 3, 4, 7]], table[1, [0, 1, 2, 3, 4, 5]] = (160, 80, 100, 40, 1, 0.9), (40, 80, 20, 60, 1, 0.9)
    decoded = np.float32([[110, 60, 210, 100, 0.9, 2], [30, 50, 50, 110, 0.9, 0], *[[0] * 6] * 298])
    output = {"v8": np.delete(table, 4, axis=1).T, "v5": table, "decoded": decoded}[layout]
    model = parse_model(
        '<ir_version: 9, opset_import: ["": 18]> g (float[1,3,320,320] images) => (float[1,a,b] out) {out = '
        "Identity(table)}"
    )
    model.graph.initializer.append(numpy_helper.from_array(output[None].copy(), "table"))
    onnx.save(model, tmp_path / "mine.onnx")
    found = Models(detector_file=tmp_path / "mine.onnx").detector().in_still(np.zeros((360, 640, 3), np.uint8))
    assert found.boxes.round().tolist() == [[220, 120, 200, 80]]


def test_a_file_that_is_no_detector_is_refused():
    with pytest.raises(RoadsightError, match="not an ONNX detector"):
        Detector(MODELS / "fusion.json")


@pytest.mark.skipif(runtime.device().gpu, reason="this machine's GPU works")
def test_a_gpu_that_cannot_be_used_is_reported_with_the_cause(street, tmp_path):
    (tmp_path / "nvidia-smi").touch(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "-m", "roadsight", "index", tmp_path / "case", street, "--fast"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "") and "CPU (the GPU cannot be used: " in done.stderr
