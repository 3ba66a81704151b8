"""Opens a video file as a sequence of packets. Nothing that the file points at is ever opened."""

import mmap
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import av
from av.video.codeccontext import VideoCodecContext

from roadsight.errors import UnreadableError
from roadsight.limits import FRAME_PIXELS

_RAW = ("h264", "hevc", "m4v", "mjpeg", "jpeg_pipe", "mpjpeg", "mpegvideo")  # no timestamps at all
_STREAMED = (*_RAW, "mpegts", "mpeg", "dhav")  # no index, but readable from any byte
_INDEXED = ("mov", "matroska", "avi", "asf", "flv", "mxf", "ogg", "ivf", "nut", "ifv", "dv", "wtv", "yuv4mpegpipe")
_OPTIONS = {"format_whitelist": ",".join(_STREAMED + _INDEXED), "protocol_whitelist": "file"}
_OPTIONS["correct_ts_overflow"] = "0"  # FFmpeg would take any jump back for a wrap, and add 26 hours
_IP_CAMERA_CODECS = {b"HXVS": "h264", b"HXVT": "hevc"}
_MOST_ERRORS_IN_A_ROW = 1000


@dataclass(frozen=True, slots=True)
class Container:
    packets: Callable[
        [], Iterator[tuple["av.Packet[Any]", int | None]]
    ]  # from the present place, each with its byte position
    seek: Callable[[int, int], None]  # to at or before a keyframe's byte position and timestamp
    decoder: VideoCodecContext
    tick: float  # seconds in one unit of a timestamp
    timed: bool = True
    reorders_blindly: bool = False  # frames are reordered, and the timestamps do not say how
    rate: float | None = None  # as the stream states it
    pixel_aspect: float = 1.0
    created: datetime | None = None
    promised_packets: int = 0
    stream: av.VideoStream | None = None


def check_frame_size(width: int, height: int) -> None:
    if width * height > FRAME_PIXELS:
        raise UnreadableError(f"its frames are {width} x {height}, and the limit is {FRAME_PIXELS:,} pixels.")


@contextmanager
def open_container(path: Path) -> Iterator[Container]:
    try:
        with path.open("rb") as file:
            head = file.read(512)
            if head[:4] in _IP_CAMERA_CODECS:
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                    yield _limited(_ip_camera(data))
                return
    except OSError as error:
        raise UnreadableError(f"it cannot be read: {error.strerror}. Check that its disk is connected.") from error
    try:
        opened = av.open(f"file:{path}", options={"max_pixels": str(FRAME_PIXELS)}, container_options=_OPTIONS)
    except av.FFmpegError as error:
        raise UnreadableError(_why_unreadable(head)) from error
    with opened:
        yield _limited(_standard(opened))


def _limited(container: Container) -> Container:
    check_frame_size(container.decoder.width, container.decoder.height)
    container.decoder.options = {"max_pixels": str(FRAME_PIXELS)}
    container.decoder.thread_count = 1  # the pool has a worker for each core
    return container


def _why_unreadable(head: bytes) -> str:
    if not head:
        return "the file is empty. Copy or export it again."
    if head[4:8] == b"ftyp":
        return "its index is missing or damaged, as when a recording is cut off. Export it again from the recorder."
    if re.match(rb"\s*(#EXTM3U|ffconcat|v=0|<\?xml)", head):
        return "it is a playlist that points at other files, and those are never followed. Index the videos themselves."
    return "it is in no video format that Roadsight reads. Export it from the recorder's player as MP4 or AVI."


def _standard(opened: av.container.InputContainer) -> Container:
    streams = [s for s in opened.streams.video if s.cctx and av.stream.Disposition.attached_pic not in s.disposition]
    if not streams:
        raise UnreadableError("it holds no video that Roadsight can decode. Export it again as H.264 or H.265.")
    stream, form = max(streams, key=lambda s: s.cctx.width * s.cctx.height), opened.format.name

    def packets() -> Iterator[tuple["av.Packet[Any]", int | None]]:
        errors = 0
        while errors < _MOST_ERRORS_IN_A_ROW:
            try:
                for packet in opened.demux(stream):
                    if packet.size:
                        errors = 0
                        yield packet, packet.pos
                return
            except (av.FFmpegError, IndexError):  # IndexError: damage made a new stream appear
                errors += 1

    def seek(position: int, timestamp: int) -> None:
        with suppress(av.FFmpegError):
            opened.seek(
                position if form in _STREAMED else timestamp, stream=stream, unsupported_byte_offset=form in _STREAMED
            )

    created = None
    with suppress(KeyError, ValueError):
        created = datetime.fromisoformat(
            opened.metadata.get("com.apple.quicktime.creationdate") or opened.metadata["creation_time"]
        )
    decoder = stream.cctx
    return Container(
        packets,
        seek,
        decoder,
        tick=float(stream.time_base or 1),
        timed=form not in _RAW,
        reorders_blindly=form in (*_RAW, "avi", "asf", "dhav") and bool(decoder.has_b_frames),
        rate=float(decoder.framerate) if decoder.framerate and decoder.name != "mjpeg" else None,
        pixel_aspect=float(stream.sample_aspect_ratio or 1),
        created=created if created and created.year > 1990 else None,
        promised_packets=stream.frames if form.startswith("mov") else 0,
        stream=stream,
    )


def ip_camera_chunks(data: bytes | mmap.mmap, position: int = 16) -> Iterator[tuple[int, int, bool, bytes]]:
    """Position, milliseconds, keyframe flag and payload of each video chunk in an HXVS or HXVT file.

    After the 16-byte file header, each chunk has a tag and three little-endian words: length, time, frame type.
    """
    while 0 <= position <= len(data) - 16:
        tag, length, milliseconds, frame_type = struct.unpack_from("<4sIII", data, position)
        end = position + 16 + length
        if tag == b"HXFI":
            return
        if tag not in (b"HXVF", b"HXAF") or end > len(data):
            position = data.find(b"HXVF", position + 1)
            continue
        if tag == b"HXVF" and length:
            yield position, milliseconds, frame_type == 1, data[position + 16 : end]
        position = end


def _ip_camera(data: mmap.mmap) -> Container:
    codec, place = _IP_CAMERA_CODECS[data[:4]], 16

    def packets() -> Iterator[tuple["av.Packet[Any]", int | None]]:
        # Parameter sets come as chunks of their own, and belong to the picture that follows.
        headers, first = b"", None
        for position, milliseconds, key, payload in ip_camera_chunks(data, place):
            first = position if first is None else first
            kinds = [unit[0] for unit in payload.split(b"\0\0\1")[1:] if unit]
            if not any(kind & 31 <= 5 if codec == "h264" else kind >> 1 < 32 for kind in kinds):
                headers = headers[-4096:] + payload
                continue
            packet = av.Packet(headers + payload)
            packet.pts, packet.is_keyframe = milliseconds, key
            yield packet, first
            headers, first = b"", None

    def seek(position: int, timestamp: int) -> None:
        nonlocal place
        place = position

    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, VideoCodecContext)
    return Container(packets, seek, decoder, tick=0.001)
