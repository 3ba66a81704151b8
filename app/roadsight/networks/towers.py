"""Runs SigLIP 2: pictures and words to raw features."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock

from roadsight.networks.download import TOKENIZER, WEIGHTS, cache_folder
from roadsight.networks.runtime import device, open_session
from roadsight.records import Floats, Picture
from roadsight.templates import unit

GRAPH_VERSION = 1  # raise it when siglip.py changes, so that cached graphs are rebuilt
TEXT_LENGTH = 64


def square(crop: Picture, side: int) -> Picture:
    smoothing = cv2.INTER_AREA if min(crop.shape[:2]) > side else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(crop, (side, side), interpolation=smoothing))


def side_for(crop: Picture) -> int:
    """A small crop has no detail for more tokens to find, and time grows with their number."""
    size = (crop.shape[0] * crop.shape[1]) ** 0.5
    return 128 if size < 44 else 160 if size < 100 else 224


def as_pixels(crops: Sequence[Picture], side: int) -> Floats:
    stacked = np.stack([square(crop, side) for crop in crops]).transpose(0, 3, 1, 2)
    return np.asarray(stacked / np.float32(127.5) - 1)


def published_weights() -> Callable[[str], Floats]:
    from safetensors import safe_open

    return safe_open(cache_folder() / WEIGHTS.name, "np").get_tensor  # type: ignore[no-any-return]


def adapted_weights(adapters: dict[str, Floats]) -> Callable[[str], Floats]:
    """With each adapter added to its layer's matrix, so that it costs no time."""
    published = published_weights()

    def weights(name: str) -> Floats:
        layer = name.removeprefix("vision_model.").removesuffix(".weight")
        if f"{layer}.up" not in adapters:
            return published(name)
        return published(name) + adapters[f"{layer}.up"] @ adapters[f"{layer}.down"]

    return weights


def _built_once(name: str, build: Callable[[], bytes]) -> Path:
    file = cache_folder() / f"{name}-{GRAPH_VERSION}.onnx"
    if not file.exists():
        with FileLock(cache_folder() / "build.lock"):
            if not file.exists():
                (partial := file.with_suffix(".partial")).write_bytes(build())
                partial.replace(file)
    return file


class VisionTower:
    """Quantised with `ranges` on a CPU; in float on a GPU, or when there are none."""

    def __init__(self, ranges: dict[str, Floats] | None, adapters: dict[str, Floats], threads: int = 1) -> None:
        ranges = None if device().gpu else ranges

        def build() -> bytes:
            from roadsight.networks.siglip import vision_graph

            return vision_graph(adapted_weights(adapters), ranges)

        tag = hashlib.sha256(b"".join(map(bytes, [*(ranges or {}).values(), *adapters.values()]))).hexdigest()[:12]
        self._session = open_session(_built_once(f"vision-{tag}", build), threads)

    def __call__(self, crops: Sequence[Picture]) -> Floats:
        """(n, rows, 768), each row of unit length. Row 0 shares its space with the text tower."""
        # Quantised inputs share one scale a batch, so on a CPU each crop goes alone and depends on no other.
        batch, sides = 32 if device().gpu else 1, np.array([side_for(crop) for crop in crops])
        rows: dict[int, Floats] = {}
        for side in np.unique(sides):
            same = np.flatnonzero(sides == side)
            for start in range(0, len(same), batch):
                part = same[start : start + batch]
                pixels = as_pixels([crops[n] for n in part], side)
                rows |= dict(zip(part, self._session.run(None, {"pixels": pixels})[0], strict=True))
        return unit(np.array([rows[n] for n in range(len(crops))]))


class TextTower:
    def __init__(self) -> None:
        from safetensors import safe_open
        from tokenizers import Tokenizer

        def build() -> bytes:
            from roadsight.networks.siglip import text_graph

            return text_graph(published_weights())

        self._session = open_session(_built_once("text", build), threads=0)
        self._tokenizer = Tokenizer.from_file(str(cache_folder() / TOKENIZER.name))
        self._tokenizer.enable_padding(length=TEXT_LENGTH)
        self._tokenizer.enable_truncation(TEXT_LENGTH)
        self._file = safe_open(cache_folder() / WEIGHTS.name, "np")

    def __call__(self, sentences: Sequence[str]) -> Floats:
        # The vocabulary's table is half the download: read only the rows in use.
        table = self._file.get_slice("text_model.embeddings.token_embedding.weight")
        encoded = self._tokenizer.encode_batch([sentence.lower() for sentence in sentences])
        tokens = np.array([[table[n : n + 1][0] for n in sentence.ids] for sentence in encoded])
        return unit(self._session.run(None, {"tokens": tokens})[0])
