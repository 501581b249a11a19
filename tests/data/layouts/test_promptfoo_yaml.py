import pytest

from presto_prompt._data.readers import limits
from presto_prompt._errors import InputError

CONFIG = """\
prompts: ['Route {{ticket}}']
providers:
  - id: echo
defaultTest:
  vars: {lang: no}
  assert:
    - {type: icontains, value: '{{team}}'}
tests:
  - &first
    description: Quoted
    vars: {ticket: 007, team: 1.50}
  - <<: *first
    vars:
      ticket: [a, b]
      team: off
"""


def read(dataset):
    return [(row.line, *row.inputs.values(), *row.answers) for row in dataset.examples]


@pytest.mark.parametrize("text", [CONFIG, "\ufeff" + CONFIG.replace("\n", "\r\n")])
def test_a_config_gives_its_tests_as_written_and_keeps_the_label_back(load, text):
    dataset = load(text, "config.yaml")
    assert read(dataset) == [
        (9, "no", "007", "1.50"),
        (12, "no", "a", "off"),
        (12, "no", "b", "off"),
    ]
    assert (dataset.layout, dataset.metric, dataset.warnings) == ("promptfoo", "contains", [])


@pytest.mark.parametrize(
    "text",
    [
        "- text: a\n  label: {n: 1}",
        "text: a\nlabel: {n: 1}\n---\n",
        "testData: [{input: a, expected: {n: 1}}]\nmessages: [{role: user, content: b}]",
        "- vars: {q: a}\n  assert: [{type: assert-set, assert: [{type: equals, value: {n: 1}}]}]",
    ],
)
def test_other_rows_in_yaml(load, text):
    assert read(load(text, "data.yml")) == [(1, "a", '{"n": 1}')]


def test_a_variable_can_be_named_by_its_path(load):
    text = "- vars: {q: a, other: b}\n  assert: [{type: equals, value: x}]"
    assert read(load(text, inputs=["vars.q"])) == [(1, "a", "x")]


def test_assertions_in_a_table(load):
    dataset = load('q,sum,__expected\na,1,"contains-any: ""1,500"", {{sum}}"')
    assert (read(dataset), dataset.metric) == ([(2, "a", "1,500", "1")], "contains")


MULTIPLYING = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
)
DEEPENING = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 70))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- text: a\n  label: b: c", "line 2 is not valid YAML.*quotes"),
        ("- text: a\n\tlabel: b", "line 2 is not valid YAML.*spaces"),
        ("text: a\nlabel: x\ntext: b", "line 3: 'text' is given twice"),
        ("- text: a\n  label: \x07", "line 2 holds a control character"),
        ("- text: !include a.txt", "line 1: the tag '!include' is not run"),
        ("- &a {text: *a}", "line 1: no earlier value is named &a"),
        ("- text: " + "[" * 100_000, "line 1: .*limit of 64 levels"),
        (DEEPENING + "tests: [{text: *a69, label: x}]", "line 71: .*limit of 64 levels"),
        (MULTIPLYING, "limit of 67,108,864 bytes of YAML, aliases included"),
        (f"- label: x\n  text: {'a' * (limits.MAX_CELL_CHARACTERS + 1)}", "line 1: a cell is over"),
        ("providers: [{id: echo}]\ntests: file://t.csv", "'t.csv'.*Give that file"),
        ("- vars: {q: 'file://a.txt'}\n  assert: [x]", "line 1: 'q' points to"),
        ("- vars: {q: a}\n- vars:\n    q:\xa0b", "line 2: 'vars' is .*plain space"),
        ("# nothing", "no rows"),
    ],
    ids=range(14),
)
def test_broken_yaml_is_refused_with_its_line_and_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text, "data.yaml")
