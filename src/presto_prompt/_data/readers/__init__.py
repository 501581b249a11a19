"""Files and Python objects to a `Table`. A file's content counts for more than its name."""

import re
from collections.abc import Sequence
from pathlib import Path

from presto_prompt._data.readers import limits
from presto_prompt._data.readers.decoding import decode
from presto_prompt._data.readers.delimited import read_delimited
from presto_prompt._data.readers.documents import document_table
from presto_prompt._data.readers.frames import read_parquet
from presto_prompt._data.readers.json_text import read_json
from presto_prompt._data.readers.table import Table
from presto_prompt._data.readers.workbook import read_workbook
from presto_prompt._errors import InputError

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSED_MARKS = (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_YAML_SUFFIXES = (".yaml", ".yml")
_OTHER_SUFFIXES = (".xml", ".html", ".pdf", ".docx", ".zip", ".numbers", ".pkl")
_ENCODING_REMEDY = "Save the file as UTF-8, or name its encoding with --encoding (such as cp1252)."
_YAML_START = re.compile(r"\s*(---\s+)?(tests:\s+)?- (vars|description):")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


def read_file(path: Path, wanted: Sequence[str], encoding: str | None, sheet: str | None) -> Table:
    """`wanted` is the column names that the user gave, which help to find the header."""
    data = _read_bytes(path)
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
        table = read_parquet(data)
        table.notes.insert(0, "Read as Parquet.")
        return table
    text, name = decode(data, encoding, _ENCODING_REMEDY)
    if suffix in _YAML_SUFFIXES or _YAML_START.match(text):
        kind, table = "YAML", _read_yaml(text)
    elif suffix in _JSON_SUFFIXES or _JSON_START.match(text):
        kind, table = "JSON", read_json(text)
    else:
        kind, table = "delimited text", read_delimited(text, wanted)
    table.notes.insert(0, f"Read as {kind} in {name}.")
    if not encoding and not name.startswith("utf"):
        table.warnings[:0] = _guess_warnings(text, name)
    return table


def _read_yaml(text: str) -> Table:
    from presto_prompt._data.readers.yaml_text import yaml_documents

    return document_table([(getattr(value, "line", 1), value) for value in yaml_documents(text)])


def _guess_warnings(text: str, encoding: str) -> list[str]:
    """Show the first text that depends on the guessed encoding, if any does."""
    if not (found := re.search(r"[^\x00-\x7f].{0,20}", text)):
        return []
    line = text.count("\n", 0, found.start()) + 1
    sample = text[max(0, found.start() - 20) : found.end()].rpartition("\n")[2].strip()
    return [
        f"The file is not UTF-8 and was read as {encoding}: line {line} has {sample!r}. "
        "If that is wrong, use --encoding."
    ]


def _read_bytes(path: Path) -> bytes:
    try:
        limits.check_size(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
        with path.open("rb") as file:
            data = file.read(limits.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}. Give the path of a file of examples.") from None
    limits.check_size(len(data), limits.MAX_FILE_BYTES, "bytes")
    return data
