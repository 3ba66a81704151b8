"""Reads a video's packets without decoding them, to give each its true time and cut the video into stretches."""

import zlib
from array import array
from itertools import pairwise
from pathlib import Path

import numpy as np

from roadsight.errors import UnreadableError
from roadsight.footage.containers import open_container
from roadsight.footage.names import rate_of
from roadsight.hashing import file_hash
from roadsight.records import Keyframe, Stretch, Survey, Times

ASSUMED_RATE = 25.0
FIRST_STRETCH, STRETCH = 5, 60  # seconds of frames; the first is short so that best shots show soon
REORDER = 16  # the most packets by which H.264 and HEVC can delay a frame


def _usual_step(steps: Times) -> float:
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 1 / ASSUMED_RATE


def frame_interval(times: Times) -> float:
    return _usual_step(np.diff(np.sort(times[~np.isnan(times)])))


def _filled(times: Times) -> Times:
    """Interpolate missing times, and carry on at the same pace past the last known one."""
    numbers, known = np.arange(len(times)), np.flatnonzero(~np.isnan(times))
    pace = np.median(np.diff(times[known]) / np.diff(known)) if len(known) > 1 else 1 / ASSUMED_RATE
    return np.asarray(np.interp(numbers, known, times[known]) + (numbers - numbers.clip(known[0], known[-1])) * pace)


def unwound(shown: Times, clock: Times) -> Times:
    """Times that never go back, from display times and a `clock` that should rise with each packet.

    After a jump back the video carries on one frame later. A jump forward is a real gap, unless the
    next packet takes it back.
    """
    shown, clock, step = shown.copy(), clock.copy(), _usual_step(np.diff(clock))
    before, here, after = clock[:-2], clock[1:-1], clock[2:]
    for stray in np.flatnonzero((after >= before) & ((here > after + 1) | (here < before - 1))) + 1:
        shown[stray] = clock[stray] = clock[stray - 1] + min(step, (clock[stray + 1] - clock[stray - 1]) / 2)
    end = 0.0
    for run in np.split(shown, np.flatnonzero(np.diff(clock) < 0) + 1):
        run += end - run.min()
        end = run.max() + step
    return shown


def survey(path: Path, rate: float | None = None) -> Survey:
    """`rate` is the user's frame rate for a raw stream; a video with timestamps ignores it."""
    shown, decoded, hidden, keyframes, position = array("d"), array("d"), [], list[Keyframe](), 0
    with open_container(path) as container:
        for number, (packet, place) in enumerate(container.packets()):
            position = place if place is not None else position
            shown.append(np.nan if packet.pts is None else packet.pts * container.tick)
            decoded.append(np.nan if packet.dts is None else packet.dts * container.tick)
            if packet.is_discard:
                hidden.append(number)
            # One a second is enough to cut at, and Motion JPEG has nothing but keyframes.
            if not number or (packet.is_keyframe and number - keyframes[-1].number >= 5):
                keyframes.append(Keyframe(number, position, packet.pts or packet.dts or 0, zlib.crc32(packet)))
    if len(shown) <= len(hidden):
        raise UnreadableError("it holds no frames. Export it again from the recorder.")
    times, clock, origin = np.array(shown), np.array(decoded), ""
    counted = container.reorders_blindly or bool(np.isnan(times).any())
    clock = times if np.isnan(clock).all() else clock
    if not container.timed or np.isnan(clock).all() or (len(clock) > 1 and np.nanmax(clock) == np.nanmin(clock)):
        rates = {"user": rate, "name": rate_of(path), "stream": container.rate, "assumed": ASSUMED_RATE}
        origin, rate = next((origin, rate) for origin, rate in rates.items() if rate)
        times, counted = np.arange(len(times)) / rate, True
    else:
        clock = _filled(clock)
        times = unwound(clock if counted else times, clock)
    times[hidden] = np.nan
    times -= np.nanmin(times)
    step = frame_interval(times)
    end, lost = float(np.nanmax(times)) + step, max(0, container.promised_packets - len(times)) * step
    problem = f"the file is cut off at {end:.1f} s, and about {lost:.0f} s more were recorded." if lost > 1 else ""
    stretches = _cut(times, keyframes, step, end, counted=counted, lead_in=container.reorders_blindly)
    return Survey(file_hash(path), end + lost * bool(problem), 1 / step, origin, container.created, stretches, problem)


def _cut(
    times: Times, keyframes: list[Keyframe], step: float, end: float, *, counted: bool, lead_in: bool
) -> list[Stretch]:
    # Frames that are only counted are placed right from the second keyframe that the decoder meets, and the
    # frames shown just before that one follow it in the file. So start a keyframe early, and cut a little late.
    delay, cuts = REORDER * lead_in, [(0, keyframes[0])]
    for before, keyframe in pairwise(keyframes):
        number, length = keyframe.number + delay, FIRST_STRETCH if len(cuts) == 1 else STRETCH
        long_enough = (number - cuts[-1][0]) * step >= length and (len(times) - number) * step >= 2 * FIRST_STRETCH
        if long_enough and times[number] > np.nan_to_num(times[cuts[-1][0]]):
            cuts.append((number, before if lead_in else keyframe))
    edges = [(0.0, 0), *((float(times[number]), number) for number, _ in cuts[1:]), (end, len(times))]
    return [
        Stretch(start, stop, entry, times[entry.number : last + REORDER + 1], counted)
        for (_, entry), ((start, _), (stop, last)) in zip(cuts, pairwise(edges), strict=True)
    ]
