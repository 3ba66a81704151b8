"""Makes clean pictures look like CCTV: weather, night, infrared, blur and compression."""

import cv2
import numpy as np
from numpy.random import Generator

from roadsight.records import Floats, Picture


def grey(image: Picture) -> Picture:
    return np.asarray(cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))


def relight(image: Picture, random: Generator, *, gamma: float, gain: float, cast: float) -> Picture:
    """Jitter exposure and white balance. Each argument is the spread of a logarithm."""
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(random.normal(0, gamma))
    table = levels * np.exp(random.normal(0, gain) + random.normal(0, cast, 3))
    return np.asarray(cv2.LUT(image, (table.clip(0, 1) * 255).astype(np.uint8)[:, None]))


def compress(image: Picture, random: Generator, shrink: float) -> Picture:
    """Lose detail as a small, heavily compressed frame does, keeping the picture's size."""
    height, width = image.shape[:2]
    size = max(8, round(width * shrink)), max(8, round(height * shrink))
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    _, encoded = cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 80))])
    decoded = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    assert decoded is not None
    return np.asarray(cv2.resize(decoded, (width, height)))


def fog(image: Picture, random: Generator, thickest: float) -> Picture:
    coarse = random.uniform(0.15, thickest) * random.uniform(0.6, 1.1, (3, 2)).astype(np.float32)
    density = cv2.resize(coarse.clip(0, 0.92), image.shape[1::-1])
    haze = np.full_like(image, 0)
    haze[:] = (random.uniform(110, 235) + random.normal(0, 6, 3)).clip(0, 255)
    return np.asarray(cv2.blendLinear(haze, image, density, 1 - density))


def _glare(image: Picture, random: Generator) -> Picture:
    spots = (random.random((12, 12)) > 0.97) * random.uniform(90, 255, (12, 12))
    glow = cv2.resize(spots.astype(np.uint8), image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return np.asarray(cv2.add(image, cv2.cvtColor(glow, cv2.COLOR_GRAY2RGB)))


def _rain(image: Picture, random: Generator) -> Picture:
    streaked, fall = image.copy(), random.normal((0, 14), 4)
    starts = random.random((150, 2)) * image.shape[1::-1]
    cv2.polylines(streaked, list(np.stack([starts, starts + fall], 1).astype(np.int32)), False, (220,) * 3)
    return np.asarray(cv2.addWeighted(image, 0.55, streaked, 0.45, 0))


def _shadows(image: Picture, random: Generator) -> Picture:
    """Hard sunlight through trees or past buildings."""
    pattern = cv2.resize(
        random.normal(size=random.integers(3, 16, 2)).astype(np.float32),
        image.shape[1::-1],
        interpolation=cv2.INTER_CUBIC,
    )
    light = ((pattern * 4).clip(-1, 1) + 1) / 2
    return np.asarray(
        cv2.blendLinear(
            cv2.convertScaleAbs(image, alpha=1.2),
            cv2.convertScaleAbs(image, alpha=random.uniform(0.45, 0.8)),
            light,
            1 - light,
        )
    )


def _sharpened(image: Picture, random: Generator) -> Picture:
    """The halos of an analogue camera."""
    amount = random.uniform(0.6, 1.8)
    return np.asarray(
        cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), random.uniform(1, 2)), -amount, 0)
    )


def queued(image: Picture, boxes: Floats, random: Generator) -> tuple[Picture, Floats]:
    """Put copies of one vehicle behind it, each partly hidden by the one in front. Boxes are corners."""
    side, sizes = len(image), boxes[:, 2:] - boxes[:, :2]
    fit = (
        (sizes.min(axis=1) > 20)
        & (sizes.max(axis=1) < side / 2.5)
        & (boxes.min(axis=1) > 1)
        & (boxes.max(axis=1) < side - 1)
    )
    if not fit.any():
        return image, boxes
    left, top, right, bottom = boxes[random.choice(np.flatnonzero(fit))].round().astype(int)
    vehicle, size, image = image[top:bottom, left:right].copy(), np.array([right - left, bottom - top]), image.copy()
    step, added = size * [random.normal(0, 0.3), -random.uniform(0.38, 0.75)], []
    for place in range(int(random.integers(1, 4)), -1, -1):
        width, height = (size * 0.92**place).astype(int)
        x, y = (np.array([left, top]) + step * (1 - 0.92**place) / 0.08 + (size - [width, height]) / 2).astype(int)
        box = np.array([x, y, x + width, y + height])
        covers = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(
            axis=1
        ) > 0.65 * sizes.prod(axis=1)
        if box.min() < 0 or box.max() > side or (place and covers.any()):
            continue
        copy = relight(
            cv2.resize(vehicle, (width, height)),
            random,
            gamma=0.3 * bool(place),
            gain=0.2 * bool(place),
            cast=0.04 * bool(place),
        )
        edge = np.linspace(-1, 1, height)[:, None] ** 4 + np.linspace(-1, 1, width) ** 4
        mask = ((1.15 - edge) * 3).clip(0, 1).astype(np.float32)
        image[y : y + height, x : x + width] = cv2.blendLinear(
            copy, image[y : y + height, x : x + width].copy(), mask, 1 - mask
        )
        added += [box] * bool(place)
    return image, np.vstack([boxes, *added], dtype=np.float32)


def _caption(image: Picture, random: Generator) -> Picture:
    text = "{:02}-{:02}-20{:02} CAM{} {:02}:{:02}".format(*random.integers(1, 30, 6))
    place = int(random.integers(-40, image.shape[1] // 2)), int(random.integers(10, image.shape[0]))
    captioned, scale = image.copy(), random.uniform(0.35, 0.9)
    if random.random() < 0.5:
        captioned[max(0, place[1] - int(26 * scale)) : place[1] + 4, max(0, place[0]) :] //= 4
    for shade, weight in ((0, 3), (255, 1)):
        cv2.putText(captioned, text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, (shade,) * 3, weight)
    return captioned


def as_cctv(image: Picture, random: Generator) -> Picture:
    """A scene under random weather, light and recording quality."""
    image = relight(image, random, gamma=0.3, gain=0.22, cast=0.05)
    if random.random() < 0.22:
        image = fog(image, random, 0.85)
    elif random.random() < 0.12:
        image = _shadows(image, random)
    for chance, effect in ((0.06, _glare), (0.05, _rain), (0.12, _caption)):
        if random.random() < chance:
            image = effect(image, random)
    if random.random() < 0.12:
        image = grey(image)
    if random.random() < 0.15:
        image = _sharpened(image, random)
    if random.random() < 0.5:
        image = compress(image, random, random.uniform(0.4, 1))
    return image
