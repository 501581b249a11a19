"""Examples that are chosen for each input, under --runtime."""

import json
import random
import re
import string

import pytest
from support.runs import imported_by
from support.scenarios import stop_at

from presto_prompt import InputError, evaluate, load, optimize
from presto_prompt._run import front

_CHANCE = random.Random(0)


def word():
    return "".join(_CHANCE.choices(string.ascii_lowercase, k=8))


TOPICS = {word(): "abcd"[number % 4] for number in range(60)}


def rows(each=6):
    return [
        {"text": f"{word()} {topic} {word()} {word()}", "output": label}
        for topic, label in TOPICS.items()
        for _ in range(each)
    ]


ROWS = rows()


class Copier:
    """Gives the label of the last example on the same topic. Too many topics to show them all."""

    def __init__(self):
        self.sent = []

    def __call__(self, messages):
        self.sent.append(messages)
        topic = next((w for w in messages[-1]["content"].split() if w in TOPICS), None)
        pairs = zip(messages[-3::-2], messages[-2::-2], strict=False)
        return next((r["content"] for q, r in pairs if topic and topic in q["content"]), "a")


def run(folder, examples=ROWS, **changes):
    target = Copier()
    settings = {"prompt": "Label it.", "runtime": True, "grow": "examples", "max_calls": 700}
    return optimize(examples, target=target, out=folder, quiet=True, **settings | changes), target


@pytest.fixture(scope="module", autouse=True)
def no_classifier():
    """One would answer all these rows, and leave none to be shown its examples."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(front, "takes_classifier", lambda task, metric: False)
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("runtime") / "run")


def sealed(result):
    details = json.loads((result.folder / "result.json").read_text())["details"]
    return [row["inputs"] for row in details["rows"]]


def test_the_loaded_prompt_sends_what_was_scored(finished):
    result, target = finished
    prompt = load(result.folder / "prompt.json")
    assert result.verdict == "improved" and result.test.score > 0.9
    assert all(prompt.messages(inputs) in target.sent for inputs in sealed(result))
    assert len({str(prompt.messages(inputs)[:-1]) for inputs in sealed(result)}) > 50


def test_the_nearest_example_comes_last(finished):
    prompt, topic = load(finished[0].folder), next(iter(TOPICS))
    *_, asked, reply, _ = prompt.messages({"text": f"{topic}s, please"})
    assert topic in asked["content"] and reply["content"] == TOPICS[topic]


@pytest.mark.parametrize("text", ["", "?!", "東京"])
def test_an_input_like_no_other_still_gets_examples(finished, text):
    prompt = load(finished[0].folder)
    assert len(prompt.messages({"text": text})) >= 2 + 2 * 4


def test_the_file_holds_no_test_row_and_needs_only_the_standard_library(finished):
    path = finished[0].folder / "prompt.json"
    assert not any(inputs["text"] in path.read_text() for inputs in sealed(finished[0]))
    code = f"import presto_prompt; presto_prompt.load({str(path)!r}).request({{'text': 'x'}})"
    assert imported_by(code) == {"presto_prompt"}


@pytest.mark.parametrize(
    ("key", "value"),
    [("bank", None), ("bank", {"examples": [], "weights": {}}), ("nearest", {"count": "8"})],
)
def test_a_damaged_bank_is_refused_on_loading(finished, tmp_path, key, value):
    whole = json.loads((finished[0].folder / "prompt.json").read_text())
    (tmp_path / "prompt.json").write_text(json.dumps(whole | {key: value and whole[key] | value}))
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path)


def test_what_cannot_hold_the_prompt_refuses_it(finished):
    result = finished[0]
    for format in ("text", "messages", "promptfoo"):
        with pytest.raises(InputError, match="--format prompt"):
            result.export(format)
    for name in ("prompt", "instruction"):
        assert result.to_dict()[name] is None
        with pytest.raises(InputError, match=r"presto_prompt\.load"):
            getattr(result, name)
    assert "most like it" in (result.folder / "report.html").read_text()


def test_a_row_is_never_shown_itself_or_its_group(tmp_path):
    grouped = [row | {"thread": f"t{number // 2}"} for number, row in enumerate(ROWS)]
    _, target = run(tmp_path, grouped, group="thread", input="text")
    threads = {row["text"]: row["thread"] for row in grouped}
    chats = [
        [threads[m["content"]] for m in chat if m["content"] in threads] for chat in target.sent
    ]
    chosen = [chat for chat in chats if len(chat) == 8 + 1]
    assert len(chosen) > 20 and not any(chat[-1] in chat[:-1] for chat in chosen)


def test_chosen_examples_keep_within_the_length_and_hold_no_personal_data(tmp_path):
    private = [row | {"text": f"{row['text']} {word()}@corp.net"} for row in ROWS]
    result, target = run(tmp_path, private, max_length=300)
    assert result.verdict == "improved"
    assert max(sum(len(m["content"]) for m in chat[:-1]) for chat in target.sent) <= 300
    assert not re.search("@corp", (tmp_path / "prompt.json").read_text())


def test_a_stopped_run_resumes_to_the_same_prompt(finished, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, callback=stop_at(200))
    with pytest.raises(InputError, match="--runtime"):
        run(tmp_path, runtime=False, turns=True)
    assert load(run(tmp_path)[0].folder) == load(finished[0].folder)


def test_rows_in_the_bank_are_never_tested_on(finished, tmp_path):
    prompt = load(finished[0].folder)
    scored = evaluate(ROWS, target=Copier(), prompt=prompt, quiet=True)
    assert scored.rows == len(ROWS) - len(prompt.nearest.bank.demos) and scored.score > 0.9
    later, _ = run(tmp_path, ROWS + rows(2), prompt=prompt)
    held = (finished[0].folder / "prompt.json").read_text()
    assert later.test.baseline > 0.9 and not any(row["text"] in held for row in sealed(later))


def test_without_the_flag_no_prompt_chooses(tmp_path):
    result, _ = run(tmp_path, runtime=False, turns=True)
    assert "bank" not in json.loads(result.export("prompt", winner=True))
    with pytest.raises(InputError, match="--no-turns"):
        run(tmp_path / "other", turns=False)
