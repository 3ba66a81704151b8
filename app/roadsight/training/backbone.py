"""The ImageNet network that the detector and the small encoder both start from."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
MEAN, SPREAD = 0.45, 0.226  # ImageNet's, over all three channels


class _FullPrecisionConv(nn.Conv2d):
    """On a CPU, the gradient of a depthwise convolution is ten times slower in bfloat16."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


class Backbone(nn.Module):
    """RGB from 0 to 1 in; maps at strides 4, 8, 16 and 32 out, with 32, 64, 96 and 128 channels."""

    def __init__(self, *, freeze_start: bool) -> None:
        super().__init__()
        parts: dict[str, Any] = dict(timm.create_model(BACKBONE, pretrained=True).named_children())
        *stages, self.widen = list(parts["blocks"].children())
        self.stem = nn.Sequential(parts["conv_stem"], parts["bn1"])
        if freeze_start:
            pairs = [tuple(self.stem), *((block.conv, block.bn1) for block in stages[0])]
            fused = [nn.Sequential(fuse_conv_bn_eval(c.eval(), n.eval()), nn.ReLU(True)) for c, n in pairs]
            self.stem, stages[0] = (nn.Sequential(*p).requires_grad_(False) for p in (fused[:1], fused[1:]))
        self.stages = nn.ModuleList(stages)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1:
                layer.__class__ = _FullPrecisionConv

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem((images - MEAN) / SPREAD)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]
