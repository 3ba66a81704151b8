"""ONNX Runtime sessions, and which device they really run on."""

import os
import shutil
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from io import StringIO
from pathlib import Path
from typing import TypeAlias

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import; without it the library uploads usage events

import numpy as np
import onnxruntime

onnxruntime.disable_telemetry_events()
Session: TypeAlias = onnxruntime.InferenceSession
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


@dataclass(frozen=True, slots=True)
class Device:
    gpu: bool
    problem: str = ""  # why a GPU that is present is not in use

    def __str__(self) -> str:
        return "GPU (CUDA)" if self.gpu else f"CPU (the GPU cannot be used: {self.problem})" if self.problem else "CPU"


@cache
def device() -> Device:
    """Try a real convolution, because ONNX Runtime falls back to the CPU without an error."""
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return Device(gpu=False)
    from onnx.parser import parse_model

    trial = '<ir_version: 9, opset_import: ["": 18]> g (float[1,1,1,1] x) => (float[1,1,1,1] y) {y = Conv(x, x)}'
    remedy = "Update the NVIDIA driver, and install Roadsight's `cuda` extra"
    complaints = StringIO()
    try:
        with redirect_stdout(complaints):  # it prints them, and stdout may be carrying JSON
            onnxruntime.preload_dlls()
        session = Session(parse_model(trial).SerializeToString(), providers=[CUDA], enable_fallback=0)
        session.run(None, {"x": np.ones((1, 1, 1, 1), np.float32)})
    except Exception as error:  # the library's errors share no narrower base class
        return Device(gpu=False, problem=f"{str(error).strip().splitlines()[0]}. {remedy}")
    if CUDA not in session.get_providers():
        cause = complaints.getvalue().partition("\n")[0] or "the CUDA or cuDNN libraries did not load"
        return Device(gpu=False, problem=f"{cause}. {remedy}")
    return Device(gpu=True)


def open_session(model: Path | bytes, threads: int = 1) -> Session:
    """One thread suits a pool with a worker a core; 0 uses every core, for a user who is waiting."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    cuda = (CUDA, {"cudnn_conv_algo_search": "HEURISTIC"})
    return Session(model, options, providers=[cuda, CPU] if device().gpu else [CPU])
