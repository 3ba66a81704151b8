"""Reads a picture as it looks to its owner: upright, 8-bit RGB, on white."""

import warnings
from contextlib import suppress
from datetime import datetime
from io import BytesIO
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from roadsight.errors import UnreadableError
from roadsight.limits import PICTURE_PIXELS
from roadsight.records import Picture

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = PICTURE_PIXELS // 2  # Pillow warns here and refuses at twice this
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


def read_picture(source: Path | bytes) -> Picture:
    """Raises UnreadableError with the cause; the caller adds the name."""
    try:
        with Image.open(BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as opened:
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):
                levels = np.asarray(image)
                image = Image.fromarray((levels >> max(0, int(levels.max()).bit_length() - 8)).astype(np.uint8))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return np.asarray(image.convert("RGB"))
    except Image.DecompressionBombError as error:
        raise UnreadableError(f"it has more than {PICTURE_PIXELS:,} pixels. Save a smaller copy.") from error
    except UnidentifiedImageError as error:
        empty = not (source if isinstance(source, bytes) else source.stat().st_size)
        cause = "the file is empty." if empty else "it is not a JPEG, PNG, WebP, AVIF, HEIC, TIFF or BMP picture."
        raise UnreadableError(cause) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise UnreadableError(f"the picture cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def taken_at(data: bytes) -> datetime | None:
    """When the camera says that the picture was taken."""
    with Image.open(BytesIO(data), formats=FORMATS) as image, suppress(KeyError, ValueError, TypeError):
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        day, clock = str(tags[ExifTags.Base.DateTimeOriginal]).strip("\0 ").split()
        return datetime.fromisoformat(
            f"{day.replace(':', '-')}T{clock}{tags.get(ExifTags.Base.OffsetTimeOriginal, '')}"
        )
    return None


def encode(picture: Picture, form: str = "JPEG") -> bytes:
    Image.fromarray(picture).save(buffer := BytesIO(), form, quality=92)
    return buffer.getvalue()
