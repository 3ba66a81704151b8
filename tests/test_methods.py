"""Each method from the papers, against an example worked by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsight.evaluation.measures import FALSE_ACCEPT_RATES, Outcome, roc, summary
from roadsight.search.adaptation import camera_means, circumstantial, commonness, track_whitening
from roadsight.search.fast_scan import FastScan
from roadsight.search.fusion import lookalike, multi_probe
from roadsight.search.neighbours import average_linkage, dbscan, diffusion, k_reciprocal, query_expansion
from roadsight.search.scoring import Scorer
from roadsight.search.sketches import trait_sketch
from roadsight.search.tracks import rerank_by_track, temporal_attention, temporal_pooling
from roadsight.templates import as_bytes, as_sketch, unit


def at_angles(*degrees):
    return np.float32([[np.cos(angle), np.sin(angle)] for angle in np.radians(degrees)])


def test_multi_probe_takes_the_best_view():
    assert multi_probe([np.array([0.9, 0.1]), np.array([0.2, 0.6])]).tolist() == [0.9, 0.6]


def test_lookalike_is_a_weighted_sum():
    assert lookalike(np.array([0.8, 0.4]), np.array([0.0, 1.0]), 0.25) == pytest.approx([0.6, 0.55])


def test_the_encoders_are_summed_and_a_monochrome_pair_is_compared_in_grey():
    table = {("identity", "small"): 0.2, ("identity", "large"): 0.6, ("grey", "small"): 0.1, ("grey", "large"): 0.9}
    scores = Scorer("identity", 0.75)(
        lambda *key: np.full(4, table[key]), np.array([1, 1, 0, 0], bool), np.array([0, 1, 0, 1], bool)
    )
    assert scores == pytest.approx([0.5, 0.7, 0.2, 0.1])


def test_a_half_described_row_is_put_on_the_scale_of_the_rest():
    small, large = np.r_[np.linspace(0.5, 0.9, 12), 0.7], np.r_[np.linspace(-0.4, 0.4, 12), 0]
    scorer, sides = Scorer("shape", 1.0), (np.arange(13) < 12, np.zeros(13, bool))
    scorer.calibrate(products := lambda kind, encoder: large if encoder == "large" else small, *sides)
    assert scorer.scales["shape", False] == pytest.approx((2, -1.4))
    assert scorer(products, *sides)[-1] == pytest.approx(0, abs=1e-6)


def test_temporal_pooling_averages_forwards_within_a_track():
    pooled = temporal_pooling(at_angles(0, 90, 180, 30), np.array([0, 0, 0, 1]), length=2)
    assert pooled == pytest.approx(at_angles(45, 135, 180, 30), abs=1e-6)


def test_temporal_attention_is_a_softmax():
    assert temporal_attention(np.eye(2), np.log([3, 1])) == pytest.approx([0.75, 0.25])


def test_dbscan_chains_near_points_and_expansion_takes_each_clusters_mean():
    points = at_angles(0, 20, 40, 120)  # 20 degrees is a distance of 0.35, and 40 is 0.68
    assert dbscan(points, 0.5).tolist() == [0, 0, 0, 3]
    assert query_expansion(points, 0.5) == pytest.approx(at_angles(20, 20, 20, 120), abs=1e-6)


def test_k_reciprocal_prefers_a_mutual_neighbour():
    # The probe and row 1 choose each other. Row 2 is nearly as close, but it chooses row 3.
    similarity = np.float32([[1, 0.8, 0.7, 0], [0.8, 1, 0, 0], [0.7, 0, 1, 0.9], [0, 0, 0.9, 1]])
    # The encodings are (1, w) and (w, 1) over their sum, so the Jaccard similarity is w = exp(-0.4).
    assert k_reciprocal(similarity, k1=1, k2=1) == pytest.approx([1, np.exp(-0.4), 0, 0])


def test_diffusion_draws_mutual_neighbours_together():
    # Two linked templates become a + b / 2 and b + a / 2. At 60 degrees apart, their cosine is 13 / 14.
    points = at_angles(0, 60, 170, 180)
    assert diffusion(points @ points.T, 2, reach=0.5) == pytest.approx([1, 13 / 14, 0, 0], abs=0.01)


def test_average_linkage_scores_a_row_with_its_cluster():
    # Rows 2 and 3 join at 0.9, and the probe and row 1 at 0.8. The pairs join at the mean of 0.1, 0.2, 0.4 and 0.5.
    similarity = np.float32([[1, 0.8, 0.1, 0.2], [0.8, 1, 0.4, 0.5], [0.1, 0.4, 1, 0.9], [0.2, 0.5, 0.9, 1]])
    assert average_linkage(similarity) == pytest.approx([1, 0.8, 0.3, 0.3])


def test_commonness_is_capped_for_a_vehicle_that_is_often_seen():
    # The two nearest of twenty count: 0.1, 0.35, and 0.9 capped to 0.45. Their mean is 0.3.
    with_sample = np.zeros((3, 20), np.float32)
    with_sample[:, :2] = [[0.1, 0.1], [0.3, 0.4], [0.9, 0.9]]
    assert commonness(with_sample) == pytest.approx([-0.2, 0.05, 0.15])


def test_a_shared_view_and_a_shared_camera_are_discounted():
    fronts_and_a_rear = np.eye(5)[[0, 0, 4, 4]]
    assert circumstantial(fronts_and_a_rear, np.array([7, 8, 7, 8]))[0] == pytest.approx([0.12, 0.04, 0.06, -0.02])


@pytest.mark.parametrize("width, first_bytes", [(100, [0b11_10_01_00, 0b10_10_10_10]), (36, [0x70, 0xA9])])
def test_a_sketch_holds_a_wide_template_in_four_levels_and_a_narrow_one_in_sixteen(width, first_bytes):
    # A level is 200 / sqrt(100), or 20; or a third of 200 / sqrt(36), or 11.1.
    assert as_sketch(np.int8([[-127, -5, 19, 25] + [0] * (width - 4)]))[0, :2].tolist() == first_bytes


def test_a_trait_is_held_in_sixteen_steps_from_its_least_to_its_most():
    codes, steps = trait_sketch(np.float32([[-1, 2, 0], [0, 0, 30]]))
    assert codes.tolist() == [[0], [15], [5 + 16 * 15]] and steps == pytest.approx([0.2, 2])


@given(st.integers(0, 10**6), st.integers(200, 3000), st.floats(0.05, 1))
def test_a_fast_scan_finds_the_best_rows_that_pass_a_filter(seed, size, share):
    random = np.random.default_rng(seed)
    stored, probe = as_bytes(unit(random.normal(size=(size, 100)))), unit(random.normal(size=100))
    among = random.random(size) < share
    among[-10:] = True
    scan, scores = FastScan([as_sketch(stored)]), ((stored // 20).clip(-2, 1) @ probe) / 10
    scan.best(probe / 10, ~among | (np.arange(size) < 10), 10)  # must leave no mark on the next
    rows = scan.best(probe / 10, among, 10)
    assert among[rows].all() and len(set(rows)) == 10
    assert scores[rows].min() > np.sort(scores[among])[-10] - 0.04  # faiss rounds the weights


@pytest.mark.parametrize(
    "method, order",
    [("first", [0, 4, 5, 1, 2, 3, 6, 7]), ("share", [1, 2, 3, 6, 0, 4, 5, 7]), ("pruned", [1, 2, 3, 6, 0, 4, 5, 7])],
)
def test_re_ranking_by_track(method, order):
    # In the top four: a third of track 0, all of track 1, and half of track 2.
    assert rerank_by_track(np.arange(8), np.array([0, 1, 1, 2, 0, 0, 2, 3]), method, top=4).tolist() == order


def test_pruning_leaves_the_weakest_tracks_other_pictures_where_they_were():
    tracks = np.array([0, 1, 2, 3, 0])
    assert [rerank_by_track(np.arange(5), tracks, method, top=3).tolist() for method in ("share", "pruned")] == [
        [1, 2, 0, 4, 3],
        [1, 2, 0, 3, 4],
    ]


def test_a_cameras_mean_is_trusted_by_its_count():
    # Camera 0 sees thirty vehicles, so half of its own mean counts. Camera 1 sees one vehicle forty times: one vote.
    templates = np.eye(31, dtype=np.float32)[[*range(30), *[30] * 40]]
    means = camera_means(templates, np.array([0] * 30 + [1] * 40), 3)
    shared = (31 - 10) / (31 + 10) / 31
    assert means[0] == pytest.approx([(shared + 1 / 30) / 2] * 30 + [shared / 2])
    assert means[1:] == pytest.approx(np.full((3, 31), shared))


def test_track_whitening_damps_only_the_direction_that_drifts():
    # Trust is a half, and the first axis has twice the mean variance: 1 / sqrt(1 + 0.5 * 0.5 * 2).
    assert track_whitening(np.tile(np.float32([1, 0]), (300, 1))) == pytest.approx(np.diag([1.5**-0.5, 1]))


def test_average_precision_and_cmc():
    right = np.zeros(200, bool)
    right[[1, 3, 149]] = True
    figures = summary([Outcome.of(right), Outcome.of(np.array([True]))])
    assert (figures["mAP"], figures["mAP_top100"], figures["rank1"], figures["rank5"]) == (67.0, 66.7, 50, 100)


def test_roc():
    rates = roc(np.float32([0.95, 0.85, 0.05]), np.arange(10, dtype=np.float32) / 10)
    assert rates[[0, np.searchsorted(FALSE_ACCEPT_RATES, 0.11), -1]] == pytest.approx([1 / 3, 2 / 3, 1])


@given(st.integers(0, 10**6), st.integers(2, 40), st.sampled_from(["share", "first", "pruned"]))
def test_re_ranking_loses_nothing_and_jaccard_stays_in_range(seed, count, method):
    random = np.random.default_rng(seed)
    points = unit(random.normal(size=(count, 8)))
    assert sorted(rerank_by_track(random.permutation(count), random.integers(0, 6, count), method, top=5)) == list(
        range(count)
    )
    jaccard = k_reciprocal(points @ points.T, 6, 2)
    assert jaccard[0] == pytest.approx(1, abs=1e-5) and jaccard.min() >= 0 and jaccard.max() <= 1 + 1e-5
