"""Gives each sighting one description from its several shots."""

from dataclasses import replace
from itertools import islice

import numpy as np

from roadsight.networks.models import Models
from roadsight.records import Picture
from roadsight.search.tracks import temporal_attention
from roadsight.templates import VIEW, Description, Encoder, unit

SMALLEST_SECOND_VIEW = 64 * 64  # pixels; a smaller one does not repay the large encoder's time


def pooled(shots: list[Description]) -> Description:
    """The first shot is the best, and its view is the sighting's."""
    if len(shots) == 1:
        return shots[0]
    attention = np.array([shot.attention for shot in shots], np.float32)
    names = ("identity", "grey", "shape", "text", "classes")
    *templates, classes = (
        temporal_attention(np.array([getattr(shot, name) for shot in shots]), attention) for name in names
    )
    classes[VIEW] = shots[0].classes[VIEW]
    identity, grey, shape, text = map(unit, templates)
    return replace(
        Description(identity, grey, shape, text, classes), drift=(shots[0].identity - shots[-1].identity) / 2
    )


def _with_second_view(shots: list[Picture], models: Models) -> list[Picture]:
    """The best shot, and one more if it shows the vehicle from another side."""
    others = [shot for shot in shots[1:] if shot.shape[0] * shot.shape[1] >= SMALLEST_SECOND_VIEW]
    if not others:
        return shots[:1]
    best, *views = (int(described.classes[VIEW].argmax()) for described in models.small()([shots[0], *others]))
    return [shots[0], *[shot for shot, view in zip(others, views, strict=True) if view != best][:1]]


def describe(sightings: list[list[Picture]], encoder: Encoder, models: Models) -> list[Description]:
    if encoder == "large":
        sightings = [_with_second_view(shots, models) for shots in sightings]
    network = models.large() if encoder == "large" else models.small()
    described = iter(network([shot for shots in sightings for shot in shots]))
    return [pooled(list(islice(described, len(shots)))) for shots in sightings]
