"""Decides which tracks are one vehicle: across an occlusion, a cut between stretches, or two files."""

from collections.abc import Sequence

import numpy as np

from roadsight.boxes import iou
from roadsight.records import Track
from roadsight.scan.motion import STILL_SPEED, Array, at_edge, cheapest_pairs, course_of, surprise, unlikeness

LONGEST_MOVING_GAP = 3.0  # seconds
LONGEST_HANDOVER = 0.7
LONGEST_PARKED_GAP = 600.0
MOST_COST = 8.0


def _still(detections: Array) -> bool:
    """Whether the box stood still at the last of these rows."""
    return course_of(detections, window=1.5).speed < STILL_SPEED


def link(earlier: Sequence[Track], later: Sequence[Track], shift: float = 0.0) -> list[tuple[int, int]]:
    """Pairs of an earlier and a later track that are one vehicle. `shift` is added to the later ones' times."""
    if not earlier or not later:
        return []
    heads = [track.detections[:9][::-1, :5] + [shift, 0, 0, 0, 0] for track in later]
    tails = [track.detections[-9:, :5] for track in earlier]
    ends, starts = np.array([rows[-1] for rows in tails]), np.array([rows[-1] for rows in heads])
    gaps, overlap = starts[:, 0] - ends[:, :1], iou(ends[:, 1:], starts[:, 1:])
    unlike = unlikeness(np.array([t.looks[1] for t in earlier]), np.array([t.looks[0] for t in later]))
    forward = surprise([course_of(rows, 1.0) for rows in tails], starts[:, 1:], starts[:, 0])
    backward = surprise([course_of(rows, 1.0) for rows in heads], ends[:, 1:], ends[:, 0]).T
    moving = 0.6 * np.minimum(forward, backward) + 0.4 * np.maximum(forward, backward) + 14 * unlike
    stayed = np.outer([_still(rows) for rows in tails], [_still(rows) for rows in heads])
    # One vehicle leaves by an edge where the next comes in, so no long gap is bridged there.
    longest = np.where(np.outer(at_edge(ends[:, 1:]), at_edge(starts[:, 1:])) & ~stayed, 0.5, LONGEST_MOVING_GAP)
    costs = np.where(gaps <= longest, moving, np.inf)
    parked = stayed & (overlap > 0.45) & (gaps <= LONGEST_PARKED_GAP)
    # The sooner track is cheaper, so that a vehicle hidden many times is chained in order.
    costs = np.where(parked, np.minimum(costs, 4 * (1 - overlap) + 16 * unlike + 0.3 * np.log1p(gaps.clip(0))), costs)
    # A track that starts on another just before that one ends has taken its vehicle over.
    taken_over = (gaps >= -LONGEST_HANDOVER) & (overlap > 0.3) & ~at_edge(starts[:, 1:])
    taken_over &= np.array([track.span[1] for track in later]) + shift > ends[:, :1]
    costs = np.where(gaps > 1e-6, costs, np.where(taken_over, 6 * (1 - overlap) + 14 * unlike, np.inf))
    costs[(np.abs(gaps) <= 1e-6) & (overlap > 0.95)] = 0  # neighbouring stretches share a frame
    costs[np.array([t.span[0] for t in earlier])[:, None] > starts[:, 0] + 1e-6] = np.inf
    return cheapest_pairs(costs, MOST_COST)


def chains(tracks: Sequence[Track]) -> list[list[int]]:
    """The tracks of one stretch, which are in order of their starts, grouped by vehicle."""
    groups = {number: [number] for number in range(len(tracks))}
    for first, second in sorted(link(tracks, tracks), reverse=True):
        if first < second:
            groups[first] += groups.pop(second)
    return list(groups.values())
