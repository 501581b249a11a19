import asyncio
import operator
import sys
from functools import partial

import numpy as np
import pytest

from presto_prompt._callables import load_object
from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._metrics import choose_metric, needs_labels

ROW = Example({"text": "q"}, ("a", "b"))


def grade(spec, reply="b", row=ROW):
    return asyncio.run(choose_metric(spec, [row]).grade(reply, row)).score


async def half(reply, expected):
    return 0.5 * (reply == expected)


class Half:
    async def __call__(self, reply, expected):
        return await half(reply, expected)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pytest.mark.parametrize(
    ("function", "score"),
    [
        (operator.eq, 1),
        (half, 0.5),
        (Half(), 0.5),
        (lambda *args: args == ("b", "b"), 1),
        (lambda got, want: np.bool_(got == want), 1),
        (lambda got, want, scale=0.25: np.float32(scale * (got == want)), 0.25),
        (partial(lambda got, want, scale: scale * (got == want), scale=0.75), 0.75),
        (lambda reply, inputs, gold: inputs == {"text": "q"} and gold == "a", 1),
        (lambda reply, *, answers: answers.index(reply) / 2, 0.5),
        (lambda reply, limit=4: len(reply) / limit, 0.25),
    ],
)
def test_a_function_is_called_as_it_asks(function, score):
    assert grade(function) == score


def test_a_function_that_takes_no_label_needs_none():
    assert needs_labels(half, None)
    assert not needs_labels(lambda reply, inputs: 1, None)
    assert grade(lambda reply, expected=None: expected is None, row=Example({}, ())) == 1


@pytest.mark.parametrize("result", [None, "1", 1.5, -1, float("nan"), {"grade": 1}, np.ones(2)])
def test_a_result_that_is_no_score_is_refused(result):
    with pytest.raises(InputError, match=r"(?s)returned .* Return True, False or a number"):
        grade(lambda reply, expected: result)


def test_an_exception_is_chained():
    with pytest.raises(InputError, match=r"raised ValueError.*for the reply 'b'") as caught:
        grade(lambda reply, expected: float(reply))
    assert isinstance(caught.value.__cause__, ValueError)


@pytest.mark.parametrize("function", [lambda: 1, lambda a, b, c: 1, Half, 3])
def test_an_unusable_function_is_refused_before_grading(function):
    with pytest.raises(InputError, match=r"f\(reply, expected\)"):
        choose_metric(function, [ROW])


def test_a_module_is_found_in_the_working_directory(folder):
    (folder / "local_grading.py").write_text("def score(reply, expected): return 0.25")
    assert grade("local_grading:score") == 0.25


def test_a_file_imports_its_neighbours_and_shadows_nothing(folder):
    (folder / "code").mkdir()
    (folder / "code/neighbour_value.py").write_text("VALUE = 0.75")
    (folder / "code/operator.py").write_text(
        "def score(reply):\n    from neighbour_value import VALUE\n    return VALUE"
    )
    assert grade("code/operator.py:score") == 0.75
    assert sys.modules["operator"] is operator


def test_editing_the_function_changes_the_identity(folder):
    def identity(source):
        (folder / "m.py").write_text(source)
        return choose_metric("m.py:f", [ROW]).identity

    first = identity("def f(reply): return 1")
    assert identity("def f(reply): return 1\n\nOTHER = 2") != identity("def f(reply): return 0")
    assert identity("def f(reply): return 1") == first


@pytest.mark.parametrize(
    ("spec", "source", "message"),
    [
        ("m.py", "", "module:name or path.py:name"),
        ("absent.py:f", "", "no file absent.py"),
        ("absent_package.m:f", "", "no module absent_package.m"),
        ("m.py:f", "def g(): pass", "has no f. It defines: g"),
        ("m.py:f", "import absent_package", "raised ModuleNotFoundError.*absent_package"),
        ("m.py:f", "def f(:", "raised SyntaxError"),
        ("m.py:f", "raise SystemExit(1)", "raised SystemExit"),
    ],
)
def test_code_that_cannot_be_loaded_is_explained(folder, spec, source, message):
    (folder / "m.py").write_text(source)
    with pytest.raises(InputError, match=f"Cannot load --method .*{message}"):
        load_object(spec, "--method")
