import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from html import unescape

import matplotlib
import pytest

from presto_prompt._report import tables
from presto_prompt._report.diff import prompt_diff
from presto_prompt._report.html import notebook_card, write_report
from presto_prompt._task.prompts import parse_prompt


@pytest.fixture
def render(tmp_path):
    return lambda record: write_report(record, tmp_path).read_text("utf-8")


def words(markup):
    markup = re.sub(r"<(svg|style|script)\b.*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def test_the_page_holds_the_figures_in_order(make_record, render):
    page = render(make_record())
    expected = [
        "The new instruction beats your prompt",
        "Your prompt 50.0% on 8 test rows New prompt 75.0%",
        "Gain +25.0 points 95% interval +2.0 to +60.0",
        "The prompt to use Copy Name the team for this ticket in one word.",
        "--format messages",
        "4 scored, of 5",
        "in one word. winner 80.0% 20 2 11",
        "fixed 3 and broke 1",
        "Broken 1 ticket ticket 4 Expected: bug Your prompt · right bug New prompt · wrong billing",
        "billing 4 25.0% 100.0% +75.0 bug 4 75.0% 50.0% -25.0 sales 0 – – –",
        "Prompt length, characters 30 42 +40%",
        "Cost per 1,000 calls $0.20 $0.25 +25%",
        "5 soft prompts into 4 distinct instructions",
        "2 empty, 69 ok",
        "Total 66 5 4 1,320 132 $0.66",
    ]
    places = [words(page).index(text) for text in expected]
    assert places == sorted(places)
    assert "ticket<ins> in one word</ins>." in page
    assert page.count("<svg") == 3


def test_confusion_counts(make_record):
    details = make_record()["details"]
    assert tables.confusion(details).counts == {
        "baseline": [[1, 2, 0, 1], [0, 3, 0, 1], [0, 0, 0, 0]],
        "winner": [[4, 0, 0, 0], [1, 2, 0, 1], [0, 0, 0, 0]],
    }
    details["rows"][1]["baseline"]["score"] = 1.0  # "It is billing", under --metric contains
    assert tables.confusion(details).counts["baseline"][0] == [2, 2, 0, 0]


def test_an_unclear_gain_recommends_the_users_prompt(make_record, render):
    record = make_record(verdict="unclear")
    text = words(render(record))
    assert "Keep your prompt Copy Name the team for this ticket. What the best candidate" in text
    assert "About 70 fresh rows" in text
    assert "to keep Name the team for this ticket. Best candidate" in words(notebook_card(record))


def test_a_prompt_that_won_the_search_is_not_compared_with_itself(make_record, render):
    text = words(render(make_record(prompt="Mine.", winner="Mine.", verdict="keep")))
    assert "No candidate beat your prompt" in text
    assert "Gain" not in text and "Best candidate" not in text


@pytest.mark.parametrize("prompt", [None, "Mine."])
def test_a_run_that_stopped_before_any_score(make_record, render, prompt):
    record = make_record(prompt=prompt, verdict=None)
    record |= {"winner": None, "instruction": prompt or "", "prompt": prompt or "", "cost": None}
    record["details"] |= {"candidates": [], "curve": [], "pool": None, "spend": [], "outcomes": {}}
    page = render(record)
    assert "then run it again" in words(page)
    assert re.findall(r'<section id="(.*)"', page) == ["prompt", "spend"]
    assert "no verdict yet" in notebook_card(record)


def test_graded_rows_without_labels(make_record, render):
    record = make_record()
    record["details"] |= {"classes": [], "pool": None}
    for row in record["details"]["rows"]:
        row |= {"answers": [], "label": None}
        row["winner"] |= {"score": 0.4, "cost": None}
    text = words(render(record))
    assert "scored higher on 4 and lower on 4" in text and "New prompt · 40.0%" in text
    assert not re.search("Expected|Recall|Preimage|Cost per 1,000", text)


def test_a_large_run_makes_a_small_page(make_record, render):
    record = make_record()
    details = record["details"]
    unscored = details["candidates"][1]
    details["candidates"][:0] = [unscored | {"instruction": f"Try {n}."} for n in range(9995)]
    details["pool"] |= {
        "sizes": [1 + 500 // n for n in range(1, 10_001)],
        "map": [[n, n % 7, n] for n in range(2000)],
    }
    details["rows"][0]["winner"]["reply"] = "x" * 1_000_000
    page = render(record)
    assert len(page) < 1_000_000
    assert "Preimage Tokens Name the team for this ticket in one word. winner" in words(page)
    assert "holds all 10,000" in page and "998,000 more characters" in page


def test_the_card_shows_text_as_text(make_record):
    card = notebook_card(make_record(winner="<img src=x> \x1b[2J \ud83d"))
    assert r"&lt;img src=x&gt; \x1b[2J \ud83d" in card
    assert "50.0% → 75.0% on 8 test rows: +25.0 points" in words(card)


def test_charts_neither_read_nor_change_the_users_settings(make_record, render):
    usual = render(make_record())
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path", "font.size": 30}):
        before = matplotlib.rcParams.copy()
        with ThreadPoolExecutor(2) as threads:
            assert list(threads.map(render, [make_record()] * 2)) == [usual] * 2
        assert dict.__eq__(matplotlib.rcParams, before)


def test_importing_loads_no_plotting_library():
    code = "import sys, presto_prompt._report.html; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("prompt", "instruction", "expected"),
    [
        (
            "Name the red team.",
            "Name the blue team.",
            [("same", "Name the "), ("removed", "red"), ("added", "blue"), ("same", " team.")],
        ),
        (
            "Sort the tickets.",
            "Answer with the label only!",
            [("removed", "Sort the tickets."), ("added", "Answer with the label only!")],
        ),
        ("Q: {{q}}", "Think.", [("added", "Think.\n\n"), ("same", "Q: {{q}}")]),
        ("x" * 500, "Go.", [("skipped", "x" * 380), ("same", "x" * 120), ("added", "\n\nGo.")]),
    ],
)
def test_diff(prompt, instruction, expected):
    assert prompt_diff(parse_prompt(prompt, ["q"]), instruction) == expected
