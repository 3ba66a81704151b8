"""The PDF report."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from PIL import Image, ImageDraw
from reportlab import platypus
from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import cidfonts, pdfmetrics, ttfonts

from roadsight.errors import UnreadableError
from roadsight.export.rows import iso, offset_text, shot_name, time_basis, when
from roadsight.export.staging import companion
from roadsight.records import Picture
from roadsight.store.sightings import Hit
from roadsight.vocabulary import MODE_NAMES

WIDTH = A4[0] - 100
UNJUDGED_IN_THE_ROUTE = 10
CAUTION = (
    "A hit is a lead for a person to judge, not an identification. A score ranks likeness and is not a probability. "
    "A vehicle that is not listed may still have passed: see Coverage."
)
_STYLES = {
    "title": ParagraphStyle("title", fontName="Bold", fontSize=18, leading=24, spaceAfter=4),
    "heading": ParagraphStyle(
        "heading", fontName="Bold", fontSize=12, leading=16, spaceBefore=14, spaceAfter=5, keepWithNext=True
    ),
    "strong": ParagraphStyle("strong", fontName="Bold", fontSize=8.5, leading=11.5),
    "body": ParagraphStyle("body", fontName="Plain", fontSize=8.5, leading=11.5),
    "small": ParagraphStyle("small", fontName="Plain", fontSize=7, leading=9.5),
}


@dataclass(frozen=True, slots=True)
class Report:
    about: dict[str, Any]
    probes: list[Picture]
    hits: list[Hit]
    frame_of: Callable[[Hit], Picture]
    pulse: Callable[[], None]


@cache
def _font() -> Any:
    """DejaVu, which matplotlib carries, and for East Asian text the fonts that PDF readers supply."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    folder = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf"
    plain = ttfonts.TTFont("Plain", folder / "DejaVuSans.ttf")
    asian = (cidfonts.UnicodeCIDFont(name) for name in ("STSong-Light", "HYSMyeongJo-Medium"))
    for font in (plain, ttfonts.TTFont("Bold", folder / "DejaVuSans-Bold.ttf"), *asian):
        pdfmetrics.registerFont(font)
    return plain


def _text(value: object, style: str = "body") -> Any:
    def drawable(match: re.Match[str]) -> str:
        code = ord(match[0])
        if code in _font().face.charToGlyph:
            return match[0]
        font = (
            "HYSMyeongJo-Medium" if 0xAC00 <= code <= 0xD7A3 else "STSong-Light" if 0x3000 <= code <= 0x9FFF else None
        )
        return f'<font name="{font}">{match[0]}</font>' if font else f"[U+{code:04X}]"

    return platypus.Paragraph(re.sub(r"[^\n -~]", drawable, escape(str(value))).replace("\n", "<br/>"), _STYLES[style])


def _picture(image: Image.Image, width: float, height: float) -> Any:
    scale = min(width / image.width, height / image.height)
    size = image.width * scale, image.height * scale
    image.thumbnail((width * 4, height * 4))
    image.convert("RGB").save(buffer := BytesIO(), "JPEG", quality=90)
    buffer.seek(0)
    return platypus.Image(buffer, *size, hAlign="LEFT")


def _table(
    rows: Iterable[Iterable[object]], shares: list[float], header: tuple[str, ...] = (), style: str = "body"
) -> Any:
    cells = [[_text(name, "strong") for name in header]] * bool(header)
    cells += [
        [cell if isinstance(cell, platypus.Flowable | list) else _text(cell, style) for cell in row] for row in rows
    ]
    rules = [
        ("LINEBELOW", (0, 0), (-1, -1), 0.3, colors.lightgrey),
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LEFTPADDING", (0, 0), (0, -1), 0),
    ]
    widths = [WIDTH * share / sum(shares) for share in shares]
    return (
        platypus.LongTable(cells, widths, style=rules, repeatRows=len(header[:1]), splitInRow=20)
        if cells
        else _text("None.")
    )


def _stop(report: Report, hit: Hit, shot: Path) -> Any:
    report.pulse()
    seen = hit.sighting
    try:
        frame, (x, y, width, height) = Image.fromarray(report.frame_of(hit)), seen.box
        ImageDraw.Draw(frame).rectangle(
            (x, y, x + width, y + height), outline="#ffc400", width=max(2, frame.width // 300)
        )
        scene = _picture(frame, WIDTH * 0.42, 150)
    except UnreadableError as error:
        scene = _text(f"The frame cannot be shown: {error}")
    facts = [
        f"Rank {hit.rank}, {hit.verdict or 'not judged'}. Colour {seen.colour}, {seen.type}, {seen.view} view.",
        (
            f"Corrected: {iso(seen.time)}\nRecorded: {iso(seen.clock.recorded(seen.seconds))}\nStart from: "
            f"{time_basis(seen)}"
        ),
        f"{Path(seen.source.path).name} at {offset_text(seen.seconds)}",
        *[f"Plate, as read by the user: {seen.plate}"] * bool(seen.plate),
        *[f"Note: {hit.note}"] * bool(hit.note),
    ]
    with Image.open(shot) as best:
        cells = [_picture(best, WIDTH * 0.19, 110), scene, [_text(fact, "small") for fact in facts]]
    return platypus.KeepTogether(
        [platypus.Spacer(0, 6), _text(f"{when(seen)}  ·  {seen.camera}", "strong"), _table([cells], [20, 44, 36])]
    )


def write_report(file: Path, report: Report) -> None:
    _font()
    about, shots = report.about, companion(file)
    confirmed = [hit for hit in report.hits if hit.verdict == "confirmed"]
    route = confirmed or [hit for hit in report.hits if not hit.verdict][:UNJUDGED_IN_THE_ROUTE]
    route.sort(
        key=lambda hit: (
            hit.sighting.clock.instant(hit.sighting.seconds) or float("inf"),
            hit.sighting.source.path,
            hit.sighting.seconds,
        )
    )
    settings = about["settings"] | {"mode": MODE_NAMES[about["settings"]["mode"]]}
    facts = {
        "Case": about["case"],
        "Made": f"{about['made']} by {about['user']}, with {about['program']}",
        "Notes": about["notes"],
    }
    facts |= {
        name.replace("_", " ").capitalize(): ", ".join(map(str, v)) if isinstance(v, list) else v
        for name, v in settings.items()
    }
    facts["Hits"] = (
        f"{len(report.hits)} listed, {len(confirmed)} confirmed, of {about['sightings_in_the_case']} in the case"
    )
    probes = zip(report.probes, about["probes"], strict=True)
    listed = (
        [
            hit.rank,
            _picture(Image.open(shots / shot_name(hit)), 58, 38),
            "" if hit.score is None else f"{hit.score:.2f}",
            hit.sighting.camera,
            when(hit.sighting),
            hit.sighting.colour,
            "\n".join(filter(None, (hit.verdict, hit.sighting.plate, hit.note))),
        ]
        for hit in report.hits
    )
    story = [
        _text(f"Vehicle search: {about['search'] or 'unnamed'}", "title"),
        _text(CAUTION),
        _text("Search", "heading"),
        _table(([_text(name, "strong"), value] for name, value in facts.items() if value), [1, 5]),
        _text("Probes", "heading"),
        _table(
            (
                [_picture(Image.fromarray(seen), 100, 70), f"{probe['name']}\nSHA-256 {probe['sha256']}"]
                for seen, probe in probes
            ),
            [1, 3.5],
            style="small",
        ),
        _text(
            "Route: confirmed sightings in order of time"
            if confirmed
            else f"The top {len(route)} hits in order of time. None is confirmed",
            "heading",
        ),
        *(_stop(report, hit, shots / shot_name(hit)) for hit in route),
        _text("Hits", "heading"),
        _table(
            listed,
            [7, 13, 8, 20, 23, 10, 19],
            ("Rank", "Best shot", "Score", "Camera", "Time", "Colour", "Verdict, notes"),
        ),
        _text("Coverage", "heading"),
        _table(
            (
                [lane["camera"], lane["clock"], "\n".join(lane["usable"]) or "none", "\n".join(lane["gaps"]) or "none"]
                for lane in about["coverage"]
            ),
            [3, 3, 7, 7],
            ("Camera", "Clock", "Usable footage", "Gaps inside it"),
            "small",
        ),
        _text("Footage that could not be read", "heading"),
        _table(about["unreadable"].items(), [1, 1], style="small"),
        _text("SHA-256 of the sources of these hits", "heading"),
        _table(
            sorted({(hit.sighting.source.path, hit.sighting.source.sha256) for hit in report.hits}),
            [4, 6],
            style="small",
        ),
        _text("SHA-256 of the models, and of the log's latest entry", "heading"),
        _table([*about["models"].items(), ("log", about["log"])], [4, 6], style="small"),
    ]

    def footer(canvas: Any, document: Any) -> None:
        report.pulse()
        canvas.setFont("Plain", 7)
        canvas.drawRightString(A4[0] - 50, 28, f"Roadsight  ·  {about['made']}  ·  page {document.page}")

    margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), 44)
    platypus.SimpleDocTemplate(str(file), pagesize=A4, title="Vehicle search", author=about["user"], **margins).build(
        story, footer, footer
    )
