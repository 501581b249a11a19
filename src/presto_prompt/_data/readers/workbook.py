"""Excel and OpenDocument workbooks."""

import datetime
import io
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import ParseError

from presto_prompt._data.readers import grid, limits
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.number_formats import format_number
from presto_prompt._data.readers.table import Table, quoted
from presto_prompt._data.readers.xlsx_layout import SheetLayout, read_layouts
from presto_prompt._errors import InputError

_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, KeyError, RuntimeError)


def read_workbook(data: bytes, sheet: str | None, wanted: Sequence[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        layouts = _layouts(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is None:
            shown = SheetVisibleEnum.Visible
            titles = [entry.name for entry in book.sheets_metadata if entry.visible == shown]
        else:
            titles = [_named_sheet(book.sheet_names, sheet)]
        limits.check_unpacked(sum(layouts[title].shared for title in titles if title in layouts))
        grids = {title: _grid(book, title, layouts.get(title, SheetLayout())) for title in titles}
    except (CalamineError, *_DAMAGE) as error:
        raise InputError(
            f"it is not a readable workbook ({error}). Save it again as .xlsx or CSV, "
            "without a password."
        ) from None
    title = _choose_sheet({title: rows for title, rows in grids.items() if rows}, wanted)
    table = grid.grid_table(grids[title], "row", wanted)
    others = [name for name in book.sheet_names if name != title]
    unread = f"; --sheet chooses another ({quoted(others)})" if others else ""
    table.notes.insert(0, f"Read the sheet {quoted([title])}{unread}.")
    return table


def _layouts(data: bytes) -> dict[str, SheetLayout]:
    if not data.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
        return read_layouts(archive) if "xl/workbook.xml" in archive.namelist() else {}


def _named_sheet(titles: list[str], sheet: str) -> str:
    for title in titles:
        if title.strip().casefold() == sheet.strip().casefold():
            return title
    raise InputError(f"there is no sheet {sheet!r}. Pass one of {quoted(titles)} to --sheet.")


def _choose_sheet(grids: dict[str, list[grid.GridRow]], wanted: Sequence[str]) -> str:
    if not grids:
        raise InputError("the sheet is empty. Add rows to it, or choose another with --sheet.")
    evidence = {
        title: min(2, grid.header_evidence(rows[grid.find_header(rows, wanted)][1], wanted))
        for title, rows in grids.items()
    }
    likely = [title for title in grids if evidence[title] == max(evidence.values())]
    if len(likely) > 1:
        raise InputError(f"several sheets hold data: {quoted(likely)}. Choose one with --sheet.")
    return likely[0]


def _grid(book: Any, title: str, layout: SheetLayout) -> list[grid.GridRow]:
    # calamine allocates the whole rectangle, so one stray cell far away could exhaust memory.
    if layout.area > limits.MAX_CELLS:
        raise InputError(
            f"the sheet {title!r} spans {layout.area:,} cells, over the limit of "
            f"{limits.MAX_CELLS:,}. Delete stray cells far from the table, or use --sheet."
        )
    sheet = book.get_sheet_by_name(title)
    rows = [
        [_shown(value, layout.formats.get((row, column))) for column, value in enumerate(values)]
        for row, values in enumerate(sheet.to_python(skip_empty_area=False))
    ]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for cells in rows[top + 1 : bottom + 1]:
            if left < len(cells) and grid.has_content(cells):
                cells[left] = rows[top][left]
    return [(number, cells) for number, cells in enumerate(rows, 1) if grid.has_content(cells)]


def _shown(value: object, number_format: str | None) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return format_number(value, number_format)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return cell_text(value)
    return str(value)
