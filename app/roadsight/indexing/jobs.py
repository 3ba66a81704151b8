"""The jobs that workers run: pure functions of picklable arguments, which never touch the case.

Libraries load inside each job, so the process that only hands the jobs out starts quickly.
"""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from roadsight.errors import RoadsightError, UnreadableError
from roadsight.networks.models import Models
from roadsight.records import Scanned, Shot, Stretch, Survey
from roadsight.templates import Description, Encoder

LARGEST_KEPT_FILE = 200_000  # bytes; a crop's own file is its shot, unless it is a whole photo


@dataclass(frozen=True, slots=True)
class ScannedStill:
    sha256: str
    taken: datetime | None
    scanned: Scanned


def survey_video(path: Path, rate: float | None) -> Survey:
    from roadsight.footage.survey import survey

    return survey(path, rate)


def scan_video(path: Path, stretch: Stretch, models: Models) -> Scanned:
    from roadsight.scan.stretch import scan_stretch

    return scan_stretch(path, stretch, models.detector())


def scan_stills(paths: list[Path], models: Models | None) -> list[ScannedStill | str]:
    """With no models each still is one vehicle. A still that cannot be read gives the cause."""
    from roadsight.footage.stills import read_picture, taken_at
    from roadsight.scan.still import scan_still

    results: list[ScannedStill | str] = []
    for path in paths:
        try:
            picture, data = read_picture(path), path.read_bytes()
        except (UnreadableError, OSError) as error:
            results.append(str(error))
            continue
        plain = data.startswith(b"\xff\xd8") and b"Exif" not in data and len(data) <= LARGEST_KEPT_FILE
        scanned = scan_still(picture, models.detector() if models else None, data if plain else None)
        results.append(ScannedStill(hashlib.sha256(data).hexdigest(), taken_at(data), scanned))
    return results


def describe_shots(sightings: list[list[Shot]], encoder: Encoder, model: str, models: Models) -> list[Description]:
    from roadsight.footage.stills import read_picture
    from roadsight.indexing.describe import describe

    if models.encoder_hashes()[encoder] != model:
        raise RoadsightError("A worker has other models than this computer. Install the same Roadsight on each.")
    return describe([[read_picture(shot.jpeg) for shot in shots] for shots in sightings], encoder, models)


def device_in_use() -> str:
    from roadsight.networks.runtime import device

    return str(device())
