"""When each camera has usable footage, so that "not found" is never mistaken for "not there"."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from roadsight.records import Span
from roadsight.store.sightings import Footage
from roadsight.store.sources import Camera, Source

SHORTEST_GAP = 2.0  # seconds; file names give their starts only to the second


@dataclass(frozen=True, slots=True)
class Lane:
    """One camera. Spans are corrected Unix times; a source of unknown start is on no such axis."""

    camera: Camera
    covered: list[Span]
    undated: list[tuple[Source, list[Span]]]  # with spans in the source's own seconds

    @property
    def gaps(self) -> list[Span]:
        return [(before[1], after[0]) for before, after in pairwise(self.covered)]


def merged(spans: list[Span], shortest_gap: float) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1][1] < shortest_gap:
            start, end = joined[-1][0], max(joined.pop()[1], end)
        joined.append((start, end))
    return joined


class FoldedAxis:
    """A time axis on which a long period with no footage from any camera takes little room."""

    def __init__(self, covered: list[Span]) -> None:
        total = max(1, sum(end - start for start, end in merged(covered, 0)))
        runs = merged(covered, max(total, 300)) or [(0, 0)]
        self._instants = np.ravel(runs).astype(float)
        steps = np.diff(self._instants)
        steps[1::2] = max(1, steps[::2].sum()) / 2 / len(runs)
        self._places = np.r_[0, steps.cumsum()]
        self.length, self.starts = float(self._places[-1]), self._places[::2].tolist()

    def place(self, instant: float) -> float:
        return float(np.interp(instant, self._instants, self._places))

    def instant(self, place: float) -> float:
        return float(np.interp(place, self._places, self._instants))


def lanes(footage: Footage, coverage: dict[int, list[Span]]) -> list[Lane]:
    result = {key: Lane(camera, [], []) for key, camera in footage.cameras.items()}
    for source in footage.sources.values():
        if source.replaced:
            continue
        lane, clock = result[source.camera_id], footage.clocks[source.id]
        spans = coverage.get(source.copy_of or source.id, []) if source.kind == "video" else [(0.0, 0.0)]
        if clock.knots:
            lane.covered.extend((clock.instant(start) or 0, clock.instant(end) or 0) for start, end in spans)
        else:
            lane.undated.append((source, spans))
    for lane in result.values():
        lane.covered[:] = merged(lane.covered, SHORTEST_GAP)
    return list(result.values())
