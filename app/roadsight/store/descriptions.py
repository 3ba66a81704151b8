"""Which sightings still need templates, and the templates once they are made."""

import numpy as np

from roadsight.records import Shot
from roadsight.store.database import Database
from roadsight.store.sightings import shots_of
from roadsight.templates import KINDS, Description, Encoder, as_bytes, class_bytes, fuse_classes


def use_model(database: Database, encoder: Encoder, model: str) -> None:
    """Queue every sighting that this model has not described, if the case last used another."""
    if database.value("SELECT model FROM encoders WHERE encoder = ?", encoder) != model:
        database.run("INSERT OR REPLACE INTO encoders VALUES (?, ?)", encoder, model)
        database.run(
            """INSERT OR IGNORE INTO undescribed SELECT ?1, id FROM sightings WHERE listed AND NOT EXISTS
            (SELECT 1 FROM descriptions WHERE sighting_id = id AND encoder = ?1 AND model = ?2)""",
            encoder,
            model,
        )


def waiting(database: Database, encoder: Encoder) -> int:
    return int(database.value("SELECT count(*) FROM undescribed WHERE encoder = ?", encoder))


def next_to_describe(database: Database, encoder: Encoder, count: int, busy: set[int]) -> dict[int, dict[int, Shot]]:
    rows = database.run(
        "SELECT sighting_id FROM undescribed WHERE encoder = ? ORDER BY 1 LIMIT ?", encoder, count + len(busy)
    )
    return {key: shots_of(database, key) for key in [key for (key,) in rows if key not in busy][:count]}


def save(
    database: Database, sighting: int, shots: list[int], encoder: Encoder, model: str, description: Description
) -> None:
    """Nothing is saved if the sighting's shots changed while it was being described."""
    if {key for (key,) in database.run("SELECT id FROM shots WHERE sighting_id = ?", sighting)} != set(shots):
        return
    templates = (as_bytes(getattr(description, kind)).tobytes() for kind in KINDS)
    own = class_bytes(description.classes).tobytes()
    database.run(
        "INSERT OR REPLACE INTO descriptions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        sighting,
        encoder,
        model,
        own,
        *templates,
    )
    database.run("DELETE FROM undescribed WHERE encoder = ? AND sighting_id = ?", encoder, sighting)
    rows = database.run("SELECT classes FROM descriptions WHERE sighting_id = ?", sighting)
    fused = fuse_classes([np.frombuffer(blob, np.uint8) / np.float32(255) for (blob,) in rows])
    database.update("sightings", sighting, classes=class_bytes(fused).tobytes(), revision=database.next_revision())
