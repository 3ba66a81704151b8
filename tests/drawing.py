"""Draws traffic that the real detector takes for traffic, and writes it as video."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np

SIZE = (640, 360)
PAINT = {
    "red": (200, 25, 30),
    "blue": (25, 60, 175),
    "white": (238, 238, 238),
    "yellow": (235, 200, 25),
    "black": (28, 28, 32),
}


@dataclass(frozen=True)
class Car:
    """Crosses the picture between two times, or stands at `parked`. Places are shares of the picture."""

    colour: str
    enters: float = 0.0
    leaves: float = 1e9
    lane: float = 0.7
    leftwards: bool = False
    parked: float | None = None
    width: float = 0.22

    def box(self, seconds, size=SIZE):
        width = self.width * size[0]
        share = (seconds - self.enters) / (self.leaves - self.enters)
        x = (1 - share if self.leftwards else share) * (size[0] + width) - width
        height = self.width * size[1] * 0.72
        return (x if self.parked is None else self.parked * size[0], self.lane * size[1] - height, width, height)


TRAFFIC = (Car("red", 0.4, 3.4, 0.55), Car("blue", 2.0, 5.4, 0.9, leftwards=True))


@cache
def sprite(colour):
    """A saloon from the side, as RGBA."""
    image, paint = np.zeros((162, 400, 4), np.uint8), (*PAINT[colour], 255)

    def fill(points, shade):
        cv2.fillPoly(image, [np.array(points)], shade, cv2.LINE_AA)

    cv2.ellipse(image, (200, 146), (194, 13), 0, 0, 360, (12, 12, 14, 220), -1, cv2.LINE_AA)
    fill(
        [
            (6, 124),
            (4, 82),
            (14, 58),
            (58, 52),
            (104, 12),
            (150, 3),
            (222, 4),
            (244, 12),
            (296, 54),
            (366, 66),
            (393, 84),
            (396, 126),
            (380, 134),
            (20, 132),
        ],
        paint,
    )
    shading = np.interp(np.arange(162), [0, 55, 72, 80, 135], [1.2, 1.0, 1.2, 0.95, 0.6])[:, None, None]
    image[..., :3] = (image[..., :3] * shading + 50 * (shading - 1).clip(0)).clip(0, 255)
    for window in ([(80, 54), (112, 19), (168, 13), (168, 56)], [(177, 56), (177, 13), (232, 15), (280, 58)]):
        fill(window, (34, 44, 54, 255))
    for x in (104, 172, 280):
        cv2.line(image, (x, 58), (x + 4, 124), (20, 20, 20, 255), 1, cv2.LINE_AA)
    for x in (116, 186):
        cv2.line(image, (x, 70), (x + 16, 70), (200, 200, 200, 255), 3)
    fill([(362, 72), (388, 84), (390, 94), (356, 86)], (250, 250, 235, 255))
    fill([(6, 70), (32, 68), (28, 84), (4, 84)], (150, 10, 10, 255))
    for x in (82, 318):
        for radius, shade in ((37, 10), (32, 26), (21, 170), (6, 70)):
            cv2.circle(image, (x, 126), radius, (shade, shade, shade, 255), -1, cv2.LINE_AA)
        for angle in np.linspace(0, 2 * np.pi, 6)[:-1]:
            cv2.circle(
                image,
                (round(x + 13 * np.cos(angle)), round(126 + 13 * np.sin(angle))),
                4,
                (35, 35, 35, 255),
                -1,
                cv2.LINE_AA,
            )
    return image


@cache
def road(size):
    image = np.full((360, 640, 3), (112, 112, 116), float)
    image[:90], image[90:104] = (88, 122, 70), (165, 162, 155)
    for x in range(0, 640, 90):
        image[232:236, x : x + 44] = 225
    image += cv2.resize(np.random.default_rng(0).normal(0, 4, (60, 100)), (640, 360))[..., None]
    return cv2.resize(image.clip(0, 255).astype(np.uint8), size)


def scene(cars, seconds=0.0, size=SIZE):
    image = road(size).copy()
    for car in sorted((car for car in cars if car.enters <= seconds <= car.leaves), key=lambda car: car.lane):
        x, y, width, height = map(round, car.box(seconds, size))
        drawn = cv2.resize(
            sprite(car.colour)[:, :: -1 if car.leftwards else 1], (width, height), interpolation=cv2.INTER_AREA
        )
        area = image[y : y + height, max(0, x) : max(0, x + width)]
        drawn = drawn[: area.shape[0], max(0, -x) :][:, : area.shape[1]]
        area[:] = area + drawn[..., 3:] / 255 * (drawn[..., :3].astype(float) - area)
    return image


def portrait(colour):
    """One car, cut out."""
    car = Car(colour, parked=0.3, width=0.3)
    x, y, width, height = map(round, car.box(0))
    return scene([car])[y : y + height, x : x + width]


def write_video(
    path, cars=TRAFFIC, seconds=6.0, *, rate=25, size=SIZE, codec="libx264", form=None, pixels="yuv420p",
    times=None, stamps=None, alter=None, prepare=None, options=None, before=None, container_options=None,
):  # fmt: skip
    """`times` are the moments drawn, and `stamps` what the file says they are. `alter` changes each picture."""
    path.parent.mkdir(parents=True, exist_ok=True)
    uneven = times is not None or stamps is not None
    times = np.arange(round(seconds * rate)) / rate if times is None else times
    quick = {"libx264": {"preset": "veryfast"}, "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"}}
    with av.open(str(path), "w", form, container_options=container_options or {}) as container:
        finish = before(container) if before else None
        stream = container.add_stream(codec, rate, quick.get(codec, {"qmax": "5"}) | {"g": str(rate)} | (options or {}))
        stream.cctx.time_base = tick = Fraction(1, 1000) if uneven else Fraction(1, rate)
        for number, (moment, stamp) in enumerate(zip(times, times if stamps is None else stamps, strict=True)):
            picture = scene(cars, moment, size)
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(alter(picture, moment) if alter else picture), "rgb24"
            )
            if not number:
                stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = frame.width, frame.height, pixels
                if prepare:
                    prepare(stream)
            frame.pts, frame.time_base = round(stamp / tick), tick
            container.mux(stream.encode(frame))
            if finish and not number:
                finish()
        container.mux(stream.encode(None))
    return path
