"""What passes from one stage of indexing to the next."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]  # x, y, w, h in pixels of the upright frame
Span = tuple[float, float]  # seconds from the source's first frame
Floats = NDArray[np.floating[Any]]  # as a rule float32
Times = NDArray[np.float64]
Picture = NDArray[Any]  # (h, w, 3) RGB bytes; OpenCV's annotations do not keep the type
SHOTS_A_SIGHTING = 3


@dataclass(frozen=True, slots=True)
class Keyframe:
    """Enough to find a packet again after an inexact seek."""

    number: int
    position: int
    timestamp: int
    checksum: int


@dataclass(frozen=True, slots=True)
class Stretch:
    """A part of a video that decodes on its own. Times count from the video's first frame."""

    start: float
    end: float
    entry: Keyframe
    times: Times  # of the packets from `entry` on, in the file's order; NaN for one that is not to be shown
    counted: bool  # the times are in order of display, and do not belong to particular packets


@dataclass(frozen=True, slots=True)
class Survey:
    sha256: str
    duration: float
    rate: float
    rate_origin: str  # for a raw stream: user, name, stream or assumed; otherwise empty
    created: datetime | None
    stretches: list[Stretch]
    problem: str


@dataclass(frozen=True, slots=True)
class Shot:
    seconds: float
    box: Box
    merit: float
    monochrome: bool
    jpeg: bytes


@dataclass(frozen=True, slots=True)
class Track:
    """One vehicle followed through one stretch. A sighting is a chain of these."""

    # (n, 8): seconds; x, y, w, h as shares of the frame; the detector's score; the frame's width and height
    detections: NDArray[np.float64]
    looks: Floats  # (2, d) a coarse picture of it at each end
    convincing: bool  # enough evidence of a vehicle, whatever it is joined to
    shots: list[Shot]  # best first

    @property
    def span(self) -> Span:
        return float(self.detections[0, 0]), float(self.detections[-1, 0])


@dataclass(frozen=True, slots=True)
class Scanned:
    tracks: list[Track]
    covered: list[Span]  # the time for which frames were seen
    lost_seconds: float = 0.0  # the time for which the file has frames that could not be decoded
