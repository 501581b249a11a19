"""The models that the manual recommends, against the official SDK's own types."""

import inspect
from typing import get_args

import pytest
from support import tasks
from support.server import Completion, HttpError, ScriptedServer

from presto_prompt import evaluate
from presto_prompt._models import presets
from presto_prompt._models.endpoint import Endpoint

chat_model = pytest.importorskip("openai.types.shared.chat_model")
sdk = pytest.importorskip("openai.types.chat.completion_create_params")

pytestmark = pytest.mark.parametrize("model", ["gpt-6-luna", "gpt-6.2-sol"])


def test_it_is_listed_has_no_shutdown_date_and_has_a_price(model):
    assert model in get_args(chat_model.ChatModel)
    assert f'"{model}"' not in inspect.getsource(chat_model).partition("Deprecated values")[2]
    assert Endpoint("openai", model).price(1000, 1000) > 0


def test_our_request_has_the_sdks_fields_and_types(model):
    import pydantic

    body = Endpoint("openai", model).parameters(64) | {"messages": []}
    assert body.keys() == {"model", "messages", "temperature", "max_completion_tokens"}
    checked = pydantic.TypeAdapter(sdk.CompletionCreateParamsNonStreaming).validate_python(body)
    assert checked.keys() == body.keys()


def test_defaults_suit_a_model_that_reasons_and_refuses_a_temperature(model, monkeypatch):
    def script(body, index):
        if "temperature" in body:
            said = "Unsupported value: 'temperature' does not support 0 with this model."
            return HttpError(400, said, "unsupported_value", param="temperature")
        limit, item = body["max_completion_tokens"], tasks.item_in(body["messages"])
        thoughts = min(limit, 3000 if item % 10 == 9 else 200)
        usage = {"prompt_tokens": 20, "completion_tokens": min(limit, thoughts + 1)}
        usage["completion_tokens_details"] = {"reasoning_tokens": thoughts}
        if thoughts == limit:
            return Completion("", "length", usage)
        return Completion(("red", "green", "blue")[item % 3], usage=usage)

    with ScriptedServer(script) as server:
        own = presets.Preset(server.url, None, "openai", presets.PRESETS["openai"].length_field)
        monkeypatch.setitem(presets.PRESETS, "openai", own)
        result = evaluate(tasks.rows(30), target=f"openai:{model}", quiet=True)
    assert (result.score, result.rows) == (1, 30)
    assert result.cost > 0
