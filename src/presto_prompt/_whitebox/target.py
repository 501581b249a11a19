"""A Hugging Face model on this machine as a target. Requests in flight run as one batch."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from presto_prompt._errors import InputError
from presto_prompt._hashing import digest
from presto_prompt._models.base import Reply, Request, Target
from presto_prompt._models.replies import make_reply
from presto_prompt._whitebox.engine.model import open_model
from presto_prompt._whitebox.engine.prompts import Prompts, Sampling, Stop

_ROWS_PER_PREFIX = 20  # A prompt is read once for about so many rows.
_QUIET_TURNS = 8  # Turns of the event loop without a new request, after which the batch starts.


class LocalTarget(Target):
    billed = False
    is_local = True

    def __init__(
        self, model: str, params: Mapping[str, Any], price: tuple[float, ...] | None = None
    ) -> None:
        if others := [k for k, v in params.items() if (k, v) != ("temperature", 0) and k != "stop"]:
            raise InputError(
                f"A local model decodes greedily and takes only stop in --params, not {others[0]}. "
                "Remove it; --max-tokens sets the reply's length."
            )
        # After `Output:`, a small model may go on to invent further inputs.
        stop = params.get("stop", "\nInput:") or []
        self._stops = [stop] if isinstance(stop, str) else stop
        if not isinstance(self._stops, list) or not all(s and type(s) is str for s in self._stops):
            raise InputError("stop in --params must be a text, or a list of texts.")
        self.model = open_model(model)
        self.prefills = self.model.is_causal
        self.name, self._price = f"hf:{model}", price or (0.0, 0.0)
        self.concurrency = 1024 if self.model.device.type == "cuda" else 64
        self._waiting: list[tuple[Request, asyncio.Future[Reply]]] = []
        self._worker: asyncio.Task[None] | None = None
        self._closed = False

    def identity(self) -> dict[str, Any]:
        return self.model.identity() | {"stop": self._stops}

    def price(self, input_tokens: int, output_tokens: int) -> float:
        """Nothing, unless the user states what it would cost where they serve it."""
        return (input_tokens * self._price[0] + output_tokens * self._price[1]) / 1e6

    def seconds(self, read: int, written: int, shared: int = 0) -> float:
        saved = min(shared, read) * (1 - 1 / _ROWS_PER_PREFIX) if self.prefills else 0
        return self.model.seconds_for(read - saved + written)

    def downloads(self) -> dict[str, int | None]:
        return self.model.downloads()

    def warnings(self) -> list[str]:
        return list(filter(None, [self.model.slow_path_notice()]))

    def parameters(self, max_tokens: int) -> dict[str, Any]:
        body = {"model": self.model.name, "temperature": 0, "max_tokens": max_tokens}
        return body | ({"stop": self._stops} if self._stops else {})

    async def complete(self, request: Request) -> Reply:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, reply))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._serve())
        return await reply

    async def close(self) -> None:
        self._closed = True
        if self._worker is not None:
            await asyncio.wait([self._worker])  # After Ctrl-C, it has been cancelled.

    async def _serve(self) -> None:
        while self._waiting and not self._closed:
            gathered = 0
            while gathered != len(self._waiting):
                gathered = len(self._waiting)
                for _ in range(_QUIET_TURNS):
                    await asyncio.sleep(0)
            kind = _kind(self._waiting[0][0])
            batch = [item for item in self._waiting if _kind(item[0]) == kind]
            self._waiting = [item for item in self._waiting if _kind(item[0]) != kind]
            try:
                replies = await asyncio.to_thread(self._generate, [r for r, _ in batch], *kind)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
                continue
            for (_, future), reply in zip(batch, replies, strict=True):
                if not future.done():
                    future.set_result(reply)

    def _generate(self, requests: list[Request], limit: int, sampled: bool) -> list[Reply]:
        chats = [self.model.chat(request.messages) for request in requests]
        rows = [self.model.encode(chat) for chat in chats]
        context = self.model.context_length
        fitting = [i for i, row in enumerate(rows) if not context or len(row) + limit <= context]
        replies = [
            Reply(
                "",
                "rejected",
                cost=0.0,
                detail=f"{len(row) + limit} tokens, of {context} at most",
            )
            for row in rows
        ]
        if not fitting:
            return replies
        marks = "".join(stop[-1] for stop in self._stops)
        stop = Stop(marks, lambda text: self._cut(text) != text)
        sampling = [_sampling(requests[index]) for index in fitting] if sampled else None
        prompts = Prompts([rows[index] for index in fitting], sampling=sampling)
        _ = self.model.engine  # Loading the weights is no part of a reply's time.
        began = time.monotonic()
        generation = self.model.generate(prompts, limit, stop, self._end_if_closed)
        seconds = time.monotonic() - began  # Without the wait for earlier batches.
        for index, tokens, cut in zip(fitting, generation.tokens, generation.cut_off, strict=True):
            # Without its opening mark, a thought that the limit cut would pass for the answer.
            text = self.model.format.open_thought(chats[index]) + self._cut(self.model.text(tokens))
            replies[index] = make_reply(
                text,
                truncated=cut and bool(text.strip()),  # Blanks up to the limit are an empty reply.
                input_tokens=len(rows[index]),
                output_tokens=len(tokens),
                cost=self.price(len(rows[index]), len(tokens)),
            )
        return [replace(reply, seconds=seconds) for reply in replies]

    def _cut(self, text: str) -> str:
        ends = [text.find(stop) for stop in self._stops]
        return text[: min((end for end in ends if end >= 0), default=None)]

    def _end_if_closed(self, rows: int) -> None:
        if self._closed:
            raise InterruptedError("The target was closed.")


def _kind(request: Request) -> tuple[int, bool]:
    """What the requests of one batch share: the reply limit, and whether they are sampled."""
    return request.max_tokens, bool(request.temperature)


def _sampling(request: Request) -> Sampling:
    seed = int(digest(request.to_json()), 16)
    return Sampling(request.temperature or 1.0, request.top_p or 1.0, seed)
