"""Makes an export appear whole or not at all, with a manifest."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from roadsight.errors import RoadsightError, WrongCallError
from roadsight.hashing import file_hash


class AlreadyExistsError(WrongCallError):
    """An export would replace something."""


def companion(file: Path) -> Path:
    """The folder for the pictures that go with an exported file."""
    return file.with_name(f"{file.name}-files")


def checksum_lines(hashes: Iterable[tuple[str, str]]) -> bytes:
    """Names and hashes in the format of `sha256sum`, which marks an escaped name with a leading backslash."""
    lines = []
    for name, digest in hashes:
        escaped = name.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")
        lines.append(("\\" if escaped != name else "") + f"{digest}  {escaped}\n")
    return os.fsencode("".join(lines))


def publish(file: Path, write: Callable[[Path], None], *, overwrite: bool, evidence: set[str]) -> dict[Path, str]:
    """Call `write` on a path in a scratch folder, then move what it made into place.

    Returns each file's hash, with `file` first and the manifest last. Nothing in `evidence` is ever replaced.
    """
    file = Path(os.path.abspath(file))
    targets = [companion(file), file.with_name(f"{file.name}.sha256"), file]
    existing = [target for target in targets if os.path.lexists(target)]
    if existing and any(
        Path(path).resolve().is_relative_to(target.resolve()) for path in evidence for target in existing
    ):
        raise WrongCallError(
            f"{file} is footage in this case, or its folder holds some, and footage is never replaced."
        )
    if file.is_dir():
        raise WrongCallError(f"{file} is a folder. Choose another name.")
    if existing and not overwrite:
        raise AlreadyExistsError(f"{existing[-1]} already exists. Choose another name, or pass --overwrite.")
    try:
        with TemporaryDirectory(prefix=".roadsight-", dir=file.parent) as scratch:
            (new := Path(scratch, "new")).mkdir()
            write(new / file.name)
            made = [new / file.name, *sorted(companion(new / file.name).glob("*"))]
            hashes = {path.relative_to(new).as_posix(): file_hash(path) for path in made}
            (new / targets[1].name).write_bytes(checksum_lines(hashes.items()))
            hashes[targets[1].name] = file_hash(new / targets[1].name)
            if targets[0] in existing:
                targets[0].rename(Path(scratch, "old"))
            for target in (target for target in targets if (new / target.name).exists()):
                (new / target.name).replace(target)
    except OSError as error:
        raise RoadsightError(
            f"{file} could not be written: {error.strerror or error}. Choose another folder."
        ) from error
    return {file.parent / name: digest for name, digest in hashes.items()}
