import json

import openai
import pytest
from support.runs import record_of
from support.server import HttpError, ScriptedServer

from presto_prompt import InputError, optimize


@pytest.fixture
def export(as_result):
    return lambda record, format, **options: as_result(record).export(format, **options)


def test_text_is_the_prompt_byte_for_byte(make_record, export):
    prompt = ' Für {"a": 1}:\r\n<optimize>Guess.</optimize>\r\n{{ ticket }}\t\n\n'
    record = make_record(prompt=prompt, winner="Think.", verdict="unclear")
    assert export(record, "text") == ' Für {"a": 1}:\r\nGuess.\r\n{{ ticket }}\t\n\n'
    assert export(record, "text", winner=True) == ' Für {"a": 1}:\r\nThink.\r\n{{ ticket }}\t\n\n'


def test_a_winner_that_adds_nothing_is_the_users_prompt(make_record, export):
    record = make_record(prompt="Q: {{ticket}}", winner="", verdict="keep")
    assert export(record, "text", winner=True) == "Q: {{ticket}}"


def test_messages_show_where_the_row_goes(make_record, export):
    text = export(make_record(winner="Grüß \x9b\ud83d.", columns=("a b", "c")), "messages")
    assert r"Grüß \u009b\ud83d." in text
    assert json.loads(text) == [
        {"role": "system", "content": "Grüß \x9b\ud83d."},
        {"role": "user", "content": "a b: {{a b}}\nc: {{c}}"},
    ]


def test_the_text_of_a_chat_prompt_is_its_messages(make_record, export):
    record = make_record(prompt=[{"role": "system", "content": "Old."}], winner="New.")
    assert json.loads(export(record, "text")) == [{"role": "system", "content": "New."}]


def test_errors(make_record, export):
    with pytest.raises(InputError, match=r"no format 'yaml'\. Choose one of: text, messages"):
        export(make_record(), "yaml")
    with pytest.raises(InputError, match="stopped before it had a winner"):
        export(make_record(verdict=None, winner=None), "text", winner=True)


def test_a_bare_client_sends_what_was_scored(tmp_path):
    def script(body, index):
        if "temperature" in body:
            return HttpError(
                400, "Unsupported parameter", "unsupported_parameter", param="temperature"
            )
        text = body["messages"][0]["content"]
        return text.split("«")[1].split("»")[0].upper() if "capitals" in text else "no"

    rows = [{"the word": f'w{n} "{{x}}"', "output": f'W{n} "{{X}}"'} for n in range(60)]
    with ScriptedServer(script) as server:
        result = optimize(
            rows,
            target="openai:model",
            base_url=server.url,
            params={"seed": 7, "stop": ["\n"]},
            prompt='Never {"a": 1}.\r\nWord: «{{ the word }}»',
            candidates=["Use capitals."],
            whitebox="none",
            out=tmp_path / "run",
            quiet=True,
        )
        tested = [request.body for request in server.requests[-2 * result.test.rows :]]
        word = record_of(result)["details"]["rows"][0]["inputs"]["the word"]
        messages = [
            turn | {"content": turn["content"].replace("{{the word}}", word)}
            for turn in json.loads(result.export("messages"))
        ]
        with openai.OpenAI(base_url=server.url, api_key="unused") as client:
            reply = client.chat.completions.create(
                messages=messages, **result.to_dict()["parameters"]
            )
    assert reply.choices[0].message.content == word.upper()
    assert server.requests[-1].body in tested
