"""Scans one stretch of video."""

from pathlib import Path

import numpy as np

from roadsight.footage.survey import frame_interval
from roadsight.footage.video import read_frames, shown_times
from roadsight.networks.detector import Detector
from roadsight.records import Scanned, Span, Stretch, Times, Track
from roadsight.scan.appearance import LOOK_SIZE, cut, is_mostly_flat, look_of
from roadsight.scan.linking import chains
from roadsight.scan.motion import at_edge, centres
from roadsight.scan.picker import Candidate, Picker
from roadsight.scan.shots import best_views
from roadsight.scan.tracker import Tracker
from roadsight.scan.watcher import Watcher

SAMPLE_INTERVAL = 0.2  # seconds; half a second in view gives at least two detections
SMALLEST_VEHICLE = 24  # pixels on the longer side; a smaller one cannot be told from any other
SHORTEST_GAP = 1.0  # seconds with no frame that count as a gap in the coverage


def sample_times(times: Times) -> Times:
    """The first frame of each interval, and the last frame, which the next stretch starts on."""
    _, firsts = np.unique(np.floor(times / SAMPLE_INTERVAL + 0.01), return_index=True)
    return np.unique(np.r_[times[firsts], times[-1:]])


def covered_spans(seen: Times, interval: float, end: float) -> list[Span]:
    runs = np.split(seen, np.flatnonzero(np.diff(seen) > max(SHORTEST_GAP, 2.5 * interval)) + 1)
    return [(float(run[0]), min(end, float(run[-1]) + interval)) for run in runs if len(run)]


def scan_stretch(path: Path, stretch: Stretch, detector: Detector) -> Scanned:
    wanted, interval = sample_times(shown_times(stretch)), frame_interval(stretch.times)
    tracker, picker, seen = Tracker(), Picker(), []
    for frame, sight in Watcher(detector).watch(read_frames(path, stretch, wanted), stretch.end):
        seen.append(frame.seconds)
        if sight is None:
            tracker.hold(frame.seconds)
            continue
        found, fresh = sight
        pixels = found.boxes * np.array(frame.size * 2, np.float32)
        looks = np.array([look_of(cut(frame.picture, box)) for box in pixels], np.float32).reshape(-1, LOOK_SIZE)
        owners = tracker.update(frame.seconds, frame.size, found, fresh, looks)
        picker.offer(frame, found, {row: track for row, track in owners.items() if fresh[row] or not track.scores})
    followed, candidates, tracks = tracker.finish(), picker.finish(), []
    pieces = [Track(np.array(track.rows), np.array([track.first_look, track.look]), False, []) for track in followed]
    for chain in chains(pieces):
        rows = np.vstack([pieces[number].detections for number in chain])
        rows = rows[np.unique(rows[:, 0], return_index=True)[1]]  # the pieces may overlap in time
        views = best_views(view for number in chain for view in candidates[followed[number]])
        scores = [score for number in chain for score in followed[number].scores]
        convincing = _is_convincing(rows, scores, views[0], interval)
        if convincing or rows[0, 0] == wanted[0] or rows[-1, 0] == wanted[-1]:
            looks = np.array([pieces[chain[0]].looks[0], pieces[chain[-1]].looks[1]])
            shots = [view.as_shot() for view in views]
            tracks.append(Track(_thinned(rows), looks, convincing, shots))
    lost = (len(wanted) - len(seen)) * max(SAMPLE_INTERVAL, interval)
    return Scanned(tracks, covered_spans(np.array(seen), interval, stretch.end), lost)


def _is_convincing(rows: Times, scores: list[float], view: Candidate, interval: float) -> bool:
    """Signs and shadows stand still, so a box that travels is believed on less evidence."""
    if max(view.box[2:]) < SMALLEST_VEHICLE:
        return False
    travelled = (np.ptp(centres(rows[:, 1:5]), axis=0) / np.median(rows[:, 3:5], axis=0)).max() > 0.7
    best = np.sort(scores)[::-1]
    if len(best) < 2:  # a lone box at the edge is as a rule the first or last glimpse of a vehicle that has a track
        return bool(
            best.sum() >= 0.4 if interval > 2 * SAMPLE_INTERVAL else best.sum() >= 0.6 and not at_edge(rows[0, 1:5])
        )
    needed = 0.33 if travelled else 0.5 if is_mostly_flat(view.crop) else 0.36
    return bool(best[:3].mean() >= needed + 0.1 * (len(best) == 2))


def _thinned(rows: Times) -> Times:
    """Drop detections while the box stands still, keeping one every two seconds."""
    kept = [0]
    for number in range(1, len(rows)):
        last, following = rows[kept[-1]], rows[min(number + 1, len(rows) - 1)]
        moved = np.abs(following[1:5] - last[1:5]).max() > 0.06 * last[3:5].min()
        if moved or following[0] - last[0] > 2 or number == len(rows) - 1:
            kept.append(number)
    return rows[kept]
