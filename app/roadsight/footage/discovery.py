"""Sorts what is in a folder into videos, stills, and things left out for a stated reason."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from roadsight.errors import UnreadableError
from roadsight.vocabulary import CASE_DATABASE

Kind = Literal["video", "still", "left out", "unreadable"]

# A file with one of these endings is footage, so failing to read it is an error and not an omission.
_VIDEO = re.compile(
    r"\.(mp4|m4v|mov|mkv|webm|avi|asf|wmv|m2?ts|ts|mpe?g|vob|ps|flv|3gp|mxf|h?26[45]|hevc|dav|mjpe?g"
    r"|g64x?|cme|n3r|ave|irf|ifv|sdc)"
)
_STILL = re.compile(r"\.(jpe?g|jfif|png|webp|avif|hei[cf]|tiff?|bmp)")
_PICTURE_BYTES = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|II\*\0|MM\0\*|....ftyp(hei[cx]|mif1|avif)", re.DOTALL)
_REASONS = {
    r"\.(m3u8?|pls|xspf|asx|ffconcat|sdp|url|lnk|mpd|strm)": "a playlist or shortcut, which is never followed",
    r"\.(zip|7z|rar|tar|gz|iso)": "an archive: unpack it to index what it holds",
    r"\.(exe|msi)": "a program: if the recorder packed video inside it, export that as MP4 or AVI",
    r"\.(dll|txt|log|ini|xml|json|csv|pdf|html?|db|md|docx?|xlsx?|smi|srt|ico)": "not a video or a picture",
}
_THUMBNAIL = re.compile(r"(?<![a-z])thumb(nail)?s?(?![a-z])", re.IGNORECASE)
_LARGEST_THUMBNAIL = 400  # pixels wide


@dataclass(frozen=True, slots=True)
class Found:
    path: Path
    root: Path  # the folder that was indexed
    kind: Kind
    reason: str = ""


def discover(paths: list[Path]) -> Iterator[Found]:
    """Walk each path in name order. A path that the user names is taken even when it is hidden."""
    walked: set[Path] = set()
    for path in (Path(os.path.abspath(path)) for path in paths):
        if path.is_dir():
            yield from _walk(path, path, walked)
        else:
            yield _classify(path, path.parent, set())


def _walk(folder: Path, root: Path, walked: set[Path]) -> Iterator[Found]:
    if (real := folder.resolve()) in walked:
        yield Found(folder, root, "left out", "the same folder as one already read")
        return
    walked.add(real)
    try:
        # Real folders come before links to them, so that a camera gets its own name.
        entries = sorted(folder.iterdir(), key=lambda entry: (entry.is_symlink(), entry.name))
    except OSError as error:
        yield Found(folder, root, "unreadable", f"the folder cannot be read: {error.strerror}")
        return
    videos = {entry.stem for entry in entries if _VIDEO.fullmatch(entry.suffix.lower())}
    for entry in entries:
        if entry.name.startswith("."):
            yield Found(entry, root, "left out", "hidden: name it to index it")
        elif os.path.isfile(entry / CASE_DATABASE):
            yield Found(entry, root, "left out", "a Roadsight case")
        elif os.path.isdir(entry):
            yield from _walk(entry, root, walked)
        else:
            yield _classify(entry, root, videos)


def _classify(path: Path, root: Path, videos: set[str]) -> Found:
    ending = path.suffix.lower()
    expected = bool(_VIDEO.fullmatch(ending) or _STILL.fullmatch(ending))
    for pattern, reason in _REASONS.items():
        if re.fullmatch(pattern, ending) and os.path.lexists(path):
            return Found(path, root, "left out", reason)
    if os.path.exists(path) and not path.is_file():
        return Found(path, root, "left out", "not an ordinary file")
    try:
        with path.open("rb") as file:
            head = file.read(16)
    except OSError as error:
        missed = expected or not path.is_symlink()
        return Found(path, root, "unreadable" if missed else "left out", f"it cannot be opened: {error.strerror}")
    # Motion JPEG starts as a single picture does, so a JPEG under a video's name goes to the video reader.
    if _PICTURE_BYTES.match(head) and not (head.startswith(b"\xff\xd8") and _VIDEO.fullmatch(ending)):
        named = path.stem in videos or _THUMBNAIL.search(path.relative_to(root).as_posix())
        return Found(path, root, "left out", "a thumbnail") if named and _is_tiny(path) else Found(path, root, "still")
    if _VIDEO.fullmatch(ending) or (not head.startswith(b"BM") and _holds_video(path)):
        return Found(path, root, "video")
    return Found(path, root, "still") if expected else Found(path, root, "left out", "not a video or a picture")


def _is_tiny(path: Path) -> bool:
    from roadsight.footage.stills import read_picture

    try:
        return bool(read_picture(path).shape[1] <= _LARGEST_THUMBNAIL)
    except UnreadableError:
        return False


def _holds_video(path: Path) -> bool:
    from roadsight.footage.containers import open_container

    try:
        with open_container(path):
            return True
    except UnreadableError:
        return False
