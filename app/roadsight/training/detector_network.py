"""The detector's layers and its loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from roadsight.training.backbone import Backbone

STRIDE = 8
CELLS_A_VEHICLE = 9


def _block(inputs: int, outputs: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class DetectorNetwork(nn.Module):
    """A top-down neck ending in one stride-8 map, where each cell proposes one box."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = Backbone(freeze_start=True)
        del self.backbone.widen
        self.coarse = nn.Sequential(_block(128, 128, 3), _block(128, 96, 3))
        self.middle = nn.Sequential(_block(192, 96, 1), _block(96, 96, 3), _block(96, 64, 3))
        self.fine = nn.Sequential(_block(128, 64, 1), _block(64, 64, 3), _block(64, 48, 3))
        self.head = nn.Conv2d(48, 5, 1)
        assert self.head.bias is not None
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias.data = torch.tensor([0.7, 0.7, 0.7, 0.7, -4.5])

    def propose(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Corners (b, n, 4), logits (b, n) and cell centres (n, 2), in pixels of the input."""
        _, fine, middle, coarse = self.backbone(images)
        middle = self.middle(torch.cat([middle, functional.interpolate(self.coarse(coarse), scale_factor=2)], 1))
        fine = self.fine(torch.cat([fine, functional.interpolate(middle, scale_factor=2)], 1))
        with torch.autocast(images.device.type, enabled=False):
            cells = self.head(fine.float())
        ones = torch.ones_like(cells[0, 0])
        centres = (torch.stack([ones.cumsum(1), ones.cumsum(0)], -1).reshape(-1, 2) - 0.5) * STRIDE
        cells = cells.flatten(2).transpose(1, 2)
        reach = cells[..., :4].clamp(max=5).exp() * STRIDE
        return torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1), cells[..., 4], centres

    def forward(self, images: Tensor) -> Tensor:
        """(b, 5, n): centre, size and score, which is the layout that YOLO exports have."""
        corners, logits, _ = self.propose(images)
        low, high = corners[..., :2], corners[..., 2:]
        return torch.cat([(low + high) / 2, high - low, logits.sigmoid()[..., None]], -1).transpose(1, 2)


def _offsets(centres: Tensor, boxes: Tensor) -> Tensor:
    """(boxes, cells, 2): how far each cell is from each box's centre, where 1 is its edge."""
    half = ((boxes[:, 2:] - boxes[:, :2]) / 2).clamp(min=STRIDE * 0.55)
    return (centres - (boxes[:, None, :2] + boxes[:, None, 2:]) / 2).abs() / half[:, None]


@torch.no_grad()
def assign(corners: Tensor, logits: Tensor, centres: Tensor, vehicles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Task-aligned assignment: each cell's target score, target box and box weight."""
    offsets = _offsets(centres, vehicles)
    central = (-1.5 * offsets.square().sum(-1)).exp() * (offsets.amax(-1) < 1)
    low = torch.maximum(vehicles[:, None, :2], corners[:, :2])
    shared = (torch.minimum(vehicles[:, None, 2:], corners[:, 2:]) - low).clamp(min=0).prod(-1)
    areas = (vehicles[:, 2:] - vehicles[:, :2]).prod(-1)[:, None] + (corners[:, 2:] - corners[:, :2]).prod(-1)
    overlap = shared / (areas - shared)
    merit = logits.sigmoid().sqrt() * overlap**4 * central
    owner = (overlap * central).argmax(0)
    owned = functional.one_hot(owner, len(vehicles)).T
    merit = merit * (merit >= merit.topk(CELLS_A_VEHICLE).values[:, -1:]) * owned
    best = (overlap * (merit > 0)).amax(1, keepdim=True)
    scores = (merit / merit.amax(1, keepdim=True).clamp(min=1e-20) * best).amax(0)
    # Cells near the centre learn the box before they are chosen, which shortens training.
    near = central * (central > 0.4) * owned
    return scores, vehicles[owner], scores + (near / near.sum(1, keepdim=True).clamp(min=1e-6)).amax(0)


def detection_losses(
    corners: Tensor, logits: Tensor, centres: Tensor, vehicles: list[Tensor], unsure: list[Tensor], complete: list[bool]
) -> dict[str, Tensor]:
    scores, weights, boxes = torch.zeros_like(logits), torch.zeros_like(logits), torch.zeros_like(corners)
    counted = torch.ones_like(logits)
    for row, (wanted, doubtful) in enumerate(zip(vehicles, unsure, strict=True)):
        if len(wanted):
            scores[row], boxes[row], weights[row] = assign(corners[row], logits[row], centres, wanted)
        if len(doubtful):
            counted[row] = (_offsets(centres, doubtful).amax(-1) >= 1).all(0) | (scores[row] > 0)
        if not complete[row]:
            # What looks like a vehicle in a half-labelled frame probably is one.
            counted[row] *= (logits[row] < -2) | (weights[row] > 0)
    entropy = functional.binary_cross_entropy_with_logits(logits, scores, reduction="none")
    chosen = weights > 0
    misfit = generalized_box_iou_loss(corners[chosen], boxes[chosen])
    return {
        "score": (entropy * counted).sum() / scores.sum().clamp(min=10),
        "box": 5 * (misfit * weights[chosen]).sum() / weights.sum().clamp(min=10),
    }
