"""Works out what was dropped or pasted. A web address is never fetched."""

import base64
import binascii
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from PySide6.QtCore import QBuffer, QMimeData
from PySide6.QtGui import QImage

from roadsight.footage.discovery import discover


@dataclass(slots=True)
class Dropped:
    footage: list[Path] = field(default_factory=list)
    pictures: list[Path] = field(default_factory=list)
    data: bytes = b""  # a picture that is no file


def unpack(mime: QMimeData, *, on_probes: bool) -> Dropped:
    """A folder is footage, unless it is dropped on the probes and holds no video."""
    dropped = Dropped()
    for path in (Path(url.toLocalFile()) for url in mime.urls() if url.isLocalFile()):
        is_footage = (path.is_dir() and not on_probes) or any(found.kind == "video" for found in discover([path]))
        (dropped.footage if is_footage else dropped.pictures).append(path)
    if not dropped.footage and not dropped.pictures:
        dropped.data = _picture_bytes(mime)
    return dropped


def _picture_bytes(mime: QMimeData) -> bytes:
    """Browsers hand over the file's bytes under one of several types, or pixels, or a data: address."""
    for form in mime.formats():
        if re.match(r'image/(png|jpeg|webp|avif)|application/octet-stream|.*"FileContents"', form) and (
            data := bytes(mime.data(form).data())
        ):
            return data
    if mime.hasImage():
        QImage(mime.imageData()).save(buffer := QBuffer(), "PNG")
        return bytes(buffer.data().data())
    if inline := re.search(
        r"data:image/\w+;base64,([\w+/=]+)",
        " ".join([mime.text(), mime.html(), *(url.toString() for url in mime.urls())]),
    ):
        with suppress(binascii.Error):
            return base64.b64decode(inline[1])
    return b""
