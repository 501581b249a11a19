import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from presto_prompt._data.dataset import load_examples
from presto_prompt._data.readers import limits
from presto_prompt._errors import InputError

ROWS = [{"text": f"Case {n}", "label": "x"} for n in range(50)]
LONG = "policy " * 1000


@pytest.mark.parametrize(
    ("limit", "unit", "text"),
    [
        ("MAX_ROWS", "rows", "\n".join(map(json.dumps, ROWS)) + "\nnever parsed" * 50),
        ("MAX_ROWS", "rows", json.dumps(ROWS)),
        ("MAX_ROWS", "rows", "text,label\n" + "a,x\n" * 50 + '"never parsed'),
        ("MAX_JSON_OBJECTS", "objects", json.dumps(ROWS) + "never parsed"),
        ("MAX_CELLS", "cells", "text,label" + "," * 50 + '\n"never parsed'),
    ],
    ids=range(5),
)
def test_too_much_is_refused_before_it_is_all_parsed(tmp_path, monkeypatch, limit, unit, text):
    monkeypatch.setattr(limits, limit, 40)
    (tmp_path / "data.txt").write_text(text)
    with pytest.raises(InputError, match=f"limit of 40 {unit}"):
        load_examples(tmp_path / "data.txt")


def shared_in_parquet(path):
    context = pa.DictionaryArray.from_arrays([0] * len(ROWS), [LONG])
    pq.write_table(pa.Table.from_pylist(ROWS).append_column("notes", context), path)


def shared_in_xlsx(path):
    book = openpyxl.Workbook()
    for row in [("text", "label", "notes"), *((*row.values(), 0) for row in ROWS)]:
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>{LONG}</t></si></sst>".encode()
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data.replace(b't="n"', b't="s"'))


def shared_in_squad(path):
    questions = [{"question": row["text"], "answers": ["x"]} for row in ROWS]
    path.write_text(json.dumps([{"context": LONG, "qas": questions}]))


@pytest.mark.parametrize("write", [shared_in_parquet, shared_in_xlsx, shared_in_squad])
def test_text_that_rows_share_counts_for_each(tmp_path, monkeypatch, write):
    write(tmp_path / "data")
    assert len(load_examples(tmp_path / "data").examples) == len(ROWS)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(InputError, match="limit of 100,000 bytes once unpacked"):
        load_examples(tmp_path / "data")


def test_one_cell_past_the_limit_is_refused_and_not_set_aside():
    with pytest.raises(InputError, match="row 51: a cell is over the limit"):
        load_examples([*ROWS, {"text": "x" * (limits.MAX_CELL_CHARACTERS + 1), "label": "x"}])
