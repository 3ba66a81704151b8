"""Where the models and resources that come with the program are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_HOME = _PACKAGE if (_PACKAGE / "resources").is_dir() else _PACKAGE.parents[1]  # installed, or a checkout
MODELS = _HOME / "models"
RESOURCES = _HOME / "resources"
