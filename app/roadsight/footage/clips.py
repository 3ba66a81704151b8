"""Copies part of a video into a new file, packet for packet."""

from contextlib import ExitStack
from fractions import Fraction
from io import BytesIO
from itertools import islice
from pathlib import Path

import av
import numpy as np

from roadsight.errors import WrongCallError
from roadsight.footage.video import decoded, packets_from
from roadsight.progress import OnProgress, Progress
from roadsight.records import Span, Stretch, Times

TICK = Fraction(1, 90_000)


def _packet_times(path: Path, stretches: list[Stretch]) -> Times:
    """When each packet from the first stretch's entry is shown."""
    first = stretches[0].entry.number
    times = np.empty(stretches[-1].entry.number + len(stretches[-1].times) - first)
    for stretch in stretches:
        times[stretch.entry.number - first :][: len(stretch.times)] = stretch.times
    with packets_from(path, stretches[0].entry) as (container, packets):
        if stretches[0].counted and container.decoder.has_b_frames:  # only the decoder knows the order
            order = [frame.pts for frame in decoded(container, packets, np.ones(len(times), bool))]
            times[order] = times[np.sort(order)]  # type: ignore[arg-type, index]
    return np.asarray(np.nan_to_num(times, nan=-1))


def copy_clip(path: Path, stretches: list[Stretch], span: Span, target: Path, on_progress: OnProgress) -> None:
    """The clip starts at the keyframe before the span, since earlier packets cannot be left out without re-encoding."""
    times, entry = _packet_times(path, stretches), stretches[0].entry
    last = int(np.flatnonzero(times <= span[1])[-1])
    with packets_from(path, entry) as (_, packets):
        first = max(
            (n for n, packet in enumerate(islice(packets, last + 1)) if packet.is_keyframe and times[n] <= span[0]),
            default=0,
        )
    shown = np.rint((times[first : last + 1] - times[first : last + 1].min()) / float(TICK)).astype(int)
    ordered = np.sort(shown) + np.arange(len(shown))  # a muxer wants decoding times that strictly rise
    decoding = ordered - (ordered - shown).max()
    with packets_from(path, entry) as (container, packets), av.open(f"file:{target}", "w") as clip, ExitStack() as held:
        for number, packet in enumerate(islice(packets, first, last + 1)):
            on_progress(Progress("Copying the clip", number, len(shown)))
            if not number:
                template = (
                    container.stream
                    or held.enter_context(av.open(BytesIO(bytes(packet)), "r", container.decoder.name)).streams.video[0]
                )
                try:
                    stream = clip.add_stream_from_template(template, opaque=True)
                except ValueError as error:
                    raise WrongCallError(
                        f"{target.suffix} cannot hold {container.decoder.name} video. Use .mkv."
                    ) from error
            packet.stream, packet.time_base, packet.duration = (
                stream,
                TICK,
                int(np.median(np.diff(ordered))) if not number and last > first else 0,
            )
            packet.pts, packet.dts = int(shown[number]), int(decoding[number])
            clip.mux(packet)
