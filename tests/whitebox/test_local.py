"""Small real models as targets."""

import signal
import threading

import pytest
from support.asking import ask_together
from support.models import SMALL

from presto_prompt import InputError, evaluate
from presto_prompt._models.base import Request
from presto_prompt._whitebox.engine import fast
from presto_prompt._whitebox.engine.model import open_model
from presto_prompt._whitebox.target import LocalTarget

pytestmark = pytest.mark.model

CAPITALS = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Egypt": "Cairo"}
ROWS = [{"input": country, "output": city} for country, city in CAPITALS.items()]


@pytest.fixture(scope="module")
def model():
    """Held, so that the weights load once."""
    return open_model(SMALL)


def test_rows_run_as_one_batch_that_reads_the_instruction_once(model, monkeypatch):
    read = []
    pack = fast.pack
    monkeypatch.setattr(fast, "pack", lambda rows, device: read.append(rows) or pack(rows, device))
    rows = [{"input": f"{n} apples", "output": "x"} for n in range(12)]
    evaluate(rows, target=f"hf:{SMALL}", prompt="Count the zebras.", max_tokens=2, quiet=True)
    prefix, batch = read[-2:]
    assert (len(prefix), len(batch)) == (1, 9)  # The first check took the other three.
    assert "zebras" in model.text(prefix[0])
    assert not any("zebras" in model.text(row) for row in batch)


def test_ctrl_c_in_a_batch_that_outlasts_the_wait_is_only_an_interruption(model, monkeypatch):
    ended = threading.Event()

    def generate(*_):
        signal.raise_signal(signal.SIGINT)
        ended.wait()

    monkeypatch.setattr("presto_prompt._calls.background._GRACE_SECONDS", 0)
    monkeypatch.setattr(LocalTarget, "_generate", generate)
    try:
        with pytest.raises(KeyboardInterrupt):
            evaluate(ROWS, target=f"hf:{SMALL}", prompt="Name the capital.", quiet=True)
    finally:
        ended.set()


def test_an_input_beyond_the_context_is_left_out_openly(model):
    rows = [*ROWS, {"input": "word " * 9000, "output": "x"}]
    prompt = "What is the capital of {{input}}?"
    result = evaluate(rows, target=f"hf:{SMALL}", prompt=prompt, metric="contains", quiet=True)
    assert (result.rows, result.failed) == (4, 1)
    assert result.score >= 0.75
    assert "too long" in result.warnings[0]


def test_seq2seq():
    rows = [
        {"input": "I loved it.", "output": "positive"},
        {"input": "Awful.", "output": "negative"},
    ]
    prompt = "Is this review positive or negative?"
    assert evaluate(rows, target="hf:google/flan-t5-small", prompt=prompt, quiet=True).score == 1


def test_sampling_is_refused():
    with pytest.raises(InputError, match="greedily"):
        evaluate(ROWS, target=f"hf:{SMALL}", params={"temperature": 0.7})


def test_a_sample_follows_its_request_and_not_its_batch(model):
    chat = [
        {"role": "user", "content": "Name an animal."},
        {"role": "assistant", "content": "My favourite is the"},
    ]
    greedy = Request(chat, 5)
    samples = [Request(chat, 5, sample, temperature=1.0, top_p=0.9) for sample in range(4)]

    def texts(*requests):
        return [reply.text for reply in ask_together(LocalTarget(SMALL, {}), requests)]

    together = texts(greedy, *samples)
    assert len(set(together)) >= 4
    assert texts(samples[2], greedy) == [together[3], together[0]]
