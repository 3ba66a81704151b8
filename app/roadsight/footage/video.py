"""Decodes a stretch of video to upright frames in true proportion."""

import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from roadsight.errors import UnreadableError
from roadsight.footage.containers import Container, check_frame_size, open_container
from roadsight.footage.survey import REORDER
from roadsight.records import Keyframe, Picture, Stretch, Times

_MOST_PACKETS_AFTER_A_SEEK = 5000
_PLAIN_LUMA = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "gray")


class Frame:
    """One frame, converted only when and as far as it is needed."""

    def __init__(
        self, raw: av.VideoFrame, seconds: float, pixel_aspect: float, scalers: dict[str, VideoReformatter]
    ) -> None:
        check_frame_size(raw.width, raw.height)
        self.seconds, self.damaged = seconds, raw.is_corrupt
        self._raw, self._scalers, self._turns = raw, scalers, round(raw.rotation / 90) % 4
        self.size = self._turned(round(raw.width * pixel_aspect), raw.height)

    def _turned(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self._turns % 2 else (width, height)

    def _converted(self, use: str, size: tuple[int, int], form: str) -> Picture:
        # One scaler for each use, because setting one up costs more than running it.
        scaler = self._scalers.setdefault(use, VideoReformatter())
        return np.asarray(scaler.reformat(self._raw, *size, form, threads=1).to_ndarray(), np.uint8)

    def _upright(self, image: NDArray[np.generic]) -> Picture:
        return np.ascontiguousarray(np.rot90(image, self._turns), np.uint8)

    @cached_property
    def picture(self) -> Picture:
        size = self._turned(*self.size)
        image = self._converted("whole", size, "rgb24")
        # An interlaced frame is two moments woven together: keep the first field.
        return self._upright(cv2.resize(image[::2], size) if self._raw.interlaced_frame else image)

    def scaled(self, width: int, height: int) -> Picture:
        if self._raw.interlaced_frame or width > self.size[0] / 2:
            return np.asarray(cv2.resize(self.picture, (width, height)))
        return self._upright(self._converted("scaled", self._turned(width, height), "rgb24"))

    def brightness(self, width: int, height: int) -> NDArray[np.uint8]:
        """A small grey picture, cheap enough to take of every sampled frame."""
        size = self._turned(width, height)
        if self._raw.format.name not in _PLAIN_LUMA:
            return self._upright(self._converted("brightness", size, "gray"))
        plane = self._raw.planes[0]
        luma = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
        spread = cv2.resize(luma, (size[0] * 2, size[1] * 2))
        return self._upright(cv2.resize(spread, size, interpolation=cv2.INTER_AREA))


@contextmanager
def packets_from(path: Path, entry: Keyframe) -> Iterator[tuple[Container, Iterator["av.Packet[Any]"]]]:
    """The packets from `entry` on. Where a container cannot seek to it, they are counted from the start."""
    if entry.number:
        with open_container(path) as container:
            container.seek(entry.position, entry.timestamp)
            packets = container.packets()
            for packet, place in islice(packets, _MOST_PACKETS_AFTER_A_SEEK):
                if (place == entry.position or packet.pts == entry.timestamp) and zlib.crc32(packet) == entry.checksum:
                    yield container, chain([packet], (later for later, _ in packets))
                    return
    with open_container(path) as container:
        rest = (packet for packet, _ in islice(container.packets(), entry.number, None))
        if (first := next(rest, None)) is None or zlib.crc32(first) != entry.checksum:
            raise UnreadableError("it has changed since it was indexed. Run `roadsight verify`.")
        yield container, chain([first], rest)


def shown_times(stretch: Stretch) -> Times:
    """The times of a stretch's frames in order, with the next stretch's first."""
    return np.unique(stretch.times[(stretch.times >= stretch.start) & (stretch.times <= stretch.end)])


def decoded(
    container: Container, packets: Iterator["av.Packet[Any]"], needed: NDArray[np.bool_]
) -> Iterator[av.VideoFrame]:
    """Frames in order of display, each with its packet's number as its `pts`."""
    decoder = container.decoder
    for number, (wanted, packet) in enumerate(zip(needed, packets, strict=False)):
        packet.pts = packet.dts = number
        decoder.skip_frame = "DEFAULT" if wanted else "NONREF"
        with suppress(av.FFmpegError):  # the frames that this loses show as a gap in the coverage
            yield from decoder.decode(packet)
    with suppress(av.FFmpegError):
        yield from decoder.decode(None)


def _from_last_keyframe(
    packets: Iterator["av.Packet[Any]"], times: Times, first: float, *, blind: bool
) -> tuple[int, Iterator["av.Packet[Any]"]]:
    """How many packets the frame at `first` does not need, and the rest. Counting frames needs one keyframe more."""
    held: list[av.Packet[Any]] = []
    skipped = previous = 0
    for number, packet in zip(range(len(times)), packets, strict=False):
        if packet.is_keyframe and times[min(number + REORDER * blind, len(times) - 1)] <= first:
            start, previous = previous if blind else number, number
            held, skipped = held[start - skipped :], start
        held.append(packet)
        if times[number] >= first:
            break
    return skipped, chain(held, packets)


def read_frames(path: Path, stretch: Stretch, wanted: Times) -> Iterator[Frame]:
    """The frames at the `wanted` times, which come from `shown_times`. One that is lost is left out."""
    if not len(wanted):
        return
    scalers, latest, rank, recent = dict[str, VideoReformatter](), -1.0, -1, deque[int](maxlen=REORDER)
    with packets_from(path, stretch.entry) as (container, packets):
        blind = stretch.counted and bool(container.decoder.has_b_frames)
        skipped, packets = _from_last_keyframe(packets, stretch.times, wanted.min(), blind=blind)
        times, last = stretch.times[skipped:], wanted.max()
        chosen = np.isin(times, wanted)
        for raw in decoded(container, packets, chosen | stretch.counted):
            number = raw.pts or 0
            if stretch.counted and container.decoder.has_b_frames:
                # A keyframe sets the count right again after lost frames.
                rank = number + sum(other > number for other in recent) if raw.key_frame else rank + 1
                recent.append(number)
                number = min(rank, len(times) - 1)
            if chosen[number] and times[number] > latest:
                latest = float(times[number])
                yield Frame(raw, latest, container.pixel_aspect, scalers)
            if times[number] >= last:
                return
