"""Checks that the sources, the log and the database are as they were."""

import os
from pathlib import Path

from roadsight.hashing import file_hash
from roadsight.progress import OnProgress, Progress
from roadsight.store import audit
from roadsight.store.database import Database
from roadsight.store.sources import Source


def _fault(source: Source) -> str | None:
    if source.replaced:
        return f"{source.path}: changed. Other bytes were indexed under this name before (SHA-256 {source.sha256})."
    try:
        found = file_hash(Path(source.path))
    except OSError as error:
        return f"{source.path}: {f'cannot be read: {error.strerror}' if os.path.exists(source.path) else 'missing'}."
    return (
        None if found == source.sha256 else f"{source.path}: changed. Its SHA-256 was {source.sha256} and is {found}."
    )


def faults(database: Database, sources: list[Source], on_progress: OnProgress) -> list[str]:
    current = {(source.path, source.sha256) for source in sources if not source.replaced}
    # A source that was only scanned again, at another frame rate, has not changed.
    sources = [source for source in sources if not (source.replaced and (source.path, source.sha256) in current)]
    found, done, total = [], 0, sum(source.size for source in sources)
    for source in sources:
        on_progress(Progress("Checking the footage", done, total))
        found.append(_fault(source))
        done += source.size
    if broken := audit.first_broken(audit.entries(database)):
        found.append(f"The log was altered at or just before entry {broken.number}.")
    if (state := database.value("PRAGMA integrity_check(1)")) != "ok":
        found.append(f"The case's database is damaged: {state}")
    return [fault for fault in found if fault]
