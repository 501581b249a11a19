"""A candidate's prompt is read once, whatever else is in the batch, and kept for the next."""

import random

import pytest
import torch
from support.models import reference, tiny_network

from presto_prompt._whitebox.engine import prefixes
from presto_prompt._whitebox.engine.engine import Engine
from presto_prompt._whitebox.engine.prompts import Prompts

ENDS = range(2, 10)


class Reader:
    """Checks every batch against `generate`, and counts the prompt tokens that were read."""

    def __init__(self, slots=64):
        self.network = tiny_network("smollm3", no_rope_layer_interval=2)
        self.engine, self.random = Engine(self.network), random.Random(0)
        self.engine.most_slots = slots

    def words(self, count):
        return [self.random.randrange(10, 97) for _ in range(count)]

    def rows(self, prompt, count):
        return [prompt + self.words(1 + row % 5) for row in range(count)]

    def read(self, rows):
        tokens, features = reference(self.network, Prompts(rows), 5, ENDS)
        counts = []
        hook = self.network.get_input_embeddings().register_forward_hook(
            lambda module, ids, out: counts.append(len(out))
        )
        ours = self.engine.generate(Prompts(rows), 5, lambda row: row[-1] in ENDS)
        hook.remove()
        assert ours.tokens == tokens
        torch.testing.assert_close(ours.features, features, atol=1e-4, rtol=1e-4)
        return sum(counts) - sum(len(row) - 1 for row in tokens)


@pytest.mark.parametrize("slots", [3, 64])
def test_each_prompt_is_read_once_and_an_extension_reads_only_what_is_new(slots):
    reader = Reader(slots)
    first, second = reader.words(200), reader.words(150)
    assert 350 < reader.read(reader.rows(first, 4) + reader.rows(second, 4)) <= 350 + 20
    assert reader.read(reader.rows(second, 3) + reader.rows(first, 1)) <= 7
    longer, branched = first + reader.words(60), first[:120] + reader.words(70)
    rows = reader.rows(longer, 3) + reader.rows(branched, 3) + reader.rows(first, 2)
    assert 130 < reader.read(rows) <= 130 + 15


def test_rows_that_are_equal_or_begin_one_another():
    reader = Reader()
    row = reader.words(130)
    assert reader.read([row, row, row[:-1], row[:70], row[:69], row[:1], [*row, 11]]) < 300
    assert reader.read([row]) <= 17


def test_the_oldest_prefix_goes_when_there_is_no_room(monkeypatch):
    monkeypatch.setattr(prefixes, "_MOST_BYTES", 250 * 2 * 3 * 2 * 16 * 4)  # 250 tokens
    reader = Reader()
    first, second, third = (reader.words(100) for _ in range(3))
    counts = [reader.read(reader.rows(p, 2)) for p in (first, second, first, third, first, second)]
    assert [count > 90 for count in counts] == [True, True, False, True, False, True]


def test_soft_tokens_are_never_kept():
    network = tiny_network("llama")
    engine, rows = Engine(network), [[-1, *range(10, 90), end] for end in (11, 12)]
    for seed in (0, 1):
        prompts = Prompts(rows, torch.randn(1, 64, generator=torch.Generator().manual_seed(seed)))
        ours = engine.generate(prompts, 1, lambda row: False)
        expected = reference(network, prompts, 1, ENDS)[1]
        torch.testing.assert_close(ours.features, expected, atol=1e-4, rtol=1e-4)
