"""Where the case for a folder of footage is kept."""

import os
from contextlib import closing
from itertools import count, islice
from pathlib import Path

import platformdirs

from roadsight.hashing import file_hash
from roadsight.store.database import Database
from roadsight.vocabulary import CASE_DATABASE


def is_case(folder: Path) -> bool:
    return (folder / CASE_DATABASE).is_file()


def case_folder_for(footage: Path) -> Path:
    """NAME.roadsight under Documents. Other footage in a folder of the same name gets a case of its own."""
    footage = Path(os.path.abspath(footage))
    documents = Path(platformdirs.user_documents_dir())
    if documents.is_relative_to(footage):
        documents = Path(platformdirs.user_data_dir("roadsight", appauthor=False))
    name = (footage.stem if footage.is_file() else footage.name) or "footage"
    candidates = (documents / f"{name}{f' {number}' if number > 1 else ''}.roadsight" for number in count(1))
    return next(
        folder for folder in candidates if not folder.exists() or (is_case(folder) and _is_about(folder, footage))
    )


def _is_about(case: Path, footage: Path) -> bool:
    """Whether the footage is the case's, here or moved here. A path alone proves nothing: USB sticks share one."""
    with closing(Database(case)) as database:
        roots = [os.fsdecode(path) for (path,) in database.run("SELECT path FROM roots")]
        known = {
            (size, modified, os.fsdecode(path))
            for size, modified, path in database.run("SELECT size, modified, path FROM sources")
        }
        if not known:
            return not roots or str(footage) in roots
        if str(footage) not in roots and all(map(os.path.exists, roots)):
            return False
        sizes = {size for size, *_ in known}
        files = (file for file in ([footage] if footage.is_file() else footage.rglob("*")) if os.path.isfile(file))
        for file in islice((file for file in files if file.stat().st_size in sizes), 5):
            if (file.stat().st_size, file.stat().st_mtime_ns, str(file)) in known:
                return True
            if database.value("SELECT 1 FROM sources WHERE sha256 = ?", file_hash(file)):
                return True
    return False
