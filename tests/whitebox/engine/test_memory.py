"""When memory runs out, the batch shrinks and the result stays the same."""

import pytest
import torch
from support.models import tiny_network

from presto_prompt._errors import InputError
from presto_prompt._whitebox.engine import engine as engine_module
from presto_prompt._whitebox.engine.engine import Engine
from presto_prompt._whitebox.engine.fast import FastBatch
from presto_prompt._whitebox.engine.general import CausalBatch
from presto_prompt._whitebox.engine.prompts import Prompts

PROMPTS = Prompts([[10 + row, 30 + 2 * row, 50, 70 - row] for row in range(12)])
FULL = RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes.")


def generate(engine, advance=lambda rows: None):
    # The first row's first token ends a row, so some progress is made before a step fails.
    (end,) = engine.generate(Prompts(PROMPTS.rows[:1]), 1, lambda row: False).tokens[0]
    return engine.generate(PROMPTS, 6, lambda row: row[-1] == end, advance)


def fail_above(rows, kind, error, monkeypatch):
    step = kind.step

    def limited(self, tokens):
        if len(tokens) > rows:
            raise error
        return step(self, tokens)

    monkeypatch.setattr(kind, "step", limited)


@pytest.mark.parametrize(("model_type", "kind"), [("llama", FastBatch), ("gpt2", CausalBatch)])
def test_the_batch_halves_until_it_fits(model_type, kind, monkeypatch):
    network, progress = tiny_network(model_type), []
    expected = generate(Engine(network))
    fail_above(3, kind, FULL, monkeypatch)
    engine = Engine(network)
    ours = generate(engine, progress.append)
    assert (engine.most_slots, ours.tokens) == (3, expected.tokens)
    torch.testing.assert_close(ours.features, expected.features, atol=1e-4, rtol=1e-4)
    assert min(progress) < 0
    assert sum(progress) == len(PROMPTS.rows)


def test_no_room_for_one_row_is_one_line(monkeypatch):
    fail_above(0, FastBatch, torch.OutOfMemoryError("CUDA out of memory.\nMore."), monkeypatch)
    with pytest.raises(InputError, match=r"^Memory ran out with one prompt at a time[^\n]*$"):
        generate(Engine(tiny_network("llama")))


def test_other_errors_are_not_retried(monkeypatch):
    fail_above(3, FastBatch, RuntimeError("illegal instruction"), monkeypatch)
    with pytest.raises(RuntimeError, match="illegal instruction"):
        generate(Engine(tiny_network("llama")))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_gpu_with_less_room_than_it_claimed(monkeypatch):
    network = tiny_network("llama", "cuda")
    prompts = Prompts([[10 + row % 80, 10 + row // 80, 11] for row in range(2000)])

    def run(engine):  # Room for 1,000 tokens a row takes 1.5 GB.
        return engine.generate(prompts, 1000, lambda row: len(row) == 2)

    expected, engine = run(Engine(network)), Engine(network)
    monkeypatch.setattr(engine_module, "free_bytes", lambda device: 10**12)
    torch.cuda.empty_cache()
    cap = torch.cuda.memory_reserved() + 600e6
    torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info()[1])
    try:
        ours = run(engine)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert engine.most_slots == 500
    torch.testing.assert_close(ours.features, expected.features, atol=1e-4, rtol=1e-4)
