"""Assembles long, mostly empty footage from a real clip."""

from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

BUSY, PERIOD = 6, 60  # seconds of traffic in each minute


def one_minute(clip: Path, target: Path, size: tuple[int, int], rate: int, seconds: int = PERIOD) -> Path:
    """The clip's traffic, then its empty road, with sensor noise and a burnt-in clock, coded as a recorder would."""
    with av.open(clip) as source:
        frames = [
            frame.to_ndarray(width=size[0], height=size[1], format="yuv420p")
            for frame in islice(source.decode(video=0), 330)
        ]
        pace = float(source.streams.video[0].average_rate) / rate
    empty = np.median(frames[::15], axis=0).astype(np.uint8)
    random = np.random.default_rng(0)
    noise = random.normal(0, 3, (len(empty) + 500, size[0])).astype(np.int8)
    with av.open(target, "w") as out:
        settings = {"preset": "superfast", "bf": "0", "g": str(2 * rate), "b": str(size[0] * size[1] * rate // 13)}
        stream = out.add_stream("libx264", rate, settings, width=size[0], height=size[1])
        for number in range(seconds * rate):
            picture = frames[int(number * pace)] if number < BUSY * rate else empty
            picture = cv2.add(picture, noise[random.integers(500) :][: len(empty)], dtype=cv2.CV_8U)
            cv2.putText(picture, f"14:22:{number // rate:02}", (20, size[1] // 20), 0, size[1] / 800, 255, 2)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "yuv420p")))
        out.mux(stream.encode(None))
    return target


def repeated(minute: Path, target: Path, minutes: int) -> Path:
    with av.open(target, "w") as out:
        for number in range(minutes):
            with av.open(minute) as source:
                stream = out.streams[0] if number else out.add_stream_from_template(source.streams.video[0])
                for packet in (packet for packet in source.demux(video=0) if packet.size):
                    packet.pts = packet.dts = packet.pts + int(number * PERIOD / packet.time_base)
                    packet.stream = stream
                    out.mux(packet)
    return target
