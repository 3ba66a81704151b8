"""Which model files are in use, and the loaded networks, one of each for a process."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from roadsight.bundled import MODELS
from roadsight.errors import WrongCallError
from roadsight.networks.download import WEIGHTS
from roadsight.templates import Encoder

if TYPE_CHECKING:
    from roadsight.networks.detector import Detector
    from roadsight.networks.encoders import LargeEncoder, SmallEncoder

DETECTOR, QUANTISED_DETECTOR = "detector.onnx", "detector-int8.onnx"
FUSION = "fusion.json"
ENCODER_FILES: dict[Encoder, str] = {"small": "small-encoder.onnx", "large": "large-heads.npz"}


@cache
def _hash(file: Path, modified: int) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@dataclass(frozen=True, slots=True)
class Models:
    """A choice of models. It is small and picklable, so a job can carry it to another machine."""

    folder: Path | None = None  # from `roadsight train`; a file that it lacks is the bundled one
    detector_file: Path | None = None
    threads: int = 1

    def __post_init__(self) -> None:
        if self.folder and not any((self.folder / name).is_file() for name in (DETECTOR, *ENCODER_FILES.values())):
            raise WrongCallError(f"{self.folder} holds no Roadsight models. `roadsight train` writes such a folder.")
        if self.detector_file and not self.detector_file.is_file():
            raise WrongCallError(f"{self.detector_file} does not exist.")

    def file(self, name: str) -> Path:
        if self.detector_file and name in (DETECTOR, QUANTISED_DETECTOR):
            return self.detector_file
        return self.folder / name if self.folder and (self.folder / name).is_file() else MODELS / name

    def hash(self, name: str) -> str:
        return _hash(file := self.file(name), file.stat().st_mtime_ns)

    def encoder_hashes(self) -> dict[Encoder, str]:
        return {encoder: self.hash(name) for encoder, name in ENCODER_FILES.items()}

    def hashes(self) -> dict[str, str]:
        own = {
            self.file(name).name: self.hash(name) for name in (DETECTOR, QUANTISED_DETECTOR, *ENCODER_FILES.values())
        }
        return own | {"siglip2-base-patch16-224.safetensors": WEIGHTS.sha256}

    def detector(self) -> "Detector":
        return _detector(self)

    def small(self) -> "SmallEncoder":
        return _small(self.file(ENCODER_FILES["small"]))

    def large(self) -> "LargeEncoder":
        return _large(self.file(ENCODER_FILES["large"]), self.threads)


@cache
def _detector(models: Models) -> "Detector":
    from roadsight.networks.detector import Detector
    from roadsight.networks.runtime import device

    return Detector(models.file(DETECTOR if device().gpu else QUANTISED_DETECTOR), models.threads)


@cache
def _small(file: Path) -> "SmallEncoder":
    from roadsight.networks.encoders import SmallEncoder

    return SmallEncoder(file)


@cache
def _large(file: Path, threads: int) -> "LargeEncoder":
    from roadsight.networks.encoders import LargeEncoder

    return LargeEncoder(file, threads)
