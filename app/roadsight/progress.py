"""How a long task says where it is. A callback stops the task by raising, as a rule CancelledError."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Progress:
    stage: str
    done: float
    total: float


OnProgress = Callable[[Progress], None]


def quietly(progress: Progress) -> None:
    """The callback for a caller who does not want to know."""
