"""The prefill-and-decode loop: finished rows leave, and waiting rows take their places."""

from collections.abc import Callable, Sequence

import torch

from presto_prompt._whitebox.engine.prompts import Batch, Choose, Generation, Row


def decode(
    batch: Batch,
    rows: Sequence[Row],
    max_new_tokens: int,
    finished: Callable[[list[int]], bool],
    advance: Callable[[int], None],
    choose: Choose,
) -> Generation:
    """Decode every row. `finished` sees a row's new tokens; `advance` hears of ended rows."""
    # Sorted, rows that start alike are neighbours, and the batch reads their common part once.
    queue = sorted(range(len(rows)), key=lambda index: list(rows[index]))
    waiting = [rows[index] for index in queue]
    tokens: list[list[int]] = [[] for _ in rows]
    cut_off = [False] * len(rows)
    features = []
    live: list[int] = []
    latest = torch.empty(0, dtype=torch.long)

    while waiting or live:
        parts = [choose(batch.step(latest), live)] if live else []
        while waiting and (count := batch.room(waiting)):
            feature, logits = batch.admit(waiting[:count])
            started = len(rows) - len(waiting)
            live += queue[started : started + count]
            del waiting[:count]
            features.append(feature)
            parts.append(choose(logits, live[-count:]))
            del logits
        latest = torch.cat(parts)

        # The device waits for this, so it is a few flat passes over the rows.
        written = [tokens[row] for row in live]
        for row, token in zip(written, latest.tolist(), strict=True):
            row.append(token)
        ended = list(map(finished, written))
        going = [
            not end and len(row) < max_new_tokens for row, end in zip(written, ended, strict=True)
        ]
        if not all(going):
            for index, end, goes in zip(live, ended, going, strict=True):
                cut_off[index] = not end and not goes
            order = _close_gaps(going)
            advance(len(live) - len(order))
            batch.keep(order)
            live, latest = [live[place] for place in order], latest[order]

    in_given_order = torch.cat(features)[torch.tensor(queue).argsort()]
    return Generation(tokens, cut_off, in_given_order.cpu().float())


def _close_gaps(going: list[bool]) -> list[int]:
    """The places to keep. The last rows fill the gaps, so that few rows' keys are moved."""
    count = sum(going)
    tail = (place for place in range(count, len(going)) if going[place])
    return [place if going[place] else next(tail) for place in range(count)]
