"""Stand-ins for e-mail addresses and phone, card and bank numbers."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stdnum import iban, luhn

from presto_prompt._data.example import Conversation, Example
from presto_prompt._data.personal import Privacy

PERSONAL = [
    "ann.o'neil+shop@mail.co.uk",
    "JOSÉ_9@correo.es",
    "(415) 867-2671",
    "415-867-2671",
    "415.867.2671",
    "415 867 2671",
    "1-800-867-2671",
    "+1 415 867 2671",
    "+14158672671",
    "+44 (0)20 7123 4871",
    "020 7123 4871",
    "07911123871",
    "+49 30 91234871",
    "0049 171 2348719",
    "0171/2348719",
    "06 12 34 56 78",
    "06.12.34.56.78",
    "+33\u00a06\u00a012\u00a034\u00a056\u00a078",
    "+34 612 34 56 78",
    "347 123 4871",
    "98765 43210",
    "+91-98765-43210",
    "138 1234 5678",
    "090-1234-5678",
    "(11) 91234-5678",
    "8 (912) 345-67-89",
    "0412 345 678",
    "4111 1111 1111 1111",
    "5105-1051-0510-5100",
    "4012888888881881",
    "3714 496353 98431",
    "DE89 3704 0044 0532 0130 00",
    "GB29NWBK60161331926819",
    "fr14 2004 1010 0505 0001 3m02 606",
    "NO93 8601 1117 947",
]


def digits(text):
    return re.sub(r"\D", "", text)


without_personal_data = Privacy().masked


def mask(text):
    return without_personal_data(Example({"": text}, ())).inputs[""]


def masked(text, answer):
    row = without_personal_data(Example({"text": text}, (answer,)))
    return row.inputs["text"], row.answers[0]


@pytest.mark.parametrize("value", PERSONAL)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ""),
        ("It is ", ", so there."),
        ("Ann (", ") wrote"),
        ("这是", "。"),
        ("x: ", " 12/27 too"),
    ],
)
def test_a_value_is_replaced_and_nothing_around_it(value, before, after):
    text, answer = masked(before + value + after, value)
    assert text == before + answer + after
    assert answer != value and value[-7:] not in answer
    assert masked(text, answer) == (text, answer)


@pytest.mark.parametrize(
    ("words", "value"),
    [
        ("Call me on", "4158672671"),
        ("Mi teléfono es", "612 34 56 78"),
        ("Tel.", "867-2671"),
        ("手机", "13812345678"),
        ("Account number:", "31926819"),
        ("Acct. #", "31926819"),
        ("sort code", "60-16-13"),
        ("routing no.", "021000021"),
        ("My card is", "4111 1111 1111 1112"),
        ("IBAN", "DE88 3704 1044 1532 1130 71"),
    ],
)
def test_the_words_before_a_number_or_its_column_say_what_it_is(words, value):
    assert value[-5:] not in mask(f"{words} {value}")
    assert mask(f"It is {value}") == f"It is {value}"
    assert value[-5:] not in without_personal_data(Example({words: value}, ())).inputs[words]


@pytest.mark.parametrize(
    "text",
    [
        "Order 4158672671, order number 415-867-2671, #0123456789 and 112-3456789-1234567",
        "Tracking: 4012888888881881, invoice 0123456789, ISBN 0-306-40615-2, 9780306406157",
        "Call on 2024-03-01, call on 01.03.2024 10:30, call 03/01/2024, call at 09:30-10:45",
        "01-03-2024 12 people, 2024-03-01T10:02:03+01:00, 1709287200, 20240301",
        "The phone costs $12345678, or 1,234,567.89, or 1 234 567 890, or 12345678.50",
        "v10.2.3, 10.0.19041.1234, 192.168.100.200, react@18.2.0, logo@2x.png, @ann",
        "P000123, AB-0123456789, 550e8400-e29b-41d4-a716-446655440000, 1Z999AA10123456784",
        "12+14158672671 = 0.4012888888881881, +5, +1000000",
        "Sort 612 34 56 78 and 3 415 867 2671 and 0 1 2 3 4 5 6 7 8 9",
        "hotel-0309123487, cell_12, card-7, run_4158672671_b, 2024/03/01, 100 - 250, 2019 - 2024",
        "Her account has 250000 points. My card ends in 1881. ZIP 02134-1234",
    ],
)
def test_other_numbers_stay(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "4158672671 is my phone",
        "4158672671 (mobile)",
        "Ann-415-867-2671",
        "415-867-2671-home",
        "https://wa.me/4915112342671",
        "sms?to=%2B14158672671&x=1",
    ],
)
def test_a_phone_number_in_a_name_or_a_link_or_named_after_it_is_masked(text):
    assert "2671" not in mask(text)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("(415) 867-2671", "+14158672671"),
        ("4158672671", '{"phone": 4158672671}'),
        ("030 91234871", "+493091234871"),
        ("+44 (0)20 7123 4871", "02071234871"),
        ("8 (912) 345-67-89", "+79123456789"),
        ("4012 8888 8888 1881", "4012888888881881"),
        ("4012 8888 8888 1881", "Ends in 1881"),
        ("de89 3704 0044 0532 0130 00", "DE89370400440532013000"),
        ("Ann9@Mail.com", "ann9@mail.com"),
        ("josé9@mail.com", json.dumps("To:\njosé9@mail.com")),
    ],
)
def test_an_answer_that_spells_the_value_differently_gets_the_same_stand_in(text, answer):
    new_text, new_answer = masked(text, answer)
    assert new_text != text and new_answer != answer
    assert digits(new_answer)[-10:] == digits(new_text)[-min(10, len(digits(new_answer))) :]


@pytest.mark.parametrize(
    "text",
    [
        "Jean 06 12 34 56 78",
        "About my order. 020 7123 4871",
        "For the booking: 4012 8888 8888 1881",
        "Card #4012888888881881",
        "17,4012888888881881",
        "2024-03-01 020 7123 4871",
        "415-867-2671 020 7123 4871",
    ],
)
def test_what_stands_before_a_value_does_not_hide_it(text):
    assert text[-7:] not in mask(text)


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("tel-", "03091234871", ""),
        ("Tel", "+493091234871", ""),
        ("PHONE-", "415-867-2671", ""),
        ("mobile_", "07911123871", ""),
        ("visa", "4012888888881881", ""),
        ("card-", "4012888888881881", ""),
        ("acct-", "31926819", ""),
        ("IBAN", "DE89370400440532013000", ""),
        ("_", "415-867-2671", "_"),
        ("", "4012888888881881", ",12/27"),
        ("", "4012-8888-8888-1881", "/12/27"),
    ],
)
def test_a_value_may_touch_its_name_or_a_mark(before, value, after):
    text, answer = masked(before + value + after, value)
    assert text == before + answer + after and value[-7:] not in answer


def test_a_slash_divides_two_phone_numbers():
    assert "867" not in mask("415-867-2671/415-867-2672")


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("ann%40mail.com", "ann@mail.com"),
        ("ann&#64;mail.com", "ann@mail.com"),
        ("ann [at] mail [dot] com", "ann@mail.com"),
        ("Ann(AT)mail.com", "ann@mail.com"),
        ("415 - 867 - 2671", "4158672671"),
        ("4012  8888  8888  1881", "4012888888881881"),
    ],
)
def test_an_escaped_or_spaced_out_value_is_the_same_value(text, plain):
    new_text, new_plain = masked(text, plain)
    assert new_plain != plain and re.sub("[- ]", "", new_text) == new_plain


def test_stand_ins_are_reserved_and_pass_the_same_checks():
    assert re.fullmatch(r"person\d+@example\.com", mask("ann@mail.com"))
    assert re.fullmatch(r"\(202\) 555-01\d\d", mask("(415) 867-2671"))
    assert re.fullmatch(r"\+44 7700 900\d{3}", mask("+49 30 91234871"))
    card = mask("4012 8888 8888 1881")
    assert card.startswith("4000 0000 0000 ") and luhn.is_valid(digits(card))
    for value in PERSONAL[-4:]:
        assert iban.is_valid(mask(value), check_country=False)


@pytest.mark.parametrize("form", ["a{}@mail.com", "{}-867-2671", "+49 30 91234{}", "acct 77{}123"])
def test_distinct_values_have_distinct_stand_ins(form):
    values = [form.format(n) for n in range(200, 500)]
    stand_ins = mask("\n".join(values * 2)).splitlines()
    assert stand_ins[:300] == stand_ins[300:] and len(set(stand_ins) - set(values)) == 300


def test_rows_differ_in_their_stand_ins():
    assert len({masked(f"Ticket {n} by ann@mail.com", "ann@mail.com")[1] for n in range(20)}) > 10


PARTS = st.sampled_from([*PERSONAL, "phone ", "account ", "\n", '"', "\\", "é", "😀", " ", "u00e9"])
LEAVES = st.lists(PARTS).map("".join) | st.sampled_from([4158672671, 4012888888881881, -0.5])


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["phone", "account", "x"]), LEAVES), st.booleans())
def test_json_stays_json(value, is_ascii):
    answer = masked("Hello", json.dumps(value, ensure_ascii=is_ascii))[1]
    assert list(map(type, json.loads(answer).values())) == list(map(type, value.values()))


def test_a_conversation_keeps_its_turns_and_calls():
    call = {"id": "1", "function": {"name": "mail", "arguments": '{"to": "ann@mail.com"}'}}
    turns = (
        {"role": "user", "content": "Write to ann@mail.com"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
    )
    row = Example({"input": Conversation(turns)}, ("ann@mail.com",), 7, "ann@mail.com", turns=turns)
    new = without_personal_data(row)
    assert "ann@" not in repr(new) and repr(new.turns).count(new.answers[0]) == 2
    assert new.inputs["input"].turns == new.turns and new.line == 7
    assert turns[0]["content"] == "Write to ann@mail.com"
