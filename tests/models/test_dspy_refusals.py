"""A provider's refusals, as they reach a DSPy program."""

import pytest
from support.server import HttpError, ScriptedServer

from presto_prompt import InputError

dspy = pytest.importorskip("dspy")

from presto_prompt.dspy import Presto  # noqa: E402

ROWS = [dspy.Example(word=f"word{n}x", answer="yes").with_inputs("word") for n in range(24)]


def compile_against(refusal, refused_word):
    def script(body, index):
        if refused_word in body["messages"][-1]["content"]:
            return refusal
        answer = "yes" if "Agree." in body["messages"][0]["content"] else "no"
        return f"<answer>\n{answer}\n</answer>"

    def metric(example, prediction, trace=None):
        return example.answer == prediction.answer

    optimizer = Presto(metric, whitebox="none", candidates=["Agree."], quiet=True)
    with ScriptedServer(script) as server:
        options = {"api_key": "unused", "model_type": "chat", "cache": False, "num_retries": 0}
        with dspy.context(lm=dspy.LM("openai/m", api_base=server.url, **options)):
            program = dspy.Predict("word -> answer")
            return optimizer.compile(program, trainset=ROWS[:12], valset=ROWS[12:])


@pytest.mark.parametrize(
    "refusal",
    [
        HttpError(400, "The prompt was filtered", code="content_filter"),
        HttpError(400, "This text cannot be read"),
        HttpError(429, "Request too large for m on tokens per min (TPM)"),
    ],
)
def test_one_refused_row_scores_0(refusal):
    test = compile_against(refusal, "word20x").presto_results["self"].test
    assert (test.rows, test.score) == (12, pytest.approx(11 / 12))


@pytest.mark.parametrize(
    ("said", "refused_word"), [("Your credit balance is too low", "word20x"), ("No top_k", "word")]
)
def test_a_refusal_of_every_request_ends_the_compile(said, refused_word):
    with pytest.raises(InputError, match=said):
        compile_against(HttpError(400, said), refused_word)
