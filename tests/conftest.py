import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import Image

from drawing import TRAFFIC, Car, portrait, write_video
from roadsight import Case, IndexOptions, Query
from roadsight.networks import download

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["TZ"] = "UTC"
settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.register_profile("fuzz", max_examples=5000, deadline=None, database=None)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
FAST = IndexOptions(fast=True)


def sightings(case, **filters):
    return [hit.sighting for hit in case.search(Query(top=0, **filters), log=False)]


def fingerprint(case):
    """Everything about the sightings but their ids, which follow the order in which jobs finish."""
    return sorted(
        (
            Path(s.source.path).name,
            s.first,
            s.last,
            s.seconds,
            s.box,
            s.classes,
            [(d.seconds, d.box) for d in case.detections(s.id)],
        )
        for s in sightings(case)
    )


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real footage in ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def large_model():
    download.fetch(download.cache_folder(), lambda *done: None)


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    """Two cameras. The red car passes the gate, and five minutes later the yard, where a white car is parked."""
    folder = tmp_path_factory.mktemp("street")
    write_video(folder / "gate" / "20240305142200.mp4", TRAFFIC)
    write_video(folder / "yard" / "20240305142700.mp4", (Car("white", parked=0.1, lane=0.5), Car("red", 1, 4, 0.85)))
    return folder


@pytest.fixture(scope="session")
def indexed_street(street, tmp_path_factory):
    with Case.open(tmp_path_factory.mktemp("cases") / "street.roadsight", create=True) as case:
        case.index([street], FAST)
    return case.folder


@pytest.fixture
def case(indexed_street, tmp_path):
    with Case.open(shutil.copytree(indexed_street, tmp_path / "street.roadsight")) as opened:
        yield opened


@pytest.fixture
def empty_case(tmp_path):
    with Case.open(tmp_path / "empty.roadsight", create=True) as opened:
        yield opened


@pytest.fixture
def red_car(tmp_path):
    Image.fromarray(portrait("red")).save(file := tmp_path / "red.png")
    return file
