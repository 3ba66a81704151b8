"""Errors whose message is written for the user: the thing, the cause and the way out."""


class RoadsightError(Exception):
    """Any failure that the user can act on."""


class UnreadableError(RoadsightError):
    """Footage or a picture cannot be read."""


class WrongCallError(RoadsightError, ValueError):
    """The request itself is wrong: an unknown colour, a missing case, a limit passed."""


class BusyError(RoadsightError):
    """Another program is indexing the case."""


class CancelledError(RoadsightError):
    """The user stopped a long task."""
