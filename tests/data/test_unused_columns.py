import random

import pytest

import presto_prompt
from presto_prompt._cli.inspect import show
from presto_prompt._data.dataset import load_examples
from presto_prompt._errors import InputError
from presto_prompt._settings.settings import Reading
from presto_prompt._task.resolve import read_examples

PLANS = ("gold", "free")


def tickets(name, value, label=lambda n, value: f"team{n % 5}", count=60):
    values = [value(n) for n in range(count)]
    return [{"text": f"Case {n}", name: v, "label": label(n, v)} for n, v in enumerate(values)]


@pytest.mark.parametrize(
    "rows",
    [
        tickets(
            "plan", lambda n: PLANS[n % 2], lambda n, plan: f"team{n % 3 + 3 * (plan == 'gold')}"
        ),
        tickets("plan", lambda n: n * 37 % 101, lambda n, amount: "yes" if amount > 40 else "no"),
        tickets("plan", lambda n: f"Ada{n}x", lambda n, name: f"Dear {name}, thank you."),
        tickets("plan", lambda n: [["Is my plan the one with free returns on every order?"]]),
        [
            {"text": f"Case {n}", "plan": plan, "label": f"team{(n + place) % 2}"}
            for n in range(20)
            for place, plan in enumerate(PLANS)
        ],
    ],
    ids=["class", "number", "name", "sentence", "only with the input"],
)
def test_a_column_that_bears_on_the_answers_is_not_left_out_unasked(rows):
    with pytest.raises(InputError, match=r"should see 'plan' as well as 'text'.*--input"):
        load_examples(rows)
    for inputs in (("text",), ("text", "plan")):
        assert load_examples(rows, inputs=inputs).input_columns == inputs


@pytest.mark.parametrize("seed", range(30))
def test_ordinary_columns_stop_nothing(seed):
    draw = random.Random(seed)
    classes = draw.choice([2, 5, 40])
    labels = sorted(draw.randrange(classes) for _ in range(draw.choice([12, 60, 400])))
    rows = [
        {
            "id": n,
            "position": n,
            "text": f"Case {n}",
            "channel": draw.choice(["mail", "chat", "phone"]),
            "category_id": draw.randrange(20),
            "dataset_id": "d",
            "date": f"2024-03-{n // 3 % 28 + 1:02}",
            "minutes": draw.random(),
            "customer_tier": draw.randrange(12),
            "label": label,
            "label_text": f"Team {label}",
            "prediction": label if n % 7 else 0,
        }
        for n, label in enumerate(labels)
    ]
    dataset = read_examples(Reading(rows), rows)
    assert (dataset.input_columns, len(dataset.examples)) == (("text",), len(rows))


def evaluate(rows, **options):
    return presto_prompt.evaluate(rows, target=lambda messages: "team0", prompt="Sort.", **options)


@pytest.mark.parametrize("name", ["question_id", "conversation", "Customer", "threadId", "id"])
def test_a_column_that_looks_like_a_groups_id_needs_a_decision(name, capsys):
    rows = tickets(name, lambda n: f"g{n // 3}", lambda n, _: f"team{n // 3 % 2}")
    with pytest.raises(InputError, match=f"pass --group {name}.*--group none"):
        evaluate(rows)
    assert evaluate(rows, group=name).score == evaluate(rows, group="none").score == 0.5
    show(read_examples(Reading(rows), rows, only_looks=True), as_json=False)
    assert f"--group {name}" in capsys.readouterr().out


def test_a_groups_id_is_found_inside_metadata():
    rows = tickets("metadata", lambda n: {"session_id": n // 4})
    assert load_examples(rows).likely_group == "metadata.session_id"
    assert load_examples(rows, group="metadata.session_id").examples[5].group == "1"


def test_rows_that_are_only_repeated_form_no_groups():
    assert load_examples(tickets("id", lambda n: n) * 2).likely_group is None
