"""The classes that a sighting can have, in the order of the networks' outputs."""

from typing import Literal

COLOURS = ("black", "white", "silver", "grey", "red", "orange", "yellow", "green", "blue", "purple", "brown", "beige")
TYPES = ("car", "suv", "van", "pickup", "truck", "bus", "motorcycle")
VIEWS = ("front", "front-side", "side", "rear-side", "rear")
DIRECTIONS = ("right", "down", "left", "up")  # of travel across the picture
UNKNOWN = "unknown"
CASE_DATABASE = "case.sqlite"  # a folder that holds this is a case

Mode = Literal["identity", "lookalike", "shape"]
MODE_NAMES: dict[Mode, str] = {
    "identity": "This exact vehicle",
    "lookalike": "Same model and colour",
    "shape": "Same model in another colour",
}
Verdict = Literal["confirmed", "rejected"]
