"""Writes trained networks as ONNX."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from onnxruntime.quantization.shape_inference import quant_pre_process

FLOAT_LAYERS = 3  # quantising these costs four points of F1 and saves no time


def export(model: torch.nn.Module, file: Path, side: int, outputs: list[str], free_axes: dict[int, str]) -> None:
    example = torch.zeros(1, 3, side, side)
    torch.onnx.export(
        model.cpu().eval(),
        (example,),
        file,
        input_names=["images"],
        output_names=outputs,
        dynamic_axes={"images": free_axes},
        opset_version=17,
        dynamo=False,  # the newer exporter writes the source's paths into the file
    )


class _Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, images: Iterable[np.ndarray]) -> None:
        self._images = iter(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        image = next(self._images, None)
        return None if image is None else {"images": image.transpose(2, 0, 1)[None] / np.float32(255)}


def quantise_convolutions(source: Path, target: Path, images: Iterable[np.ndarray]) -> None:
    """Make the layers between the first few and the last 8-bit, with 7-bit weights so that AVX2 cannot saturate."""
    with TemporaryDirectory() as scratch:
        quant_pre_process(source, prepared := Path(scratch) / "prepared.onnx", skip_symbolic_shape=True)
        nodes = list(onnx.load(prepared).graph.node)
        convolutions = [number for number, node in enumerate(nodes) if node.op_type == "Conv"]
        quantization.quantize_static(
            prepared,
            target,
            _Examples(images),
            nodes_to_quantize=[node.name for node in nodes[convolutions[FLOAT_LAYERS] : convolutions[-1]]],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
            extra_options={"CalibMovingAverage": True},
        )
