"""Reads a source's camera, start time and frame rate from its path."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from pathlib import PurePath
from typing import Literal

DateOrder = Literal["day-first", "month-first"]

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_TIME = (
    r"(?P<hour>\d\d|\d(?=[-_.:h ]))(?P<mark>[-_.:h ]?)(?P<minute>[0-5]\d)(?:(?:(?P=mark)|m)(?P<second>[0-5]\d)s?)?"
    r"(?:(?(second)[.,]?(?P<milli>\d{3})|(?!)))?(?!\d)(?:[ _\u202f]?(?P<half>[ap]m)(?![a-z]))?"
    # A minus and four digits may be an end time, so it is a zone only after an ISO 8601 T.
    r"(?P<zone>z(?![a-z])|(?:\+|(?(iso)-|(?!)))(?:0\d|1[0-4]):?(?:00|30|45)(?!\d))?"
)
_THEN_TIME = rf"(?:(?:(?P<iso>T)|[-_ ,]*(?:at )?){_TIME}|(?!\d))"
_DATES = (
    rf"{_YEAR}(?P<gap>[-_. ]?)(?P<month>\d\d)(?P=gap)(?P<day>\d\d)",
    rf"{_YEAR}(?P<gap>[-_.])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
    rf"(?P<first>\d\d?)(?P<gap>[-_.])(?P<other>\d\d?)(?P=gap){_YEAR}",
    rf"(?P<first>\d\d)(?P<other>\d\d){_YEAR}",
    r"(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)(?=[-_]\d{6}(?!\d))",
)
_STAMPS = [re.compile(rf"(?<!\d){pattern}{_THEN_TIME}", re.IGNORECASE | re.ASCII) for pattern in _DATES]
_TIME_ALONE = re.compile(rf"(?<!\d)(?P<iso>T)?{_TIME}", re.IGNORECASE | re.ASCII)
_UNIX = re.compile(r"(?<!\d)(1\d{9})(\d{3})?(?!\d)", re.ASCII)
_RATE = re.compile(r"(?<![a-z0-9])(?:FR(\d{1,3}(?:\.\d+)?)(?!\d)|(\d{1,3}(?:\.\d+)?) ?fps)", re.IGNORECASE | re.ASCII)
_CHANNEL = re.compile(r"(?<![a-z])(?:ch|chn|channel|cam|camera)[-_ ]?\d{1,3}(?!\d)", re.IGNORECASE)
_END_TIME = re.compile(r"^(?:[-_~ ]|to)+\d\d([-_.:]?)\d\d(?:\1\d\d)?(?![\da-z])")
_DATE_PART = re.compile(r"(19|20)\d\d([-_.]?(0\d|1[0-2]))?")


@dataclass(frozen=True, slots=True)
class _Stamp:
    span: tuple[int, int]
    days: dict[DateOrder | None, date]  # under None when the order of day and month is not in question
    clock: time | None


@dataclass(frozen=True, slots=True)
class Start:
    moment: datetime | None = None
    ambiguous: bool = False  # day and month could be either way round, so the user must be asked


def _clock(match: re.Match[str]) -> time | None:
    if not match["hour"]:
        return None
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    zone = datetime.strptime(match["zone"].upper(), "%z").tzinfo if match["zone"] else None
    with suppress(ValueError):
        return time(hour, int(match["minute"]), int(match["second"] or 0), int(match["milli"] or 0) * 1000, zone)
    return None


def _days(parts: dict[str, str]) -> dict[DateOrder | None, date]:
    year = int(parts["year"]) + 2000 * (len(parts["year"]) == 2)
    readings: dict[DateOrder | None, tuple[str, str]] = (
        {None: (parts["month"], parts["day"])}
        if "month" in parts
        else {"day-first": (parts["other"], parts["first"]), "month-first": (parts["first"], parts["other"])}
    )
    days = {}
    for order, (month, day) in readings.items():
        with suppress(ValueError):
            days[order] = date(year, int(month), int(day))
    return days


def _stamp(text: str) -> _Stamp | None:
    stamps = [
        _Stamp(match.span(), days, _clock(match))
        for pattern in _STAMPS
        for match in pattern.finditer(text)
        if (days := _days(match.groupdict()))
    ]
    if unix := _UNIX.search(text):
        moment = datetime.fromtimestamp(int(unix[1]) + int(unix[2] or 0) / 1000, UTC)
        stamps.append(_Stamp(unix.span(), {None: moment.date()}, moment.timetz()))
    return min(stamps, key=lambda stamp: (stamp.clock is None, stamp.span[0]), default=None)


def _time_alone(name: str) -> re.Match[str] | None:
    return next((m for m in _TIME_ALONE.finditer(name) if m["second"] and _clock(m)), None)


def _path_stamp(path: PurePath) -> _Stamp | None:
    """The stamp in the name, or else the date of the nearest dated folder with the time in the name."""
    if stamp := _stamp(path.stem):
        return stamp
    folders = re.sub(r"/((?:19|20)\d\d)/?(\d\d)/(\d\d)(?=/)", r"/\1-\2-\3", f"/{path.parent.as_posix()}/")
    stamp = next(filter(None, map(_stamp, reversed(folders.split("/")))), None)
    alone = _time_alone(path.stem)
    return _Stamp(alone.span(), stamp.days, _clock(alone)) if stamp and alone else None


def proven_order(paths: Iterable[PurePath]) -> DateOrder | None:
    """The order of day and month that a camera's names prove, if they prove one and only one."""
    proofs = {next(iter(stamp.days)) for stamp in map(_path_stamp, paths) if stamp and len(stamp.days) == 1} - {None}
    return proofs.pop() if len(proofs) == 1 else None


def start_of(path: PurePath, order: DateOrder | None) -> Start:
    stamp = _path_stamp(path)
    if not stamp or stamp.clock is None:
        return Start()
    days = set(stamp.days.values())
    day = days.pop() if len(days) == 1 else stamp.days.get(order)
    return Start(datetime.combine(day, stamp.clock)) if day else Start(ambiguous=True)


def rate_of(path: PurePath) -> float | None:
    match = _RATE.search(path.stem)
    return (float(match[1] or match[2]) or None) if match else None


def _less_the_time(name: str) -> str:
    name = _RATE.sub("", name)
    while span := (stamp.span if (stamp := _stamp(name)) else None):
        name = name[: span[0]] + _END_TIME.sub("", name[span[1] :])
    while (alone := _time_alone(name)) and (alone["mark"] or alone.start() == 0):
        name = name[: alone.start()] + name[alone.end() :]
    return re.sub(r"([-_ ])[-_ ]+", r"\1", re.sub(r"\[[^]]*\]", "", name)).strip("-_ ,.~")


def _camera_folder(folders: tuple[str, ...]) -> str:
    """The nearest folder that is not a date, nor an hour or a file type under a date."""
    dated, names = False, []
    for folder in folders:
        if _DATE_PART.fullmatch(folder) or (_stamp(folder) and not _less_the_time(folder)):
            dated = True
        elif not (dated and re.fullmatch(r"\d\d?|dav|jpg|mp4|record|images", folder, re.IGNORECASE)):
            names.append(folder)
    return names[-1] if names else ""


def camera_of(path: PurePath, root: PurePath, *, still: bool) -> str:
    """`root` is the folder that was indexed."""
    folder, name = _camera_folder(path.parent.relative_to(root).parts), _less_the_time(path.stem)
    if not folder and not still and len(name) > 1:
        return name
    folder = folder or _camera_folder(path.parent.parts[1:]) or "camera"
    channel = None if still else _CHANNEL.search(name)
    return f"{folder} {channel[0]}" if channel and channel[0].lower() not in folder.lower() else folder
