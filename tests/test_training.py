import json

import numpy as np
import pytest
import torch
from PIL import Image

from drawing import PAINT, Car, portrait, scene
from roadsight import Models
from roadsight.errors import WrongCallError
from roadsight.networks.runtime import open_session
from roadsight.networks.siglip import vision_graph
from roadsight.networks.towers import adapted_weights, as_pixels, square
from roadsight.templates import unit
from roadsight.training import colour_filter, keypoints, losses
from roadsight.training.crops import gather
from roadsight.training.detector_network import DetectorNetwork
from roadsight.training.features import copies_of
from roadsight.training.large_network import AdaptedTower
from roadsight.training.loop import as_batch, optimise
from roadsight.training.pipeline import train_models
from roadsight.training.projections import whitening
from roadsight.training.recipe import read_data
from roadsight.training.small_network import SMALL_SIDE, Trunk

POINTS, LABELS = torch.tensor([[0.0], [1.0], [1.5], [4.0]]), torch.tensor([0, 0, 1, 1])
HARDEST = np.array([1 - 1.5, 1 - 0.5, 2.5 - 0.5, 2.5 - 3])  # farthest positive less nearest negative


def test_hard_margin_triplet():
    assert losses.hard_margin_triplet(POINTS, LABELS).item() == pytest.approx((0 + 0.8 + 2.3 + 0) / 4)


def test_soft_margin_triplet():
    assert losses.soft_margin_triplet(POINTS, LABELS).item() == pytest.approx(np.log1p(np.exp(HARDEST)).mean())


def test_label_smoothing():
    loss = losses.label_smoothing(torch.tensor([[0.8, 0.2]]).log(), torch.tensor([0]))
    assert loss.item() == pytest.approx(-0.95 * np.log(0.8) - 0.05 * np.log(0.2))


def test_additive_margin():
    loss = losses.additive_margin(torch.tensor([[4.0, 3.0]]), 2 * torch.eye(2), torch.tensor([0]))
    assert loss.item() == pytest.approx(np.log1p(np.exp(16 * (0.6 - (0.8 - 0.15)))), rel=1e-4)


def test_same_neighbours():
    # The teacher finds the bank's two templates equally near. The guess is 0.2 nearer to the first.
    loss = losses.same_neighbours(torch.tensor([[4.0, 3.0]]), torch.tensor([[1.0, 1.0]]), torch.eye(2))
    first = 1 / (1 + np.exp(-14 * 0.2))
    assert loss.item() == pytest.approx(0.5 * np.log(0.5 / first) + 0.5 * np.log(0.5 / (1 - first)), rel=1e-4)


def test_a_colour_filter_gets_the_lowest_level_that_is_pure_enough():
    odds, truth = np.float32([0.9] * 6 + [0.12, 0.12, 0.17, 0.22]), np.arange(10) < 7
    assert colour_filter.lowest_pure_level(odds, truth) == 0.2
    assert colour_filter.kept_and_pure(odds, truth, 0.2) == (85.7, 85.7)


def test_adapters_change_the_onnx_tower_as_they_do_the_torch_one(large_model):
    torch.manual_seed(0)
    tower, crop = AdaptedTower(), square(portrait("red"), 224)
    with torch.no_grad():
        frozen = tower(as_batch([crop], torch.device("cpu"))).numpy()
        for name, part in tower.named_parameters():
            if name.endswith(".up"):
                part.normal_(0, 0.03)
        adapted = tower(as_batch([crop], torch.device("cpu"))).numpy()
    session = open_session(vision_graph(adapted_weights(tower.adapters()), None))
    exported = unit(session.run(None, {"pixels": as_pixels([crop], 224)})[0])
    assert (exported * adapted).sum(axis=2).min() > 0.998 > 0.98 > (exported * frozen).sum(axis=2).min()


def test_a_batch_has_as_many_crops_of_each_identity():
    rows = losses.balanced_batch(
        [[0, 1], [10, 11, 12, 13, 14], [20, 21, 22]], np.ones(3), 2, 4, np.random.default_rng(0)
    )
    assert (
        len({row // 10 for row in rows[:4]}) == len({row // 10 for row in rows[4:]}) == 1
        and rows[0] // 10 != rows[4] // 10
    )


def test_orientation_changes_sign_when_a_surface_is_seen_from_behind():
    points = torch.zeros(1, 20, 2)
    points[0, keypoints.SURFACES["roof"]] = torch.tensor([[0, 0], [0.5, 0], [0.5, 0.4], [0, 0.4]])
    roofs = [
        keypoints.orientation(own, torch.ones(1, 20))[0, 2].item() for own in (points, points[:, keypoints.MIRRORED])
    ]
    assert roofs == pytest.approx([0.2, -0.2])


def test_whitening_keeps_the_axis_that_tells_labels_apart():
    rows = np.float32([[-9, 1], [9, 1], [-9, -1], [9, -1]])
    head = whitening(rows, np.array(list("aabb")), *[np.ones(4, np.float32)] * 2, width=1, shrink=0.01)
    assert np.abs(head.ravel()) == pytest.approx([0, 1, 0], abs=1e-5)


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    def train(name, stop=None):
        def loss(random, step):
            if step == stop:
                raise KeyboardInterrupt
            return {"error": (model(torch.tensor(random.normal(size=(4, 2)), dtype=torch.float32)) - 1).square().mean()}

        torch.manual_seed(0)
        optimise(model := torch.nn.Linear(2, 1), loss, tmp_path / name, steps=270, rate=0.01, seed=3)
        return model.weight.tolist()

    with pytest.raises(KeyboardInterrupt):
        train("broken.pt", stop=260)
    assert train("broken.pt") == train("whole.pt")


def recipe_with_views(folder, rows):
    (folder / "cars/red").mkdir(parents=True)
    for name in "ab":
        Image.fromarray(portrait("red")).save(folder / f"cars/red/{name}.jpg")
    (folder / "views.csv").write_text(f"set,file,view\n{rows}\n")
    (recipe := folder / "recipe.toml").write_text(
        'views = "views.csv"\n[[set]]\nname = "cars"\nkind = "colours"\npath = "cars"\nlooks = { grey = 1 }'
    )
    return read_data([recipe], None)[0]


def test_a_crop_in_the_recipes_table_of_views_is_labelled_and_always_learned_from(tmp_path):
    data = recipe_with_views(tmp_path, "cars,red\\b.jpg,Side\nvans,red/a.jpg,rear")
    copies = copies_of(gather(data, tmp_path), data)
    assert sorted((copy.crop.file.stem, copy.crop.view, copy.look) for copy in copies) == [
        ("a", "", "grey"),
        ("b", "side", "clean"),
        ("b", "side", "grey"),
        ("b", "side", "poor"),
    ]


@pytest.mark.parametrize("row, cause", [("cars,red/a.jpg,top", "one of front"), ("cars,red/c.jpg,side", "not a crop")])
def test_a_view_that_cannot_be_used_is_refused(tmp_path, row, cause):
    with pytest.raises(WrongCallError, match=cause):
        gather(recipe_with_views(tmp_path, row), tmp_path)


def test_a_few_steps_give_models_on_which_onnx_and_torch_agree(tmp_path, large_model):
    for folder in ("boxes/images", "boxes/labels", "crops"):
        (tmp_path / folder).mkdir(parents=True)
    rows = ["file,vehicle,camera,colour"]
    for number, colour in enumerate(PAINT):
        x, y, width, height = np.divide((car := Car(colour, parked=0.1 * number + 0.1)).box(0), [640, 360] * 2)
        Image.fromarray(scene([car])).save(tmp_path / f"boxes/images/{colour}.jpg")
        (tmp_path / f"boxes/labels/{colour}.txt").write_text(f"0 {x + width / 2} {y + height / 2} {width} {height}\n")
        for camera in (1, 2):
            Image.fromarray(portrait(colour)[camera::2, ::2].copy()).save(tmp_path / f"crops/{colour}{camera}.jpg")
            rows.append(f"{colour}{camera}.jpg,{colour},{camera},{colour}")
    (tmp_path / "crops/labels.csv").write_text("\n".join(rows))
    train_models(
        read_data([tmp_path / "boxes", tmp_path / "crops"], None),
        out := tmp_path / "out",
        detector_steps=2,
        encoder_steps=3,
        adapter_steps=1,
        seed=0,
    )
    images = torch.rand(1, 3, SMALL_SIDE, SMALL_SIDE)
    for name, network, prefix, output, pick in (
        ("detector", DetectorNetwork(), "module.", 0, lambda seen: seen),
        ("small-encoder", Trunk(), "module.trunk.", 3, lambda seen: seen["classes"]),
    ):
        saved = torch.load(out / "work" / f"{name}.pt")["average"]
        network.load_state_dict(
            {key.removeprefix(prefix): value for key, value in saved.items() if key.startswith(prefix)}
        )
        exported = open_session(out / f"{name}.onnx").run(None, {"images": images.numpy()})[output]
        assert exported == pytest.approx(pick(network.eval()(images)).detach().numpy(), rel=1e-3, abs=1e-2)
        assert "| boxes | a local folder | not stated |" in (out / f"{name}.md").read_text()
    assert np.load(out / "large-heads.npz")["adapter.encoder.layers.0.mlp.fc1.up"].shape == (3072, 16)
    models = Models(out)
    assert [
        np.linalg.norm(encoder([portrait("red")])[0].identity) for encoder in (models.small(), models.large())
    ] == pytest.approx([1, 1])
    assert json.loads((out / "fusion.json").read_text()) == {"colour_weight": 0.3, "plausible_colour": 0.15}
