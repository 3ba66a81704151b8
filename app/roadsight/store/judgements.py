"""What the user has decided: named searches with their probes, verdicts and notes, and typed plates."""

import json
import re
from dataclasses import dataclass

from roadsight.errors import WrongCallError
from roadsight.query import Probe, Query
from roadsight.store.database import Database
from roadsight.vocabulary import Verdict


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict | None = None
    note: str = ""


def current_id(database: Database, sighting: int) -> int:
    """The sighting that this one is now a part of."""
    row = database.run("SELECT joined_to FROM sightings WHERE id = ?", sighting).fetchone()
    if row is None:
        raise WrongCallError(f"The case has no sighting {sighting}.")
    return current_id(database, row[0]) if row[0] else sighting


def search_id(database: Database, name: str) -> int:
    if not (key := database.value("SELECT id FROM searches WHERE name = ?", name)):
        raise WrongCallError(f"The case has no saved search called '{name}'.")
    return int(key)


def save_search(database: Database, query: Query) -> None:
    if not query.name.strip():
        raise WrongCallError("A saved search needs a name.")
    statement = (
        "INSERT INTO searches (name, settings) VALUES (?, ?) ON CONFLICT DO UPDATE SET settings = ?2 RETURNING id"
    )
    key = database.value(statement, query.name, json.dumps(query.settings()))
    database.run("DELETE FROM probes WHERE search_id = ?", key)
    for probe in query.probes:
        name, box = probe.name.encode(errors="replace").decode(), json.dumps(probe.box)
        database.insert(
            "probes",
            search_id=key,
            name=name,
            sha256=probe.sha256,
            box=box,
            sighting_id=probe.sighting,
            picture=probe.picture,
        )


def saved_search(database: Database, name: str) -> Query:
    key = search_id(database, name)
    rows = database.run(
        "SELECT name, picture, sha256, box, sighting_id FROM probes WHERE search_id = ? ORDER BY id", key
    )
    probes = [
        Probe(title, picture, sha256, (box := json.loads(text)) and tuple(box), of)
        for title, picture, sha256, text, of in rows
    ]
    return Query.from_settings(
        json.loads(database.value("SELECT settings FROM searches WHERE id = ?", key)), probes, name
    )


def judgements(database: Database, name: str) -> dict[int, Judgement]:
    rows = database.run(
        """SELECT sighting_id, verdict, note FROM verdicts JOIN searches ON searches.id = search_id
        JOIN sightings ON sightings.id = sighting_id WHERE name = ? AND joined_to IS NULL ORDER BY verdicts.rowid""",
        name,
    )
    return {key: Judgement(verdict, note) for key, verdict, note in rows}


def judge(database: Database, name: str, sighting: int, judgement: Judgement) -> None:
    keys = search_id(database, name), sighting
    if judgement == Judgement():
        database.run("DELETE FROM verdicts WHERE search_id = ? AND sighting_id = ?", *keys)
    else:
        statement = "INSERT INTO verdicts VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET verdict = ?3, note = ?4"
        database.run(statement, *keys, judgement.verdict, judgement.note)


def with_plate(database: Database, pattern: str) -> list[int]:
    """Case, spaces and dashes do not count. A ? typed on a sighting for an unread character matches any."""

    def bare(text: str) -> str:
        return re.sub(r"[\s.·-]", "", text.upper())

    def matches(plate: str) -> bool:
        reached = {0}  # how much of the plate the pattern so far can account for
        for mark in bare(pattern):
            if mark == "*":
                reached = set(range(min(reached, default=len(plate) + 1), len(plate) + 1))
            else:
                reached = {n + 1 for n in reached if n < len(plate) and (mark == plate[n] or "?" in (mark, plate[n]))}
        return len(plate) in reached

    return [
        key for key, plate in database.run("SELECT id, plate FROM sightings WHERE plate != ''") if matches(bare(plate))
    ]
