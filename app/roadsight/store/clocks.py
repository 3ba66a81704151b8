"""Turns an offset into a source into recorded and corrected wall-clock time."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from roadsight.store.database import Database
from roadsight.store.sources import Camera, Source

Anchors = list[tuple[float, float]]  # a position, and the true Unix time there
MOST_DRIFT = 0.005  # seven minutes a day; a clock that moved faster was reset


@dataclass(frozen=True, slots=True)
class Clock:
    """One source's clock. Between knots it is linear, and past them it runs at `pace`."""

    zone: ZoneInfo
    start: datetime | None  # as recorded
    knots: Anchors  # empty when the time is unknown
    pace: float = 1.0
    anchored: bool = False

    def recorded(self, seconds: float) -> datetime | None:
        return self.start and self.start + timedelta(seconds=seconds)

    def instant(self, seconds: float) -> float | None:
        """Corrected Unix time."""
        return _along(self.knots, seconds, self.pace) if self.knots else None

    def corrected(self, seconds: float) -> datetime | None:
        return (
            None if (instant := self.instant(seconds)) is None else datetime.fromtimestamp(round(instant, 3), self.zone)
        )

    def seconds_at(self, instant: float) -> float:
        return _along(sorted((true, seconds) for seconds, true in self.knots), instant, 1 / self.pace)


def _along(knots: Anchors, position: float, pace: float) -> float:
    inside = min(max(position, knots[0][0]), knots[-1][0])
    there = knots[0][1] if len(knots) == 1 else float(np.interp(inside, [k[0] for k in knots], [k[1] for k in knots]))
    return there + (position - inside) * pace


def unix(moment: datetime, zone: ZoneInfo) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


def recorded_starts(sources: list[Source], zone: ZoneInfo) -> dict[int, float]:
    """Unix time of each of one camera's known starts.

    In the hour that daylight saving repeats, the files are taken in the order in which they were
    written, and the second pass begins where the clock goes back.
    """
    starts, latest, second_pass = {}, -np.inf, False
    for source in sorted(sources, key=lambda source: (source.modified, source.path)):
        if source.start:
            early, late = (unix(source.start.replace(fold=fold), zone) for fold in (0, 1))
            repeated = early < late
            second_pass = repeated and (second_pass or early < latest - 2 <= late)
            starts[source.id] = late if second_pass else early
            latest = starts[source.id] + source.duration if repeated else -np.inf
    return starts


def _error_at(errors: Anchors, recorded: float) -> float:
    """The clock's error, drifting between anchors, or from the nearer one if it was reset between them."""
    before = max((anchor for anchor in errors if anchor[0] <= recorded), default=errors[0])
    after = min((anchor for anchor in errors if anchor[0] >= recorded), default=errors[-1])
    if abs(after[1] - before[1]) <= 2 + MOST_DRIFT * (after[0] - before[0]):
        return _along([before, after], recorded, 0)
    return min(before, after, key=lambda anchor: abs(anchor[0] - recorded))[1]


def clocks(database: Database, cameras: dict[int, Camera], sources: dict[int, Source]) -> dict[int, Clock]:
    """A source's own anchors come first, then its camera's anchors, then its camera's correction."""
    by_camera, marked, result = defaultdict(list), defaultdict(list), {}
    for source in sources.values():
        by_camera[source.camera_id].append(source)
    for key, seconds, moment in database.run("SELECT * FROM anchors ORDER BY seconds"):
        marked[key].append((seconds, datetime.fromisoformat(moment)))
    for camera in cameras.values():
        zone, own = ZoneInfo(camera.zone), by_camera[camera.id]
        starts = recorded_starts(own, zone)
        anchors = {
            s.id: [(seconds, unix(moment, zone)) for seconds, moment in marked[s.id]] for s in own if s.id in marked
        }
        errors = sorted(
            (starts[key] + s, true - starts[key] - s) for key in anchors.keys() & starts for s, true in anchors[key]
        )
        for source in own:
            knots, pace = anchors.get(source.id, []), 1.0
            if len(knots) > 1 and source.rate_origin:  # two anchors give a raw stream its true rate
                pace = max(1e-3, (knots[-1][1] - knots[0][1]) / (knots[-1][0] - knots[0][0]))
            if not knots and (start := starts.get(source.id)) is not None:
                ends = (0.0, source.duration) if errors else (0.0,)
                knots = [(s, start + s + (_error_at(errors, start + s) if errors else camera.correction)) for s in ends]
                if abs(knots[-1][1] - knots[0][1] - ends[-1]) > 2 + MOST_DRIFT * source.duration:
                    knots = knots[:1]  # a reset is never spread over a file
            result[source.id] = Clock(zone, source.start, knots, pace, bool(errors) or source.id in anchors)
    return result
