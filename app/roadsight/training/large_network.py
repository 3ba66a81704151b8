"""SigLIP 2's vision tower in torch: frozen, with a trainable low-rank change to each of its dense layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import SiglipVisionConfig, SiglipVisionModel

from roadsight.networks.siglip import GRID, TAPS, WIDTH
from roadsight.networks.towers import published_weights
from roadsight.records import Floats

RANK = 16


class Adapter(nn.Module):
    """LoRA, after Hu et al. (2022)."""

    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(RANK, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, RANK))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.frozen(tokens) + functional.linear(functional.linear(tokens, self.down), self.up)  # type: ignore[no-any-return]


class AdaptedTower(nn.Module):
    """RGB from 0 to 1 in; the features of `VisionTower` out."""

    def __init__(self) -> None:
        super().__init__()
        config = SiglipVisionConfig.from_dict({"attn_implementation": "eager"})  # the quickest to train on a CPU
        self.tower, weights = SiglipVisionModel(config).requires_grad_(False), published_weights()
        self.tower.load_state_dict(
            {key: torch.tensor(weights(f"vision_model.{key}")) for key in self.tower.state_dict()}
        )
        for name, layer in list(self.tower.encoder.layers.named_modules()):
            if isinstance(layer, nn.Linear):
                self.tower.encoder.layers.set_submodule(name, Adapter(layer.bfloat16()))

    def forward(self, images: Tensor) -> Tensor:
        embeddings, means = self.tower.embeddings, []
        with torch.autocast(images.device.type, torch.bfloat16):
            patches = embeddings.patch_embedding(images * 2 - 1)
            table = embeddings.position_embedding.weight.T.reshape(1, WIDTH, GRID, GRID)
            tokens = (
                (patches + functional.interpolate(table, patches.shape[2:], mode="bilinear")).flatten(2).mT.contiguous()
            )
            for number, block in enumerate(self.tower.encoder.layers, 1):
                tokens = block(tokens, None)
                if number in TAPS:
                    means.append(functional.layer_norm(tokens, [WIDTH]).mean(1))
            # The head's attention puts the tokens first, and is many times slower unless they lie that way in memory.
            pooled = self.tower.head(self.tower.post_layernorm(tokens).transpose(0, 1).contiguous().transpose(0, 1))
        return functional.normalize(torch.stack([pooled.float(), *means], 1), dim=2)

    def adapters(self) -> dict[str, Floats]:
        return {name: part.detach().cpu().numpy() for name, part in self.tower.named_parameters() if part.requires_grad}
