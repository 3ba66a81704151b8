"""Ranking over made-up templates, where the right answer is known."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from roadsight import Models, Query
from roadsight.case.searching import default_methods
from roadsight.search import candidates, ranking
from roadsight.search.adaptation import Adapted
from roadsight.search.filters import passing
from roadsight.search.ranking import rank
from roadsight.search.request import Methods, Request
from roadsight.templates import VIEW, WIDTHS, Description, ProbeTemplates, gallery_of, probabilities, unit

PLAIN = Methods().plain()


def pictures(vehicles, cameras, *, noise=1.0, bias=0.3, seed=0):
    random, vehicles, cameras, made = np.random.default_rng(seed), np.array(vehicles), np.array(cameras), {}
    for encoder, widths in WIDTHS.items():
        draw = lambda count, width: random.normal(size=(count, width))  # noqa: E731
        made[encoder] = [
            unit(
                draw(vehicles.max() + 1, width)[vehicles]
                + bias * draw(cameras.max() + 1, width)[cameras]
                + noise * draw(len(vehicles), width)
            )
            for width in list(widths.values())[:4]
        ]
    classes = probabilities(3 * random.normal(size=(vehicles.max() + 1, VIEW.stop)))[vehicles]
    return [
        ProbeTemplates(
            {encoder: Description(*(kind[row] for kind in own), classes[row]) for encoder, own in made.items()},
            classes[row],
            False,
        )
        for row in range(len(vehicles))
    ]


def ranked(described, cameras, methods=None, **request):
    """The first picture is the probe. Returns places in `described`."""
    asked = Request(request.pop("allowed", np.ones(len(described) - 1, bool)), described[:1], **request)
    return rank(Adapted(gallery_of(described[1:]), np.array(cameras[1:])), asked, methods or Methods())[0] + 1


@pytest.mark.parametrize("vehicles, cameras", [
    ([0, 0, 0, *range(1, 9)], [0, 1, 2, *[1, 2] * 4]),
    ([0, *list(range(40)) * 5], [5, *np.repeat(range(5), 40)]),
    ([0] * 81 + list(range(1, 101)), [0] + [1] * 90 + [2] * 90),
], ids=["ten sightings", "once a camera", "a camera that mostly sees the wanted vehicle"])  # fmt: skip
@pytest.mark.parametrize("seed", range(3))
def test_the_default_steps_keep_every_true_hit_on_top(vehicles, cameras, seed):
    wanted = np.flatnonzero(np.array(vehicles) == 0)[1:]
    top = len(wanted) + len(wanted) // 50  # of eighty noisy copies, the worst may tie with a stranger
    assert set(ranked(pictures(vehicles, cameras, seed=seed), cameras)[:top]) >= set(wanted)


def test_camera_means_undo_a_strong_tint():
    vehicles, cameras = [0, *list(range(100)) * 2], [0, *[0] * 100, *[1] * 100]
    described = pictures(vehicles, cameras, noise=1.4, bias=1.0)
    place = lambda methods: list(ranked(described, cameras, methods)).index(101)  # noqa: E731
    assert place(replace(PLAIN, camera_means=True)) < 5 < place(PLAIN)


def test_half_described_sightings_neither_sink_nor_float():
    described = pictures(range(401), [0] * 401)
    described[201:] = [replace(one, descriptions={"small": one.descriptions["small"]}) for one in described[201:]]
    assert 12 <= (ranked(described, [0] * 401, PLAIN)[:40] > 200).sum() <= 28


@pytest.fixture(scope="module")
def crowd():
    cameras = list(np.arange(6001) % 7)
    described = pictures(np.arange(6001) % 300, cameras)
    return [replace(one, monochrome=row % 23 == 5) for row, one in enumerate(described)], cameras


@pytest.fixture
def few_kept(monkeypatch):
    monkeypatch.setattr(ranking, "SEARCHED_EXACTLY", 5000)
    monkeypatch.setattr(candidates, "FEWEST_KEPT", {"identity": 1200, "shape": 1200})
    monkeypatch.setattr(candidates, "FOR_A_HIT", 1)


@pytest.mark.parametrize("every", [1, 2], ids=["a crowd passes", "few pass"])
@pytest.mark.parametrize("mode", ["identity", "lookalike", "shape"])
def test_the_quick_pass_keeps_the_exact_top_and_repeats_itself(crowd, few_kept, mode, every):
    request = {"mode": mode, "top": 100, "allowed": np.arange(6000) % every == 0}
    quick, again, exact = (ranked(*crowd, Methods(exact=exact), **request) for exact in (False, False, True))
    assert quick.tolist() == again.tolist() and len(set(quick) & set(exact)) >= 99


@pytest.mark.parametrize("pictures_asked", [0, 1])
def test_words_keep_the_exact_top(crowd, few_kept, pictures_asked):
    (described, cameras), words = crowd, crowd[0][77].descriptions["large"].text
    request = Request(np.ones(6001, bool), described[:pictures_asked], words=words, top=100)
    adapted = Adapted(gallery_of(described), np.array(cameras))
    quick, exact = (rank(adapted, request, Methods(exact=exact))[0] for exact in (False, True))
    assert len(set(quick) & set(exact)) >= 99


def test_the_quick_pass_allows_for_a_camera_whose_tint_is_the_opposite_of_the_probes(few_kept):
    cameras = np.arange(6001) % 2
    described = pictures(np.arange(6001) % 301, cameras, bias=1.0)
    assert set(range(301, 6001, 602)) <= set(ranked(described, cameras, top=100))


def test_in_a_crowd_the_shortlist_is_spent_on_rows_that_pass_the_filter(few_kept):
    described = pictures([0] * 301 + list(np.arange(5700) % 500), [0] * 6001, noise=1.2)
    adapted, allowed = Adapted(gallery_of(described[1:]), np.zeros(6000, int)), np.arange(6000) >= 300
    hits = [
        rank(adapted, Request(allowed, described[:1], top=100, context=context), Methods(exact=True))[1].tolist()
        for context in (None, allowed, np.ones(6000, bool))
    ]
    assert hits[0] == hits[1] != hits[2]


@pytest.mark.parametrize("top", [100, 0])
def test_a_narrow_filter_loses_no_hit_and_does_not_score_every_row(crowd, few_kept, monkeypatch, top):
    monkeypatch.setattr(ranking, "ExactScores", spy := Mock(wraps=ranking.ExactScores))
    allowed = np.arange(6000) % 1000 == 7
    assert sorted(ranked(*crowd, allowed=allowed, top=top) - 1) == np.flatnonzero(allowed).tolist()
    assert len(spy.call_args.args[1]) < 2000


def test_what_is_like_a_rejected_hit_sinks():
    described = pictures([0, 0, 1, 1, *range(2, 30)], [0] * 32, noise=0.2, bias=0)
    blend = unit(described[0].descriptions["large"].identity + 1.15 * described[2].descriptions["large"].identity)
    described[0] = described[0].with_template("large", "identity", blend)
    methods = replace(PLAIN, large_weight=1)
    assert ranked(described, [0] * 32, methods)[0] in (2, 3)
    assert ranked(described, [0] * 32, methods, rejected=[described[2]])[0] == 1


def test_mix_mode_ranks_a_sure_colour_above_a_merely_plausible_one():
    described = pictures([0, 0, 0], [0, 0, 0], noise=0)
    described[1].classes[:3], described[2].classes[:3] = [0, 0.7, 0.3], [0, 0.05, 0.95]
    for one in described[1:]:
        one.classes[3:12] = 0
    assert ranked(described, [0, 0, 0], mode="shape", colours=np.eye(12)[2]).tolist() == [2, 1]


@pytest.mark.parametrize("encoders, order", [(("small", "large"), [2, 1]), (("small",), [1, 2])])
def test_a_shared_view_is_discounted_only_for_the_large_encoder(encoders, order):
    described = pictures([0, 0, 0, *range(1, 50)], [0] * 52, noise=0, bias=0)
    for row, view in enumerate((0, 0, 4)):
        classes = np.r_[described[row].classes[: VIEW.start], np.eye(5, dtype=np.float32)[view]]
        described[row] = replace(described[row], classes=classes)
    described = [replace(one, descriptions={name: one.descriptions[name] for name in encoders}) for one in described]
    assert ranked(described, [0] * 52, replace(PLAIN, circumstances=True))[:2].tolist() == order


def test_sunlit_silver_stays_in_a_search_for_silver():
    sunlit, white = pictures([0, 1], [0, 0])
    sunlit.classes[:12], white.classes[:12] = [0, 0.7, 0.3, *[0] * 9], [0, 0.98, 0.02, *[0] * 9]
    level = default_methods(Models()).plausible_colour
    assert passing(gallery_of([sunlit, white]), Query(colours=["silver"]), level).tolist() == [True, False]
