"""Writes each model's card: its data and terms, its figures, and where it fails."""

from pathlib import Path

from jinja2 import Template

from roadsight.bundled import RESOURCES
from roadsight.training.recipe import DataSet


def write_card(out: Path, model: str, sets: list[DataSet], figures: dict[str, object]) -> None:
    template = Template(
        (RESOURCES / "card.md.jinja").read_text(encoding="utf-8"), trim_blocks=True, keep_trailing_newline=True
    )
    (out / f"{model}.md").write_text(template.render(model=model, sets=sets, figures=figures), encoding="utf-8")
