"""Writes the evaluation as one HTML page with nothing outside it."""

import base64
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Template
from matplotlib.figure import Figure
from PIL import Image

from roadsight.bundled import RESOURCES
from roadsight.footage.stills import read_picture


def _address(data: bytes, form: str) -> str:
    return f"data:image/{form};base64,{base64.b64encode(data).decode()}"


def thumbnail(file: Path) -> str:
    image = Image.fromarray(read_picture(file))
    image.thumbnail((120, 120))
    image.save(buffer := BytesIO(), "JPEG")
    return _address(buffer.getvalue(), "jpeg")


def chart(x: Any, curves: Mapping[str, Any], across: str, up: str) -> str:
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, y in curves.items():
        axes.semilogx(x, y, "--" if "views" in name else "-", label=name)
    axes.set(xlabel=across, ylabel=up, ylim=(0, 101))
    axes.grid(alpha=0.3)
    axes.legend(loc="best", fontsize=8)
    figure.savefig(buffer := BytesIO(), format="png", dpi=110)
    return _address(buffer.getvalue(), "png")


def render(**content: object) -> str:
    return str(Template((RESOURCES / "evaluation.html").read_text(encoding="utf-8"), autoescape=True).render(**content))
