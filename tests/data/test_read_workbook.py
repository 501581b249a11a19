import datetime

import openpyxl
import pytest

from presto_prompt._data.dataset import load_examples
from presto_prompt._errors import InputError

ROWS = [["text", "label"], ["a", "x"], ["b", "y"]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


@pytest.fixture
def read(tmp_path):
    def read(book, **options):
        book.save(tmp_path / "data.xlsx")
        dataset = load_examples(tmp_path / "data.xlsx", **options)
        return [(*row.inputs.values(), *row.answers) for row in dataset.examples]

    return read


def test_cells_read_as_they_are_shown(read):
    cells = [
        (3, "General", "3"),
        (0.1 + 0.2, "General", "0.3"),
        (42, "00000", "00042"),
        (0.155, "0.0%", "15.5%"),
        (2.5, "0", "3"),
        (1200.5, '"$"#,##0.00', "$1,200.50"),
        (-3, "#,##0.00 [$€-407]", "-3.00 €"),
        (-1200, "#,##0_);[Red](#,##0)", "(1,200)"),
        (True, "General", "TRUE"),
        ("007", "@", "007"),
        (datetime.datetime(2024, 3, 1), "yyyy-mm-dd", "2024-03-01"),
    ]
    book = workbook(data=[ROWS[0]] + [["a", value] for value, _, _ in cells])
    for row, (_, code, _) in enumerate(cells, 2):
        book["data"].cell(row, 2).number_format = code
    assert [answer for _, answer in read(book)] == [shown for _, _, shown in cells]


def test_a_table_may_sit_below_a_title_and_merge_its_labels(read):
    book = workbook(data=[[], [None, "Tickets"], [], *([None, *row] for row in ROWS)])
    book["data"].merge_cells("B2:C2")
    book["data"].merge_cells("C5:C6")
    assert read(book) == [("a", "x"), ("b", "x")]


def test_the_only_sheet_with_usual_columns_is_chosen(read):
    assert read(workbook(cover=[["Read me"]], data=ROWS, empty=[])) == [("a", "x"), ("b", "y")]


def test_several_likely_sheets_need_a_choice(read):
    book = workbook(May=ROWS, June=ROWS[:2])
    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        read(book)
    with pytest.raises(InputError, match=r"no sheet 'July'.*'May', 'June'"):
        read(book, sheet="July")
    assert read(book, sheet="june") == [("a", "x")]


def test_a_far_stray_cell_is_refused_before_it_fills_memory(read):
    book = workbook(data=ROWS)
    book["data"]["ZZ40000"] = "stray"
    with pytest.raises(InputError, match="spans 28,080,000 cells"):
        read(book)


def test_a_damaged_workbook_is_refused(tmp_path):
    path = tmp_path / "data.xlsx"
    workbook(data=ROWS).save(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="not a readable workbook"):
        load_examples(path)
