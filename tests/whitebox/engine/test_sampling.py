"""Sampled tokens follow the nucleus and each row's own seed, and given ones have a likelihood."""

import math
from collections import Counter

import pytest
import torch
import transformers
from support.models import tiny_network

from presto_prompt._whitebox.engine.engine import Engine
from presto_prompt._whitebox.engine.prompts import Prompts, Sampling
from presto_prompt._whitebox.engine.sampling import chooser

DRAWS = 4000


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (1, 1, [0.1, 0.6, 0.3]),
        (1, 0.8, [0, 2 / 3, 1 / 3]),
        (1, 0.5, [0, 1, 0]),
        (0.5, 1, [1 / 46, 36 / 46, 9 / 46]),
    ],
)
def test_frequencies(temperature, top_p, expected):
    logits = torch.tensor([0.1, 0.6, 0.3, 0.0]).log().expand(DRAWS, -1)
    choose = chooser([Sampling(temperature, top_p, seed) for seed in range(DRAWS)])
    counts = Counter(choose(logits, range(DRAWS)).tolist())
    assert set(counts) == {token for token, share in enumerate(expected) if share}
    for token, share in enumerate(expected):
        assert math.isclose(counts[token] / DRAWS, share, abs_tol=0.025)


def tiny_t5():
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=97, decoder_start_token_id=0, **sizes)
    return transformers.T5ForConditionalGeneration(config).eval()


@pytest.mark.parametrize("kind", ["llama", "gpt2", "t5"])
def test_a_row_is_the_same_alone_and_in_a_batch_that_is_refilled(kind):
    engine = Engine(tiny_t5() if kind == "t5" else tiny_network(kind))
    engine.most_slots = 3
    rows = [[40, 41, 90 - row % 4, *range(20, 20 + row % 2)] for row in range(8)]
    sampling = [Sampling(1.5, 0.95, seed) for seed in range(8)]

    def write(rows, sampling):
        return engine.generate(Prompts(rows, sampling=sampling), 6, lambda t: t[-1] < 15).tokens

    batch = write(rows, sampling)
    assert batch == [write([row], [own])[0] for row, own in zip(rows, sampling, strict=True)]
    assert batch[:4] != batch[4:]  # The same prompts, with other seeds.
    assert write(rows, [Sampling(1.5, 1e-6, seed) for seed in range(8)]) == write(rows, None)


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_likelihoods_are_those_of_one_plain_pass(kind):
    engine = Engine(network := tiny_network(kind))
    engine.most_slots = 3
    rows = [[40, 41, 90 - row % 4, *range(20, 20 + row % 3)] for row in range(8)]
    answers = [list(range(50 + row, 51 + row + row % 4)) for row in range(8)]

    @torch.inference_mode()
    def plain(row, answer):
        log_p = network(torch.tensor([row + answer])).logits[0, len(row) - 1 :].log_softmax(1)
        return float(log_p[range(len(answer)), answer].sum())

    found = engine.log_likelihoods(Prompts(rows), answers, lambda rows: None)
    assert found == pytest.approx(list(map(plain, rows, answers)), abs=1e-4)
