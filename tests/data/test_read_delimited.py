import csv

import pytest

from presto_prompt._data.dataset import load_examples
from presto_prompt._data.readers import limits
from presto_prompt._errors import InputError

CLEAN = 'text,label\n"Café, s\'il vous plaît",order\n"two\nlines",other\n007,NA\n'
ROWS = [("Café, s'il vous plaît", "order"), ("two\nlines", "other"), ("007", "NA")]


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_examples(path, **options)

    return load


def pairs(dataset):
    return [(*row.inputs.values(), *row.answers) for row in dataset.examples]


SAVED_OTHERWISE = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "excel hint": 'sep=;\ntext;label\nCafé, s\'il vous plaît;order\n"two\nlines";other\n007;NA',
    "semicolons": 'text;label\nCafé, s\'il vous plaît;order\n"two\nlines";other\n007;NA',
    "tabs": 'text\tlabel\nCafé, s\'il vous plaît\torder\n"two\nlines"\tother\n007\tNA',
    "title": "Tickets\n\nExported by,support\n" + CLEAN,
    "empty rows": "\n,\n" + CLEAN.replace("order\n", "order\n\n , \n") + ",\n",
    "trailing separators": CLEAN.replace("label\n", "label,,\n").replace("order\n", "order,\n"),
    "spaces": ' Text , LABEL\n "Café, s\'il vous plaît" , order\n"two\nlines" ,other \n007\xa0,NA',
    "dashes": CLEAN.replace("label\n", "label\n----,-----\n"),
    "repeated header": CLEAN.replace("007", "text,label\n007"),
}


@pytest.mark.parametrize("content", SAVED_OTHERWISE.values(), ids=SAVED_OTHERWISE)
def test_every_way_of_saving_gives_the_same_rows(load, content):
    dataset = load(content)
    assert pairs(dataset) == ROWS
    assert dataset.warnings == []


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1252", ["Café crème", "Größe ändern"]),
        ("cp1252", ["It’s £5 – “too much”", "plain"]),
        ("cp1252", ["¿Dónde está mi pedido?", "Mañana"]),
        ("cp1252", ["a naïve question", "plain"]),
        ("cp1252", ["Não recebi a encomenda", "São Paulo"]),
        ("cp1252", ["I can’t log in", "Refund €20 please"]),
        ("cp1250", ["Příliš žluťoučký kůň úpěl ďábelské ódy"]),
        ("cp1250", ["Gdzie jest moja przesyłka? Proszę o zwrot pieniędzy"]),
        ("cp1250", ["Kérem a pénzt visszatéríteni. Előre is köszönöm", "Nem működik"]),
        ("cp1254", ["Siparişim nerede? Ürün gelmedi", "Şifremi değiştirmek istiyorum"]),
        ("cp1251", ["Где мой заказ? Я жду его уже две недели", "Верните деньги пожалуйста"]),
        ("cp932", ["注文した商品がまだ届いていません", "パスワードを忘れてしまいました"]),
    ],
)
def test_a_code_page_reads_as_utf8_does(load, encoding, texts):
    dataset = load(("text,label\n" + "".join(f"{text},x\n" for text in texts)).encode(encoding))
    assert (pairs(dataset), dataset.warnings) == ([(text, "x") for text in texts], [])


@pytest.mark.parametrize("damage", [b"\xe9", b"\x92", b"\xc3", b"\xff\xfe"])
@pytest.mark.parametrize("text", ["déjà payé", "Где мой заказ", "注文が届かない", "it’s “late”"])
def test_utf8_with_a_damaged_byte_is_refused(load, text, damage):
    with pytest.raises(InputError, match=r"UTF-8 with a damaged byte on line 3"):
        load(f"text,label\n{text},x\nbad ".encode() + damage + b" here,y\n")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_is_read(load, encoding):
    text = "text,label\n" + f"{'late again ' * 100},x\n" * 300 + "Café crème,y\n"
    assert pairs(load(text.encode(encoding)))[-1] == ("Café crème", "y")


@pytest.mark.parametrize(
    "text", ["\x1b[31mred\x1b[0m", "a+AGE-b ~{ab~}", "<meta charset=koi8-r> é"]
)
def test_utf8_that_resembles_another_encoding_stays_as_it_is(load, text):
    dataset = load(f"text,label\n{text},x\n".encode())
    assert (pairs(dataset), dataset.warnings) == ([(text, "x")], [])


def test_a_code_page_that_cannot_be_told_is_named_with_its_result(load):
    data = ("text,label\n" + "my order is late again,x\n" * 60 + "Ask Dvořák,y\n").encode("cp1250")
    dataset = load(data)
    (warning,) = dataset.warnings
    assert pairs(dataset)[-1][0] in warning and "--encoding" in warning
    assert load(data, encoding="cp1250").warnings == []


def test_plain_english_is_given_no_code_page(load):
    assert load("text,label\nHello,x\n").notes[0] == "Read as delimited text in ascii."


def test_a_named_encoding_is_used(load):
    dataset = load("text,label\nŁódź,x\n".encode("cp1250"), encoding="cp1250")
    assert (pairs(dataset), dataset.warnings) == ([("Łódź", "x")], [])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('text,label\n"a\nb",x\nc, d,y\n', {}, "line 4 has 3 cells.*double quotes"),
        ('text,label\na,x\n"open,y\nb,z\n', {}, "line 3: .*Close the quote"),
        ('text,label\n"Hi" she said,x\n', {}, "line 2: .*twice"),
        (
            "text,label\nééé,x\n".encode() + b"\xff,y\n",
            {"encoding": "utf-8"},
            "line 3 is not valid",
        ),
        ("text,label\na\x00,x\n", {}, "line 2 holds a zero byte"),
        (CLEAN, {"encoding": "klingon"}, "'klingon' is not a known.*--encoding"),
        (CLEAN, {"sheet": "one"}, "not a workbook"),
        ("text\nwell, hello\nyes, please\n", {"labelled": False}, "line 2 has 2 cells"),
        ("text,label\n", {}, "no rows"),
        ("", {}, "no rows"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(load, content, options, message):
    with pytest.raises(InputError, match=message):
        load(content, **options)


def test_tab_separated_text_may_start_with_a_quotation(load):
    assert pairs(load('text\tlabel\n"Hi" she said\tx\n"open\ty\n')) == [
        ('"Hi" she said', "x"),
        ('"open', "y"),
    ]


@pytest.mark.parametrize("swallowed", [2, 3, 30])
@pytest.mark.parametrize("form", ["{text},{label}", "{label};{text}", "{text}, {label}"])
def test_rows_swallowed_by_two_stray_quotes_are_refused(load, form, swallowed):
    texts = [f"Parcel {n} is late" for n in range(40)]
    texts[5], texts[4 + swallowed] = '"Late again', 'It measures 15"'
    lines = [form.format(text=text, label=f"bay{n % 3}") for n, text in enumerate(texts)]
    with pytest.raises(InputError, match=rf"line 7: .* {swallowed} rows.*Close the quote"):
        load("\n".join([form.format(text="text", label="label"), *lines]))


def test_swallowed_rows_are_found_where_no_answer_repeats(load):
    with pytest.raises(InputError, match=r"line 3: .* 3 rows"):
        load('question,answer\nWho?,Ada\n"When?,May\nWhere?,Oslo\nIs it 15",Yes\nWhy?,So')


@pytest.mark.parametrize(
    "cell", ["Hello,\nit broke, sadly\nBye", "It cost 1,000\nand broke", "Hi, bug\nreport\nhere"]
)
def test_a_cell_of_several_lines_with_commas_is_no_stray_quote(load, cell):
    assert pairs(load(f'text,label\nfine,bug\n"{cell}",bug\n'))[1] == (cell, "bug")


def test_tables_inside_every_cell_are_no_stray_quotes(load):
    assert len(load("text,label\n" + '"k,v\na,1\nb,2",3\n' * 8).examples) == 8


def test_a_closing_total_is_skipped(load):
    assert pairs(load(CLEAN + "Total,3\n")) == ROWS


def test_the_users_names_find_the_header_below_a_preamble(load):
    dataset = load("Stand;Mai\nFrage;Antwort\nWo?;hier\n", inputs=["frage"], output="antwort")
    assert pairs(dataset) == [("Wo?", "hier")]
    assert "Skipped line 1: titles, repeated headers or totals." in dataset.notes


def test_cells_may_reach_the_limit_but_not_pass_it(load):
    limit_elsewhere = csv.field_size_limit()
    longest = "x" * limits.MAX_CELL_CHARACTERS
    assert pairs(load(f"text,label\n{longest},a\n")) == [(longest, "a")]
    with pytest.raises(InputError, match=r"line 2: .*1,000,000 characters"):
        load(f"text,label\n{longest}x,a\n")
    assert csv.field_size_limit() == limit_elsewhere


def test_an_oversized_or_missing_file_is_refused(tmp_path):
    path = tmp_path / "data.csv"
    with pytest.raises(InputError, match=r"data\.csv: No such file"):
        load_examples(path)
    with path.open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 268,435,456 bytes"):
        load_examples(path)
