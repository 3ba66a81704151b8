"""The append-only log. Each entry's hash covers the one before, so an edit breaks the chain from there."""

import getpass
import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime

from roadsight.store.database import Database


@dataclass(frozen=True, slots=True)
class Entry:
    number: int
    moment: str
    user: str
    action: str
    details: str
    hash: str


def _chained(previous: str, *fields: object) -> str:
    return hashlib.sha256(json.dumps([previous, *fields]).encode()).hexdigest()


def record(database: Database, action: str, **details: object) -> None:
    with database.transaction():
        number, previous = database.run("SELECT number, hash FROM log ORDER BY number DESC").fetchone() or (0, "")
        moment, text = (
            datetime.now(UTC).isoformat(timespec="seconds"),
            json.dumps(details, default=str, ensure_ascii=False),
        )
        fields = number + 1, moment, getpass.getuser(), action, text.encode(errors="backslashreplace").decode()
        database.run("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)", *fields, _chained(previous, *fields))


def entries(database: Database) -> list[Entry]:
    return [Entry(*row) for row in database.run("SELECT * FROM log ORDER BY number")]


def first_broken(log: list[Entry]) -> Entry | None:
    previous = ""
    for entry in log:
        if entry.hash != _chained(previous, entry.number, entry.moment, entry.user, entry.action, entry.details):
            return entry
        previous = entry.hash
    return None
