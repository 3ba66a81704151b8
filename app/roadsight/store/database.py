"""Opens a case's database, with one connection for each thread."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from roadsight.errors import RoadsightError, WrongCallError
from roadsight.vocabulary import CASE_DATABASE

FORMAT_VERSION = 1
APPLICATION_ID = 0x52445354  # "RDST"


class Database:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder, self._file = folder, folder / CASE_DATABASE
        self._local, self._connections = threading.local(), list[sqlite3.Connection]()
        if create and not self._file.exists():
            self._create()
        if not self._file.is_file():
            raise WrongCallError(f"{folder} is not a case. `roadsight index` makes one.")
        try:
            application, version = self.value("PRAGMA application_id"), self.value("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            self.close()
            raise RoadsightError(f"{self._file} cannot be opened: {error}.") from error
        if (application, version) != (APPLICATION_ID, FORMAT_VERSION):
            self.close()
            if application != APPLICATION_ID:
                raise WrongCallError(f"{self._file} is not a Roadsight database.")
            raise RoadsightError(f"{folder} was made by a newer Roadsight (case format {version}). Update to open it.")

    def _create(self) -> None:
        """Build it under another name, so that a crash never leaves a case with half a schema."""
        partial = self._file.with_suffix(".partial")
        if self.folder.is_file() or any(
            not file.name.startswith((partial.name, ".")) for file in self.folder.glob("*")
        ):
            raise WrongCallError(f"{self.folder} already holds other files and is not a case. Name a new folder.")
        self.folder.mkdir(parents=True, exist_ok=True)
        for leftover in self.folder.glob(f"{partial.name}*"):
            leftover.unlink()
        with closing(sqlite3.connect(partial, isolation_level=None)) as connection:
            connection.executescript(
                f"PRAGMA page_size = 16384; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = "
                f"{FORMAT_VERSION};"
                f"BEGIN; {Path(__file__).with_name('schema.sql').read_text()} COMMIT; PRAGMA journal_mode = WAL;"
            )
        partial.replace(self._file)

    @property
    def connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = sqlite3.connect(
                self._file, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._local.connection.row_factory = sqlite3.Row
            self._connections.append(self._local.connection)
        return self._local.connection  # type: ignore[no-any-return]

    def run(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self.connection.execute(statement, values)

    def value(self, statement: str, *values: object) -> Any:
        row = self.run(statement, *values).fetchone()
        return row and row[0]

    def insert(self, table: str, **columns: object) -> int:
        statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        return self.run(statement, *columns.values()).lastrowid or 0

    def update(self, table: str, key: int, **columns: object) -> None:
        self.run(
            f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?", *columns.values(), key
        )

    def next_revision(self) -> int:
        return int(self.value("UPDATE state SET revision = revision + 1 RETURNING revision"))

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        """All or nothing, and one consistent view. A nested one belongs to the outer."""
        if self.connection.in_transaction:
            yield
            return
        try:
            with self.connection:
                self.run("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield
        except sqlite3.OperationalError as error:
            remedy = "Check that its disk is connected, writable and not full. What was saved before is safe."
            raise RoadsightError(f"The case {self.folder} cannot be used: {error}. {remedy}") from error

    def close(self) -> None:
        """Hits read their sightings lazily, so a later use opens a connection again."""
        self._local = threading.local()
        while self._connections:
            self._connections.pop().close()
