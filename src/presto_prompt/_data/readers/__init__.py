"""Files and Python objects to a `Table`. A file's content counts for more than its name."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from presto_prompt._data.readers import limits
from presto_prompt._data.readers.decoding import decode
from presto_prompt._data.readers.delimited import read_delimited
from presto_prompt._data.readers.frames import read_parquet
from presto_prompt._data.readers.json_text import json_values
from presto_prompt._data.readers.records import document_table
from presto_prompt._data.readers.table import Table, quoted
from presto_prompt._data.readers.workbook import read_workbook
from presto_prompt._errors import InputError

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSED_MARKS = (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_OTHER_SUFFIXES = (".xml", ".html", ".pdf", ".docx", ".zip", ".numbers", ".pkl")
_ENCODING_REMEDY = "Save the file as UTF-8, or name its encoding with --encoding (such as cp1252)."
_OTHER_LETTER = re.compile(r"[^\W\x00-\x7f]")
_YAML_START = re.compile(r"\s*+(---\s+)?(tests:\s+)?- (vars|description):")
_JSON_START = re.compile(r'\s*+(\[\s*)?\{\s*"')


def read_file(path: Path, wanted: Sequence[str], encoding: str | None, sheet: str | None) -> Table:
    """`wanted` is the column names that the user gave, which help to find the header."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}. Give the path of a file of examples.") from None
    limits.check_size(len(data), limits.MAX_FILE_BYTES, "bytes")
    suffix = path.suffix.lower()
    if suffix in _OTHER_SUFFIXES or data.startswith(_COMPRESSED_MARKS):
        raise InputError(
            "this kind of file is not supported. "
            "Unpack or save it as CSV, TSV, JSON, JSON Lines, YAML, xlsx or Parquet."
        )
    if data.startswith(_WORKBOOK_MARKS):
        return read_workbook(data, sheet, wanted)
    if sheet is not None:
        raise InputError("it is not a workbook, so it has no sheets. Leave out --sheet.")
    if data.startswith(b"PAR1") or suffix == ".parquet":
        return read_parquet(data)
    text, name = decode(data, encoding, _ENCODING_REMEDY)
    del data
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    if suffix in (".yaml", ".yml") or _YAML_START.match(text):
        from presto_prompt._data.readers.yaml_text import yaml_documents

        values = [(getattr(value, "line", 1), value) for value in yaml_documents(text)]
        kind, table = "YAML", document_table(values)
    elif suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text):
        kind, table = "JSON", document_table(json_values(text))
    else:
        kind, table = "delimited text", read_delimited(text, wanted)
    if not (encoding or name.startswith("utf")):
        table.warnings += _doubt_about_code_page(text, name)
        name = "ascii" if text.isascii() else name
    table.notes.insert(0, f"Read as {kind} in {name}.")
    return table


def _doubt_about_code_page(text: str, name: str) -> list[str]:
    """A warning if the text has too few letters beyond ASCII to tell one code page from another."""
    letters = len(_OTHER_LETTER.findall(text))
    if not 0 < 100 * letters < len(text):
        return []
    found = islice(_OTHER_LETTER.finditer(text), 3)
    samples = [text[max(0, letter.start() - 10) : letter.end() + 10] for letter in found]
    return [
        f"The file is not UTF-8, and has too few accents to tell its code page by. In {name}, it "
        f"reads {quoted(samples)}. Is that wrong? {_ENCODING_REMEDY}"
    ]
