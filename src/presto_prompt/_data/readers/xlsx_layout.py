"""What calamine does not tell about an .xlsx sheet: its size and its number formats."""

import re
import zipfile
from dataclasses import dataclass, field
from functools import cache
from xml.etree import ElementTree

_BUILT_IN_FORMATS = {
    "1": "0",
    "2": "0.00",
    "3": "#,##0",
    "4": "#,##0.00",
    "9": "0%",
    "10": "0.00%",
    "37": "#,##0;(#,##0)",
    "38": "#,##0;(#,##0)",
    "39": "#,##0.00;(#,##0.00)",
    "40": "#,##0.00;(#,##0.00)",
}
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c(?= )(?=[^<>]*? r="([A-Z]{1,3})(\d{1,9})")([^<>]*+)(?<!/)>')
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[ >/]")
_SHARED_CELL = re.compile(rb' t="s"[^<>]*+>\s*+<(?:\w+:)?v>(\d{1,9})<')
_STYLE = re.compile(rb' s="(\d{1,9})"')


@dataclass
class SheetLayout:
    """`area` counts cells from A1, and `shared` the bytes that they take from shared texts.

    `formats` is by (row, column) from zero.
    """

    area: int = 0
    shared: int = 0
    formats: dict[tuple[int, int], str] = field(default_factory=dict)


def read_layouts(archive: zipfile.ZipFile) -> dict[str, SheetLayout]:
    formats = _formats_by_style(archive) if "xl/styles.xml" in archive.namelist() else {}
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {relation.attrib["Id"]: relation.attrib["Target"] for relation in relations}
    shared = next((n for n in archive.namelist() if n.lower() == "xl/sharedstrings.xml"), None)
    sizes = list(map(len, _SHARED_TEXT.split(archive.read(shared))[1:])) if shared else []
    layouts = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        for name, value in sheet.attrib.items():
            if name.endswith("}id") and (target := targets.get(value)):
                path = target[1:] if target.startswith("/") else f"xl/{target}"
                layouts[sheet.attrib["name"]] = _layout(archive.read(path), formats, sizes)
    return layouts


def _formats_by_style(archive: zipfile.ZipFile) -> dict[int, str]:
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = _BUILT_IN_FORMATS | {
        entry.attrib["numFmtId"]: entry.attrib["formatCode"]
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    return {
        index: code
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if (code := codes.get(style.get("numFmtId", "0")))
    }


def _layout(xml: bytes, formats: dict[int, str], sizes: list[int]) -> SheetLayout:
    used = (int(cell[1]) for cell in _SHARED_CELL.finditer(xml))
    layout = SheetLayout(shared=sum(sizes[index] for index in used if index < len(sizes)))
    height = width = 0
    for cell in _FILLED_CELL.finditer(xml):
        row, column = int(cell[2]), _column_number(cell[1])
        height, width = max(height, row), max(width, column)
        if formats and (style := _STYLE.search(cell[3])) and (code := formats.get(int(style[1]))):
            layout.formats[row - 1, column - 1] = code
    layout.area = height * width
    return layout


@cache
def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number
