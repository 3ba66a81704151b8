"""One vehicle is one sighting, with a good best shot."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from conftest import FAST, sightings
from drawing import Car, portrait, scene, write_video
from roadsight import Case, Query
from roadsight.boxes import Detections, iou
from roadsight.bundled import MODELS
from roadsight.footage.survey import survey
from roadsight.networks.detector import Detector
from roadsight.records import Track
from roadsight.scan.appearance import is_mostly_flat
from roadsight.scan.linking import chains
from roadsight.scan.motion import cheapest_pairs
from roadsight.scan.shots import promise, steadiness, wholeness
from roadsight.scan.stretch import scan_stretch
from roadsight.scan.tracker import Tracker

PASSING = [Car("blue", start, start + 3, 0.76, width=0.3) for start in (3, 9, 15)]


def infrared(picture, seconds):
    grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return (
        cv2.putText(grey, "CAM 1", (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 0, 0), 2) if seconds > 4 else picture
    )


def clock_and_noise(picture, seconds):
    noisy = (
        (picture + np.random.default_rng(round(seconds * 100)).normal(0, 4, picture.shape))
        .clip(0, 255)
        .astype(np.uint8)
    )
    return cv2.putText(
        noisy, f"2024-03-05 14:22:{int(seconds):02}", (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,) * 3, 2
    )


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanning") / "footage"
    write_video(folder / "hidden.mp4", [Car("red", parked=0.4), *PASSING], 20, rate=10)
    write_video(folder / "brief.mp4", [Car("red", 1.03, 1.53)], 3)
    write_video(folder / "cut.mp4", [Car("yellow", 3.5, 7)], 20, rate=10)
    write_video(folder / "empty.mp4", [], 8, rate=10, alter=clock_and_noise)
    write_video(folder / "dusk.mp4", [Car("red", 0.5, 3.5), Car("yellow", 5, 8)], 9, rate=10, alter=infrared)
    write_video(
        folder / "triggered.mkv", [Car("red", 0, 3), Car("blue", 60, 63)], times=np.r_[0:30, 600:630] / 10, rate=10
    )
    for number, start in enumerate(("142200", "142206", "142212", "150000")):
        write_video(
            folder / "bay" / f"20240305{start}.mp4",
            [Car("white", parked=0.3), Car("blue", 1, 4, 0.98)],
            6,
            rate=10,
            options={"crf": str(20 + number)},
        )
    Image.fromarray(scene([Car("red", parked=0.1), Car("blue", parked=0.6, width=0.3)])).save(folder / "still.png")
    with Case.open(folder.parent / "case", create=True) as opened:
        opened.index([folder], FAST)
        yield opened


def test_a_parked_vehicle_is_one_sighting_however_often_it_is_hidden(case):
    (parked,) = sightings(case, cameras=["hidden"], motion="parked")
    assert (parked.colour, parked.first, round(parked.last, 1)) == ("red", 0, 19.9)
    assert iou(np.array([parked.box]), np.array([car.box(parked.seconds) for car in PASSING])).max() < 0.05
    assert [seen.colour for seen in sightings(case, cameras=["hidden"], motion="moving")] == ["blue"] * 3


def test_a_parked_vehicle_is_one_sighting_across_consecutive_files_but_not_across_a_break(case):
    parked = sightings(case, cameras=["bay"], motion="parked")
    assert [round(seen.last - seen.first, 1) for seen in parked] == [17.9, 5.9]
    assert len({detection.source_id for detection in case.detections(parked[0].id)}) == 3
    assert len(sightings(case, cameras=["bay"], motion="moving")) == 4


def test_half_a_second_in_view_is_enough(case):
    assert [seen.colour for seen in sightings(case, cameras=["brief"])] == ["red"]


def test_a_vehicle_that_crosses_a_cut_is_one_sighting_with_a_whole_best_shot(case):
    (seen,) = sightings(case, cameras=["cut"])
    assert seen.first < 4.3 and seen.last > 6.2
    assert seen.box[0] > 2 and seen.box[0] + seen.box[2] < 638
    times = [detection.seconds for detection in case.detections(seen.id)]
    assert times == sorted(set(times))


def test_noise_and_a_burnt_in_clock_are_not_vehicles(case):
    assert sightings(case, cameras=["empty"]) == []


def test_infrared_has_no_colour_and_no_colour_filter_hides_it(case):
    day, night = sightings(case, cameras=["dusk"])
    assert (day.colour, night.colour) == ("red", "unknown")
    assert [seen.id for seen in sightings(case, cameras=["dusk"], colours=["green"])] == [night.id]
    assert [seen.id for seen in sightings(case, cameras=["dusk"], not_colours=["red", "white", "grey", "silver"])] == [
        night.id
    ]


def test_a_motion_triggered_gap_keeps_its_length_and_shows_in_the_coverage(case):
    red, blue = sightings(case, cameras=["triggered"])
    assert 0 < red.seconds < 3 and 60 < blue.seconds < 63
    assert np.allclose(case.coverage()[red.source.id], [(0, 3), (60, 63)], atol=0.15)


def test_a_still_gives_each_vehicle_and_a_street_photo_probes_with_the_largest(case):
    found = sightings(case, cameras=["footage"])
    assert sorted(seen.colour for seen in found) == ["blue", "red"]
    probe = case.probe(found[0].source.path)
    assert len(probe.vehicles) == 2 and probe.box[0] > 350
    assert case.search(Query([probe], cameras=["footage"]))[0].sighting.colour == "blue"


def followed(frames):
    """Tracks of boxes that all look alike. A frame is rows of x, y, width, height and score."""
    tracker = Tracker()
    for number, rows in enumerate(map(np.float32, frames)):
        found = Detections(rows[:, :4], rows[:, 4])
        tracker.update(number / 5, (640, 360), found, np.ones(len(rows), bool), np.zeros((len(rows), 75), np.float32))
    return tracker.finish()


def test_a_vehicle_that_enters_where_another_is_leaving_gets_its_own_track():
    leaving = [[[x, 0.5, min(0.2, 1 - x), 0.15, 0.8]] for x in (0.7, 0.75, 0.8, 0.85, 0.9, 0.95)]
    entering = [[[x, 0.48, 1 - x, 0.22, 0.8]] for x in (0.94, 0.89, 0.84)]
    assert [len(track.rows) for track in followed(leaving + entering)] == [6, 3]


def test_a_second_box_on_a_vehicle_starts_no_track_but_a_vehicle_that_comes_out_from_behind_does():
    front = [0.4, 0.4, 0.2, 0.2, 0.8]
    assert len(followed([[front, [0.4, 0.33, 0.2, 0.2, 0.4]]] * 5)) == 1
    assert len(followed([[front, [0.4, y, 0.2, 0.2, 0.4]] for y in (0.33, 0.31, 0.29, 0.27, 0.25)])) == 2


def test_a_faint_box_inside_a_sure_one_is_a_part_but_a_sure_one_is_a_vehicle_in_front():
    bus = [0.2, 0.2, 0.5, 0.4, 0.9]
    assert [len(followed([[bus, [0.22, 0.45, 0.15, 0.18, score]]] * 3)) for score in (0.3, 0.7)] == [1, 2]


@pytest.mark.parametrize("last_of_the_first, chained", [(1.4, [[0, 1]]), (3, [[0], [1]])])
def test_a_track_that_takes_a_vehicle_over_is_joined_to_the_one_that_it_ends(last_of_the_first, chained):
    def track(first, last, width):
        rows = [[t, 0.1 + t / 10, 0.4, width, 0.1, 0.7, 640, 360] for t in np.arange(first, last + 0.1, 0.2)]
        return Track(np.array(rows), np.zeros((2, 75), np.float32), True, [])

    assert chains([track(0, last_of_the_first, 0.2), track(1, 4, 0.3)]) == chained


def test_frames_in_batches_as_on_a_gpu_give_the_same_tracks(tmp_path):
    video = write_video(tmp_path / "street.mp4", [Car("red", 0.2, 2.2), Car("blue", 2.5, 4.5)], 4.8, rate=10)
    detector, spans = Detector(MODELS / "detector.onnx"), []
    for detector.batch in (1, 8):
        tracks = scan_stretch(video, survey(video).stretches[0], detector).tracks
        spans.append([track.span for track in tracks if track.convincing])
    assert len(spans[0]) == 2 and np.allclose(*spans, atol=0.21)


def test_a_road_marking_is_mostly_flat_and_a_car_in_fog_is_not():
    assert is_mostly_flat(scene([])[200:280, 530:600]) and not is_mostly_flat(portrait("white") // 8 + 180)


def test_a_box_behind_another_promises_less():
    boxes = np.float32([[0.1, 0.1, 0.2, 0.2], [0.6, 0.1, 0.2, 0.2], [0.6, 0.2, 0.2, 0.2]])
    assert promise(Detections(boxes, np.ones(3, np.float32)), (100, 100)) == pytest.approx([20, 10, 20])


@pytest.mark.parametrize("box, others, share", [
    ([0.4, 0.4, 0.1, 0.1], [], 1),
    ([0, 0.4, 0.2, 0.1], [], 0.4),
    ([0, 0.4, 0.2, 0.1], [[0.1, 0.4, 0.16, 0.08]], 0.97),
    ([0, 0.4, 0.1, 0.1], [[0.1, 0.4, 0.2, 0.1]], 0.485),
    ([0, 0.4, 0.1, 0.1], [[0, 0.4, 0.1, 0.1]], 0.4),
], ids=["inside", "never seen whole", "only touching", "half out", "parked half out"])  # fmt: skip
def test_a_box_at_the_edge_counts_by_how_much_of_its_vehicle_is_in_view(box, others, share):
    assert wholeness(box, others) == pytest.approx(share)


def test_a_box_that_outgrows_its_track_counts_for_less():
    assert steadiness([0, 0, 0.23, 0.1], [[0, 0, 0.1, 0.1]] * 2) == pytest.approx(0.5**0.8)
    assert steadiness([0, 0, 0.23, 0.1], [[0, 0, 0.1, 0.1], [0, 0, 0.25, 0.1]]) == 1


@given(st.integers(0, 10**6), st.integers(0, 6), st.integers(0, 6))
def test_pairing_uses_nothing_twice_and_leaves_no_cheap_pair(seed, rows, columns):
    costs = np.random.default_rng(seed).random((rows, columns))
    pairs = dict(cheapest_pairs(costs, 0.5))
    assert len(set(pairs.values())) == len(pairs) and all(costs[pair] < 0.5 for pair in pairs.items())
    assert all(row in pairs or column in pairs.values() for row, column in np.argwhere(costs < 0.5))
