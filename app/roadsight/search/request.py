"""What to rank by, and which steps to take."""

from dataclasses import dataclass, field

from roadsight.records import Floats
from roadsight.templates import Mask, ProbeTemplates
from roadsight.vocabulary import Mode


@dataclass(frozen=True, slots=True)
class Methods:
    """The steps of ranking. The defaults are the best in docs/accuracy.md."""

    large_weight: float = 0.85
    colour_weight: float = 0.3
    plausible_colour: float = 0.15  # the probability that passes a colour filter
    camera_means: bool = True
    track_whitening: bool = False
    expansion_reach: float = 0.0  # of DBSCAN; 0 turns query expansion off
    circumstances: bool = True  # discount the likeness that comes of sharing a view or a camera
    commonness: float = 0.5  # the share of it that is taken off a score for shape
    diffusion: int = 12  # neighbours; 0 turns it off
    reciprocal: int = 0  # k1, for which 20 is usual; 0 turns it off
    linkage: bool = True
    rejection_weight: float = 1.0
    exact: bool = False  # score every row exactly, however large the gallery

    def plain(self) -> "Methods":
        """The encoders' summed scores, with no adapting and no re-ranking."""
        return Methods(
            self.large_weight,
            self.colour_weight,
            self.plausible_colour,
            camera_means=False,
            circumstances=False,
            commonness=0,
            diffusion=0,
            linkage=False,
        )


@dataclass(frozen=True, slots=True)
class Request:
    allowed: Mask  # the rows that pass the filters
    probes: list[ProbeTemplates] = field(default_factory=list)
    mode: Mode = "identity"
    words: Floats | None = None
    colours: Floats | None = None  # 1 for each colour asked for; mix-mode ranks the surer of the plausible ones higher
    rejected: list[ProbeTemplates] = field(default_factory=list)
    top: int = 0
    context: Mask | None = None  # the rows that may vouch for each other, if not all

    @property
    def kind(self) -> str:
        """Of the templates that are compared."""
        return "identity" if self.mode == "identity" else "shape"
