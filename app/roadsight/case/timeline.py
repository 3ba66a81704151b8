"""When each camera has usable footage, so that "not found" is never mistaken for "not there"."""

from dataclasses import dataclass
from itertools import pairwise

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
        merged: list[Span] = []
        for start, end in sorted(lane.covered):
            if merged and start - merged[-1][1] < SHORTEST_GAP:
                start, end = merged[-1][0], max(merged.pop()[1], end)
            merged.append((start, end))
        lane.covered[:] = merged
    return list(result.values())
