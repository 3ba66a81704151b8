from datetime import datetime
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsight.footage.names import camera_of, proven_order, rate_of, start_of

ROOT = PurePosixPath("/evidence")


@pytest.mark.parametrize("name, camera, start", [
    ("dock/ch03_20230711090501.mp4", "dock ch03", "2023-07-11T09:05:01"),
    ("dock/NVR_ch4_main_20230711090501_20230711100000.dav", "dock ch4", "2023-07-11T09:05:01"),
    ("forecourt_20230711090501_20230711091501.mp4", "forecourt", "2023-07-11T09:05:01"),
    ("till/2023-07-11/09.05.01-09.15.00[M][0@0][0].dav", "till", "2023-07-11T09:05:01"),
    ("till/2023-07-11/dav/09/09.05.01-09.15.00[R][0@0][0].dav", "till", "2023-07-11T09:05:01"),
    ("till/2023/07/11/090501.mp4", "till", "2023-07-11T09:05:01"),
    ("Back Lane - 7-21-2023, 12.05.01am.mp4", "Back Lane", "2023-07-21T00:05:01"),
    ("Back Lane - 7-21-2023, 9.05.01pm.mp4", "Back Lane", "2023-07-21T21:05:01"),
    ("Hof 21.07.2023 09-05-01.avi", "Hof", "2023-07-21T09:05:01"),
    ("porch/1689066301-1689066901.mp4", "porch", "2023-07-11T09:05:01+00:00"),
    ("porch/1689066301250.mp4", "porch", "2023-07-11T09:05:01.250+00:00"),
    ("shed/P230711_090501_090515.264", "shed", "2023-07-11T09:05:01"),
    ("shed/20230711T090501-0500.mkv", "shed", "2023-07-11T09:05:01-05:00"),
    ("shed/2023-07-11T09:05:01Z.mkv", "shed", "2023-07-11T09:05:01+00:00"),
    ("bridge_20230711_0905-1000.mp4", "bridge", "2023-07-11T09:05:00"),
    ("北门/crossing_FR15_2023-07-11_09-05-01.H264", "北门", "2023-07-11T09:05:01"),
    ("2023-07-11 09.05.01.mkv", "evidence", "2023-07-11T09:05:01"),
    ("phone/IMG_0007.MOV", "phone", None),
    ("motorway-720p.mp4", "motorway-720p", None),
    ("till/2023-07-11/clip.mp4", "till", None),
    ("cam_20231345990000.mp4", "cam_20231345990000", None),
])  # fmt: skip
def test_camera_and_start_are_read_from_the_path(name, camera, start):
    assert camera_of(ROOT / name, ROOT, still=False) == camera
    assert start_of(ROOT / name, None).moment == (start and datetime.fromisoformat(start))


def test_a_still_belongs_to_its_folder():
    assert camera_of(ROOT / "ch01_20230711090501.jpg", ROOT, still=True) == "evidence"


def test_an_ambiguous_date_is_asked_about_unless_a_neighbour_proves_the_order():
    unsure, proof, opposite = (ROOT / f"Gate {day}-2023 9.05.01.mp4" for day in ("7-11", "7-21", "21-7"))
    assert start_of(unsure, proven_order([unsure])).ambiguous
    assert start_of(unsure, proven_order([unsure, proof])).moment == datetime(2023, 7, 11, 9, 5, 1)
    assert start_of(unsure, proven_order([unsure, opposite])).moment == datetime(2023, 11, 7, 9, 5, 1)
    assert proven_order([proof, opposite]) is None
    assert start_of(ROOT / "Gate 7-7-2023 9.05.01.mp4", None).moment == datetime(2023, 7, 7, 9, 5, 1)


@pytest.mark.parametrize(
    "name, rate", [("a_FR20_b.h264", 20), ("a 12.5fps.h264", 12.5), ("FRONT1.h264", None), ("FR0.264", None)]
)
def test_rate_is_read_from_the_name(name, rate):
    assert rate_of(ROOT / name) == rate


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(["%Y%m%d%H%M%S", "%Y-%m-%d_%H-%M-%S", "%Y%m%d_%H%M%S", "%Y.%m.%d %H.%M.%S", "%Y%m%dT%H%M%S"]),
)
def test_any_written_time_is_read_back(moment, form):
    path = ROOT / f"yard_{moment:{form}}.mp4"
    assert (start_of(path, None).moment, camera_of(path, ROOT, still=False)) == (moment.replace(microsecond=0), "yard")


@given(
    st.lists(st.sampled_from([*"0123456789-_.:T+Z /", "2023", "0711", "pm", "ch1", "é", "٣"]), max_size=24).map("".join)
)
def test_any_name_gives_a_camera_and_no_error(name):
    path = PurePosixPath(f"/evidence/x{name}.mp4")
    assert camera_of(path, ROOT, still=False)
    assert not ((start := start_of(path, None)).ambiguous and start.moment)
