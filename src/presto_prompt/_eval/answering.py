"""Ask a loaded prompt's model for one answer, outside any run: no ledger, no cache and no cap."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from presto_prompt import _plugins
from presto_prompt._errors import InputError, PrestoError
from presto_prompt._eval.room import MOST_FOR_REASONING, ask_with_room, most_tokens
from presto_prompt._messages import Message, Tools
from presto_prompt._models.base import CallError, Reply, Request, Target
from presto_prompt._models.endpoint import Endpoint
from presto_prompt._models.parameters import LENGTH_FIELDS
from presto_prompt._models.presets import PRESETS
from presto_prompt._prompt.model import Model
from presto_prompt._prompt.template import Template
from presto_prompt._task.reasoning import read_answer, second_stage

_PAUSES = (0.5, 2, 8)  # seconds before each further attempt
_LONGEST_PAUSE = 60


class Answerer:
    """The file may come from someone else, so it never chooses code to run or where a key goes."""

    def __init__(
        self,
        model: Model,
        template: Template,
        base_url: str | None,
        api_key: str | None,
        headers: Mapping[str, str] | None,
    ) -> None:
        self._provider, _, self._name = model.name.partition(":")
        self._model, self._template = model, template
        self._api_key, self._headers = api_key, headers
        self._base_url = base_url or model.base_url
        self._params = {name: value for name, value in model.parameters.items() if name != "model"}
        self._limit = next((self._params[n] for n in LENGTH_FIELDS if n in self._params), 256)
        self._gives_room = model.gives_room
        if model.gives_room:  # An endpoint takes a limit among its parameters for a ceiling.
            self._params |= {n: MOST_FOR_REASONING for n in LENGTH_FIELDS if n in self._params}
        self._local: Target | None = None
        if self._provider == "hf" and base_url is None:
            self._local = self._open_local()
        elif self._provider == "hf":
            self._provider = "openai"
        elif self._provider not in PRESETS:
            raise InputError(
                f"This prompt was scored on your function {model.name}. Pass it "
                "`prompt.messages(inputs)` yourself."
            )
        if (api_key or headers) and model.base_url and not base_url:
            raise InputError(
                f"Only the file names the address {model.base_url}, so your key is not sent there. "
                "If you trust it, give it to `load` as base_url."
            )

    def answer_now(self, messages: list[Message], blank: list[Message]) -> str:
        """On a thread of its own, so that it also works inside a running event loop."""
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self.answer(messages, blank)).result()

    async def answer(self, messages: list[Message], blank: list[Message]) -> str:
        target = self._open()
        try:
            reply = await self._ask(target, messages, blank)
            if (cue := self._template.answer_cue) is None:
                return reply.text
            second = await self._ask(target, second_stage(messages, reply.text, cue), blank)
            return read_answer(second.text, cue)
        finally:
            await target.close()

    def _open(self) -> Target:
        """A target serves one event loop. Local weights stay loaded between them."""
        if self._local is not None:
            return self._open_local()
        endpoint = Endpoint(
            self._provider,
            self._name,
            base_url=self._base_url,
            api_key=self._api_key,
            params={"temperature": None, **self._params},
            headers=self._headers,
        )
        endpoint.form = self._model
        return endpoint

    def _open_local(self) -> Target:
        return _plugins.load("hf")(self._name, {"stop": self._params.get("stop")})

    async def _ask(self, target: Target, messages: list[Message], blank: list[Message]) -> Reply:
        tools: Tools | None = {} if self._template.has_tools else None
        request = Request(messages, self._limit, tools=tools, blank=blank)

        def most(cut: Reply) -> int:
            return most_tokens(cut, is_local=target.is_local) if self._gives_room else 0

        reply = (await ask_with_room(partial(_with_retries, target), request, most)).reply
        if not reply.text and reply.outcome not in ("ok", "empty"):
            raise PrestoError(
                f"{target.name} gave no answer: {reply.outcome}. {reply.detail}".strip()
            )
        return reply


async def _with_retries(target: Target, request: Request) -> Reply:
    pauses = iter(_PAUSES)
    while True:
        try:
            return await target.complete(request)
        except CallError as error:
            if error.kind == "invalid":
                raise InputError(str(error)) from None
            if error.kind == "adapted":
                continue
            if error.kind == "denied" or (pause := next(pauses, None)) is None:
                raise PrestoError(str(error)) from None
            await asyncio.sleep(min(error.retry_after or pause, _LONGEST_PAUSE))
