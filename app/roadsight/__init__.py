"""Find one vehicle in hours of CCTV. docs/library.md describes this API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roadsight.case import Case
    from roadsight.errors import CancelledError, RoadsightError
    from roadsight.indexing.run import IndexOptions
    from roadsight.networks.models import Models
    from roadsight.query import Probe, Query, Region

__all__ = ["CancelledError", "Case", "IndexOptions", "Models", "Probe", "Query", "Region", "RoadsightError"]


def __getattr__(name: str) -> object:
    """Load on first use, because every worker process imports this package and needs little of it."""
    if name not in __all__:
        raise AttributeError(name)
    modules = map(import_module, ("roadsight.errors", "roadsight.query", "roadsight.case"))
    return next(getattr(module, name) for module in modules if hasattr(module, name))
