"""Slow grading holds up no request."""

import asyncio
import threading

from presto_prompt._data.example import Example
from presto_prompt._metrics import choose_metric, kinds

ROW = Example({"text": "q"}, ("a",))


def test_the_loop_runs_while_a_function_grades():
    has_begun, loop_ran = threading.Event(), threading.Event()

    def waits(reply, label):
        has_begun.set()
        return loop_ran.wait(10)

    async def main():
        grading = asyncio.create_task(choose_metric(waits, [ROW]).grade("a", ROW))
        await asyncio.to_thread(has_begun.wait, 10)
        loop_ran.set()
        return await grading

    assert asyncio.run(main()).score == 1


def test_a_function_is_called_from_one_thread():
    threads = set()
    metric = choose_metric(lambda reply: threads.add(threading.get_ident()) or 1, [ROW])

    async def main():
        await asyncio.gather(*(metric.grade("a", ROW) for _ in range(20)))

    asyncio.run(main())
    assert len(threads) == 1


def test_a_pattern_that_never_ends_finds_nothing(monkeypatch):
    monkeypatch.setattr(kinds, "PATTERN_SECONDS", 0.1)
    metric = choose_metric("regex:^(a|aa)+$", [ROW])
    assert asyncio.run(metric.grade("a" * 200 + "!", ROW)).is_unreadable
    assert asyncio.run(metric.grade("a", ROW)).score == 1
