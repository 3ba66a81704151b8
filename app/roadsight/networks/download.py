"""The large encoder's published files: fetched once, checked against pinned hashes, kept in a cache."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from roadsight.errors import RoadsightError

ADDRESS = "https://huggingface.co/google/siglip2-base-patch16-224/resolve/75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
Report = Callable[[int, int], None]  # bytes so far, bytes in all


@dataclass(frozen=True, slots=True)
class Published:
    name: str
    size: int
    sha256: str


WEIGHTS = Published("model.safetensors", 1500800904, "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b")
TOKENIZER = Published("tokenizer.json", 34363039, "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322")
FILES = (TOKENIZER, WEIGHTS)
_USUAL_CACHE = platformdirs.user_cache_dir("roadsight", appauthor=False)


class DownloadError(RoadsightError):
    """The large encoder could not be fetched."""


def cache_folder() -> Path:
    return Path(os.environ.get("ROADSIGHT_CACHE") or _USUAL_CACHE)


def is_fetched(folder: Path) -> bool:
    """A file gets its final name only once its hash is checked, so its presence is enough."""
    return all((folder / file.name).is_file() and (folder / file.name).stat().st_size == file.size for file in FILES)


def fetch(folder: Path, report: Report, origin: str = ADDRESS, files: tuple[Published, ...] = FILES) -> None:
    """Copy the files that `folder` lacks from `origin`, a web address or a file:// folder."""
    from http.client import HTTPException
    from urllib.request import urlopen

    folder.mkdir(parents=True, exist_ok=True)
    done, total = 0, sum(file.size for file in files)
    with FileLock(folder / "download.lock"):
        for file in files:
            target, partial, digest = folder / file.name, folder / f"{file.name}.partial", hashlib.sha256()
            if target.is_file() and target.stat().st_size == file.size:
                done += file.size
                continue
            try:
                with urlopen(f"{origin}/{file.name}", timeout=20) as response, partial.open("wb") as out:
                    while out.tell() <= file.size and (block := response.read(1 << 20)):
                        digest.update(block)
                        done += out.write(block)
                        report(done, total)
                if digest.hexdigest() != file.sha256:
                    raise DownloadError(f"{file.name} arrived cut off or altered, so it was not kept. Try again.")
                partial.replace(target)
            except (OSError, HTTPException) as error:
                raise DownloadError(f"{file.name} could not be fetched from {origin}: {error}.") from error
            finally:
                partial.unlink(missing_ok=True)
