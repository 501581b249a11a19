import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from presto_prompt._data.dataset import load_examples
from presto_prompt._errors import InputError

CELL = st.text("ab0 ,;\t|\"'\\\n{}[]é猫😀\u2028", max_size=12).map(str.strip).filter(bool)
ROWS = st.lists(st.tuples(CELL, CELL), min_size=1, max_size=8)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def read(path, data):
    path.write_bytes(data)
    return [(row.inputs["text"], *row.answers) for row in load_examples(path).examples]


@given(
    rows=ROWS,
    separator=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from([[], [[]], [["Tickets, May; final"], []], [["Made on", "Monday"]]]),
    encoding=ENCODINGS,
)
def test_delimited_files_round_trip(folder, rows, separator, newline, quoting, above, encoding):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows([*above, ("text", "label"), *rows])
    try:
        assert read(folder / "data.csv", text.getvalue().encode(encoding)) == rows
    except InputError as error:  # Stray quotes would give the very same bytes.
        assert "a double quote makes one cell" in str(error)
        assert any("\n" in cell and separator in cell for row in rows for cell in row)


@given(rows=ROWS, as_lines=st.booleans(), escaped=st.booleans(), encoding=ENCODINGS)
def test_json_files_round_trip(folder, rows, as_lines, escaped, encoding):
    records = [{"text": text, "label": label} for text, label in rows]
    values = records if as_lines else [records]
    text = "\n".join(json.dumps(value, ensure_ascii=escaped) for value in values)
    assert read(folder / "data.json", text.encode(encoding)) == rows


@given(
    start=st.sampled_from([b"", b"text,label\n", b'[{"text": ', b"PK\x03\x04", b"PAR1"]),
    rest=st.binary(max_size=30) | CELL.map(str.encode),
)
def test_any_bytes_give_filled_rows_or_an_input_error(folder, start, rest):
    try:
        rows = read(folder / "data.txt", start + rest)
    except InputError as error:
        assert "data.txt" in str(error)
    else:
        assert rows and all(text and label for text, label in rows)
