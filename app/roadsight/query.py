"""What the user is looking for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, get_args

from roadsight.errors import WrongCallError
from roadsight.limits import PROBES_A_SEARCH
from roadsight.records import Box
from roadsight.vocabulary import COLOURS, DIRECTIONS, TYPES, UNKNOWN, VIEWS, Mode


@dataclass(frozen=True, slots=True)
class Probe:
    """A search picture. `Case.probe` makes one from a file, and `Case.probe_of` from a sighting."""

    name: str
    picture: bytes = field(repr=False)  # the file as it was given
    sha256: str
    box: Box | None = None  # the vehicle in it; None for the whole picture
    sighting: int | None = None  # if it is a best shot, whose stored templates are then used
    vehicles: tuple[Box, ...] | None = None  # all that were detected, largest first; None if nobody looked


@dataclass(frozen=True, slots=True)
class Region:
    camera: str
    box: Box  # as shares of the picture's width and height


@dataclass(frozen=True, slots=True)
class Query:
    """With no probes and no text, the sightings that pass the filters come in order of time."""

    probes: Sequence[Probe] = ()
    mode: Mode = "identity"
    text: str = ""
    colours: Collection[str] = ()
    not_colours: Collection[str] = ()
    types: Collection[str] = ()
    views: Collection[str] = ()
    cameras: Collection[str] = ()
    after: datetime | None = None  # with no zone, it is each camera's own wall-clock time
    before: datetime | None = None
    directions: Collection[str] = ()
    motion: Literal["moving", "parked"] | None = None
    region: Region | None = None
    plate: str = ""  # * stands for any characters and ? for one
    name: str = ""  # of the saved search whose verdicts apply
    confirmed_only: bool = False
    top: int = 100  # 0 for all

    def __post_init__(self) -> None:
        choices: dict[str, tuple[Collection[str], tuple[str, ...]]] = {
            "colour": ([*self.colours, *self.not_colours], (*COLOURS, UNKNOWN)),
            "type": (self.types, TYPES),
            "view": (self.views, VIEWS),
            "direction": (self.directions, DIRECTIONS),
            "mode": ([self.mode], get_args(Mode)),
            "motion": ([self.motion] if self.motion else [], ("moving", "parked")),
        }
        for noun, (given, known) in choices.items():
            for word in set(given) - set(known):
                raise WrongCallError(f"'{word}' is not a {noun}. Choose from {', '.join(known)}.")
        if len(self.probes) > PROBES_A_SEARCH:
            raise WrongCallError(f"One search takes at most {PROBES_A_SEARCH:,} probes. Search for each separately.")
        if self.top < 0:
            raise WrongCallError("The number of hits cannot be negative. 0 gives all of them.")

    def settings(self) -> dict[str, Any]:
        """Whatever is set, other than the probes, as JSON values."""
        lists = {
            name: sorted(getattr(self, name))
            for name in ("colours", "not_colours", "types", "views", "cameras", "directions")
        }
        times = {name: moment.isoformat() for name in ("after", "before") if (moment := getattr(self, name))}
        plain = {name: getattr(self, name) for name in ("mode", "text", "motion", "plate", "confirmed_only")}
        region = self.region and [self.region.camera, self.region.box]
        return {name: value for name, value in (plain | lists | times | {"region": region}).items() if value}

    def with_camera_renamed(self, old: str, new: str) -> "Query":
        region = replace(self.region, camera=new) if self.region and self.region.camera == old else self.region
        return replace(self, cameras=tuple(new if name == old else name for name in self.cameras), region=region)

    @classmethod
    def from_settings(cls, settings: dict[str, Any], probes: Sequence[Probe], name: str) -> "Query":
        parsed: dict[str, Any] = {
            key: datetime.fromisoformat(settings[key]) for key in ("after", "before") if key in settings
        }
        if "region" in settings:
            parsed["region"] = Region(settings["region"][0], tuple(settings["region"][1]))
        return cls(probes, name=name, **settings | parsed)
