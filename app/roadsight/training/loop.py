"""One seeded, resumable optimisation loop."""

import logging
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

log = logging.getLogger(__name__)
SAVE_EVERY = 250
AVERAGE_EVERY = 4
Losses = Callable[[np.random.Generator, int], dict[str, Tensor]]


def pick_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def as_batch(images: list[np.ndarray], device: torch.device) -> Tensor:
    """RGB pictures of one size as a channels-last batch from 0 to 1."""
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2) / 255


def optimise(model: nn.Module, losses: Losses, checkpoint: Path, *, steps: int, rate: float, seed: int) -> None:
    """Minimise the sum of `losses`, and leave the moving average of the weights in `model`.

    Each step draws from its own seed, so a resumed run sees the batches that an unbroken one would.
    """
    weights = [p for p in model.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in weights if p.ndim > 1], "weight_decay": 0.04},
        {"params": [p for p in weights if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.98), use_buffers=True)
    parts: dict[str, nn.Module | torch.optim.Optimizer] = {"model": model, "average": average, "optimiser": optimiser}
    done, recent = 0, defaultdict(list)
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=weights[0].device)
        done = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    model.train()
    for step in range(done + 1, steps + 1):
        torch.manual_seed(seed * 10**7 + step)
        for group in optimiser.param_groups:
            group["lr"] = rate * min(1, step / 200, 0.02 + (1 - step / steps) / 0.5)
        terms = losses(np.random.default_rng([seed, step]), step)
        optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(weights, 10)
        optimiser.step()
        if step % AVERAGE_EVERY == 0 or step == steps:
            average.update_parameters(model)
        for name, term in terms.items():
            recent[name].append(term.item())
        if step % SAVE_EVERY == 0 or step == steps:
            partial = checkpoint.with_suffix(".partial")
            torch.save({"step": step} | {name: part.state_dict() for name, part in parts.items()}, partial)
            partial.replace(checkpoint)
            means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in recent.items())
            log.info("%s: step %d of %d: %s", checkpoint.stem, step, steps, means)
            recent.clear()
    model.load_state_dict(average.module.state_dict())
    model.eval()
