"""SigLIP 2's two towers as ONNX graphs, built straight from the published weights."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
Weights = Callable[[str], Array]
Ranges = Mapping[str, Array]  # for each dense layer, the largest input seen on each channel
WIDTH, HEADS, LAYERS, PATCH, GRID = 768, 12, 12, 16, 14
TAPS = (4, 6, 8, 9, 10, 12)  # layers whose tokens are averaged into the features
# Seven bits, because AVX2 adds two 8-bit products in 16 bits and would saturate with eight.
LARGEST_WEIGHT = 63
SMOOTHING = 0.5


class _Tower:
    """Writes transformer layers. With `ranges` they are quantised; without, they stay in float."""

    def __init__(self, weights: Weights, prefix: str, ranges: Ranges | None) -> None:
        self.weights, self.prefix, self.ranges = weights, prefix, ranges
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.dense_inputs: dict[str, str] = {}
        self._names = (f"v{number}" for number in count())

    def weight(self, name: str) -> Array:
        return self.weights(f"{self.prefix}.{name}")

    def op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [output := next(self._names)], **attributes))
        return output

    def _constant(self, value: Array) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, order="C"), name := next(self._names)))
        return name

    def norm(self, x: str, name: str) -> str:
        return self.op(
            "LayerNormalization", x, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"), epsilon=1e-6
        )

    def dense(self, x: str, name: str, matrix: Array | None = None, bias: Array | None = None) -> str:
        matrix = (self.weight(f"{name}.weight") if matrix is None else matrix).T
        bias = self.weight(f"{name}.bias") if bias is None else bias
        self.dense_inputs[name] = x
        if self.ranges is None or name not in self.ranges:
            return self.op("Add", self.op("MatMul", x, matrix), bias)
        # SmoothQuant: move the loud channels' range out of the input and into the weights.
        smooth = self.ranges[name].clip(1e-3) ** SMOOTHING / np.abs(matrix).max(axis=1).clip(1e-4) ** (1 - SMOOTHING)
        matrix, x = matrix * smooth[:, None], self.op("Mul", x, 1 / smooth)
        scale = np.abs(matrix).max(axis=0) / LARGEST_WEIGHT
        packed = np.rint(matrix / scale).astype(np.int8), scale, np.zeros(len(scale), np.int8)
        if not name.endswith("fc2"):
            return self.op("DynamicQuantizeMatMul", x, *packed, bias, domain="com.microsoft")
        # A few tokens are hundreds of times louder here, and would flatten the rest on a shared scale.
        loudest = self.op("Max", self.op("ReduceMax", x, np.array([-1])), np.array(1e-2, np.float32))
        product = self.op("DynamicQuantizeMatMul", self.op("Div", x, loudest), *packed, domain="com.microsoft")
        return self.op("Add", self.op("Mul", product, loudest), bias)

    def attend(self, query: str, key: str, value: str) -> str:
        return self.op("MultiHeadAttention", query, key, value, num_heads=HEADS, domain="com.microsoft")

    def feed_forward(self, x: str, norm: str, name: str) -> str:
        hidden = self.op("FastGelu", self.dense(self.norm(x, norm), f"{name}.fc1"), domain="com.microsoft")
        return self.op("Add", x, self.dense(hidden, f"{name}.fc2"))

    def layer(self, x: str, number: int) -> str:
        name = f"encoder.layers.{number}"
        normed = self.norm(x, f"{name}.layer_norm1")
        mixed = self.attend(*(self.dense(normed, f"{name}.self_attn.{part}_proj") for part in "qkv"))
        x = self.op("Add", x, self.dense(mixed, f"{name}.self_attn.out_proj"))
        return self.feed_forward(x, f"{name}.layer_norm2", f"{name}.mlp")

    def model(self, source: str, shape: list[str | int], outputs: Mapping[str, str]) -> bytes:
        self.nodes += [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        inputs = [helper.make_tensor_value_info(source, TensorProto.FLOAT, shape)]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, self.prefix, inputs, results, self.constants)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString())


def vision_graph(weights: Weights, ranges: Ranges | None, *, calibrating: bool = False) -> bytes:
    """`pixels` (b, 3, side, side) from -1 to 1, to `features` (b, 1 + taps, 768).

    The first row is SigLIP's own output. When `calibrating`, the outputs are each dense layer's input.
    """
    tower = _Tower(weights, "vision_model", ranges)
    op, weight = tower.op, tower.weight
    kernel = weight("embeddings.patch_embedding.weight"), weight("embeddings.patch_embedding.bias")
    patches = op("Conv", "pixels", *kernel, strides=[PATCH, PATCH])
    table = weight("embeddings.position_embedding.weight").T.reshape(1, WIDTH, GRID, GRID)
    positions = op("Resize", table, "", "", op("Shape", patches, start=2), axes=[2, 3], mode="linear")
    x = op("Transpose", op("Reshape", op("Add", patches, positions), np.array([0, WIDTH, -1])), perm=[0, 2, 1])
    means = []
    for number in range(LAYERS):
        x = tower.layer(x, number)
        if number + 1 in TAPS:
            even = op("LayerNormalization", x, np.ones(WIDTH, np.float32))
            means.append(op("ReduceMean", even, np.array([1])))
    x = tower.norm(x, "post_layernorm")
    matrices, biases = (np.split(weight(f"head.attention.in_proj_{part}"), 3) for part in ("weight", "bias"))
    batch = op("Concat", op("Shape", x, end=1), np.array([1, 1]), axis=0)
    query = op("Expand", weight("head.probe") @ matrices[0].T + biases[0], batch)
    key, value = (tower.dense(x, f"head.attention.{n}", matrices[n], biases[n]) for n in (1, 2))
    pooled = tower.dense(tower.attend(query, key, value), "head.attention.out_proj")
    features = op("Concat", tower.feed_forward(pooled, "head.layernorm", "head.mlp"), *means, axis=1)
    outputs = tower.dense_inputs if calibrating else {"features": features}
    return tower.model("pixels", ["batch", 3, "side", "side"], outputs)


def text_graph(weights: Weights) -> bytes:
    """`tokens` (b, 64, 768), rows of the vocabulary's table, to `features` (b, 768)."""
    tower = _Tower(weights, "text_model", None)
    x = tower.op("Add", "tokens", tower.weight("embeddings.position_embedding.weight"))
    for number in range(LAYERS):
        x = tower.layer(x, number)
    last = tower.op("Gather", tower.norm(x, "final_layer_norm"), np.array(-1), axis=1)
    return tower.model("tokens", ["batch", 64, WIDTH], {"features": tower.dense(last, "head")})
