"""Hit lists as CSV, XLSX and JSON. The user's text is never left where a spreadsheet would run it."""

import csv
import json
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

from roadsight.export.rows import COLUMNS, Row

_WIDTHS = {
    "camera": 20,
    "time": 30,
    "recorded_time": 26,
    "arrival": 30,
    "departure": 30,
    "source": 44,
    "time_from": 20,
    "note": 30,
}


def _inert(value: object) -> object:
    starts_a_formula = isinstance(value, str) and (
        value.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if starts_a_formula else value


def write_csv(file: Path, rows: Iterable[Row]) -> None:
    # Excel reads a CSV as UTF-8 only if it starts with a byte order mark.
    with file.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as out:
        writer = csv.writer(out)
        writer.writerow(COLUMNS)
        writer.writerows(map(_inert, row.values()) for row in rows)


def write_json(file: Path, about: dict[str, Any], rows: Iterable[Row]) -> None:
    with file.open("w", encoding="utf-8") as out:
        out.write(json.dumps(about, indent=1).removesuffix("\n}") + ',\n "hits": [')
        out.writelines(f"{',' * bool(number)}\n  {json.dumps(row)}" for number, row in enumerate(rows))
        out.write("\n ]\n}\n")


def write_xlsx(file: Path, about: dict[str, Any], rows: Iterable[Row]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.drawing.image import Image as SheetImage
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from PIL import Image

    def put(sheet: Any, line: int, values: Iterable[object]) -> None:
        for column, value in enumerate(values, 1):
            cell = sheet.cell(line, column)
            if isinstance(value, str):
                cell.value = ILLEGAL_CHARACTERS_RE.sub("\ufffd", value.encode(errors="backslashreplace").decode())
                cell.data_type, cell.quotePrefix = "s", True
            else:
                cell.value = value
            cell.alignment, cell.font = (
                Alignment(vertical="center"),
                Font(name="Calibri", bold=line == 1 and sheet is hits),
            )

    book = Workbook()
    hits = book.worksheets[0]
    hits.title, hits.freeze_panes = "Hits", "B2"
    put(hits, 1, ["picture", *COLUMNS])
    for number, name in enumerate(["picture", *COLUMNS], 1):
        hits.column_dimensions[get_column_letter(number)].width = _WIDTHS.get(name, 20 if number == 1 else 11)
    for line, row in enumerate(rows, 2):
        put(hits, line, [None, *row.values()])
        with Image.open(file.parent / str(row["best_shot"])) as shot:
            shot.thumbnail((280, 180))
            shot.convert("RGB").save(buffer := BytesIO(), "JPEG")
            picture, scale = SheetImage(buffer), min(135 / shot.width, 88 / shot.height)
            picture.width, picture.height = shot.width * scale, shot.height * scale
        hits.add_image(picture, f"A{line}")
        hits.row_dimensions[line].height = 70
    search = book.create_sheet("Search")
    search.column_dimensions["A"].width = 16
    for line, (name, value) in enumerate(about.items(), 1):
        put(search, line, [name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)])
    book.save(file)
