"""A local target in int8, against the same engine in float32."""

import gc

import torch

from presto_prompt._study.speed.measure import Check, Figure, timed
from presto_prompt._study.speed.workloads import chats
from presto_prompt._whitebox.engine.model import LocalModel
from presto_prompt._whitebox.engine.prompts import Generation, Prompts

_NEW_TOKENS = 32


def against_float32(name: str, size: int) -> Figure:
    (ours, seconds), (exact, plain_seconds) = (
        _generate(name, dtype, size) for dtype in (torch.int8, torch.float32)
    )
    errors = (ours.features - exact.features).norm(dim=1) / exact.features.norm(dim=1)
    details = {
        "new_tokens_per_row": sum(map(len, ours.tokens)) / size,
        "new_tokens_per_row_in_float32": sum(map(len, exact.tokens)) / size,
        "share_of_equal_replies": sum(map(list.__eq__, ours.tokens, exact.tokens)) / size,
    }
    checks = [Check("relative feature error", float(errors.mean()), 0.15)]
    work = f"Local target in int8, {size} chats"
    return Figure(work, seconds, "presto in float32", plain_seconds, checks, details)


def _generate(name: str, dtype: torch.dtype, size: int) -> tuple[Generation, float]:
    gc.collect()  # The other copy of the weights.
    model = LocalModel(name)
    model.device, model.dtype = torch.device("cpu"), dtype
    model.generate(Prompts([model.encode("One")]), 1)  # Loads the weights.
    prompts = Prompts([model.encode(model.chat(messages)) for messages in chats(size)])
    return timed(model.device, lambda: model.generate(prompts, _NEW_TOKENS))
