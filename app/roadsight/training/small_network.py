"""The small encoder's layers: one trunk, and a head for each thing that it learns."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roadsight.templates import VIEW
from roadsight.training import keypoints
from roadsight.training.backbone import Backbone

SMALL_SIDE = 224
MEMBERS = ("hard", "jitter", "soft")  # the ensemble: hard-margin triplet, the same on jittered crops, soft margin
MEMBER_WIDTH = 96
POOLED = 960 + 96 + 64 + 960
FEATURES = POOLED + len(keypoints.SURFACES) + keypoints.COUNT


def embedding(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(POOLED, width, bias=False), nn.BatchNorm1d(width))


class Trunk(nn.Module):
    """What is kept after training: pooled features with the structure appended, class logits and attention."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = Backbone(freeze_start=False)
        self.even = nn.BatchNorm1d(POOLED)
        self.places = nn.Conv2d(96 + 128, keypoints.COUNT, 3, padding=1)
        self.visible = nn.Linear(POOLED, keypoints.COUNT)
        self.classes = nn.Linear(FEATURES, VIEW.stop)
        self.attention = nn.Linear(FEATURES, 1)
        nn.init.zeros_(self.attention.weight)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        _, fine, middle, coarse = self.backbone(images)
        wide = self.backbone.widen(coarse)
        # A sticker or a roof rack is lost in a mean, and shows in the maximum.
        pools = torch.cat([*(own.mean((2, 3)) for own in (wide, middle, fine)), wide.amax((2, 3))], 1)
        heat = self.places(torch.cat([middle, functional.interpolate(coarse, scale_factor=2)], 1))
        with torch.autocast(images.device.type, enabled=False):
            pooled, odds = self.even(pools.float()), heat.float().flatten(2).softmax(-1).view(heat.shape)
            steps = torch.linspace(0, 1, heat.shape[-1], device=images.device)
            points, visible = torch.stack([odds.sum(2) @ steps, odds.sum(3) @ steps], -1), self.visible(pooled)
            features = torch.cat([pooled, 8 * keypoints.orientation(points, visible.sigmoid()), visible.sigmoid()], 1)
            heads = {"classes": self.classes(features), "attention": self.attention(features.detach())[:, 0]}
        return heads | {"pooled": pooled, "points": points, "visible": visible}


class SmallNetwork(nn.Module):
    """The trunk with the heads that only training needs."""

    def __init__(self, identities: int, models: int, taught: dict[str, int]) -> None:
        super().__init__()
        self.trunk = Trunk()
        self.heads = nn.ModuleDict({f"like {kind}": nn.Linear(POOLED, width) for kind, width in taught.items()})
        self.heads.update({"model": embedding(128)} | {name: embedding(MEMBER_WIDTH) for name in MEMBERS})
        self.identities = nn.ModuleDict({name: nn.Linear(MEMBER_WIDTH, identities, bias=False) for name in MEMBERS})
        self.models = nn.Linear(128, max(1, models), bias=False)
