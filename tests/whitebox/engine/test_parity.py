"""The engine gives the text and features of `model.generate`, in float32."""

import pytest
import torch
import transformers
from support.models import SMALL, reference, tiny_network

from presto_prompt._whitebox.engine.device import pick_device
from presto_prompt._whitebox.engine.engine import Engine
from presto_prompt._whitebox.engine.llama import obstacle
from presto_prompt._whitebox.engine.model import open_model
from presto_prompt._whitebox.engine.prompts import Prompts
from presto_prompt._whitebox.pool.soft import SoftPrompts
from presto_prompt._whitebox.pool.views import VIEWS
from presto_prompt._whitebox.pool.whitebox import WhiteBox

ENDS = range(2, 10)  # Rows of a random model then end at many different steps.
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 16,
}
FAST = [
    ("llama", {}),
    ("llama", {"rope_parameters": LLAMA3_ROPE, "attention_bias": True, "mlp_bias": True}),
    ("qwen2", {}),
    ("qwen3", {"head_dim": 32}),
    ("mistral", {}),
    ("smollm3", {"no_rope_layer_interval": 2}),
]
GENERAL = [
    ("gpt2", {}),
    ("mistral", {"sliding_window": 6}),
    ("gemma2", {"tie_word_embeddings": False}),
    ("mamba", {}),
]


def make_prompts(layout):
    generator = torch.Generator().manual_seed(1)

    def words(count):
        return torch.randint(10, 97, (count,), generator=generator).tolist()

    before, after = words(9), words(4)
    if layout == "tokens":  # Three instructions, and inputs of uneven length, one of them twice.
        stems = [words(5), words(2), words(7)]
        rows = [before + stems[row % 3] + words(1 + row % 5) for row in range(10)]
        return Prompts([*rows, rows[0], rows[1][:-1]])
    before = before if layout == "shared prefix" else []
    rows = [[*before, -1 - 3 * row, -2 - 3 * row, -3 - 3 * row, *after] for row in range(11)]
    return Prompts(rows, torch.randn(33, 64, generator=generator))


# The general path embeds soft tokens alike for every architecture, so one of them reads those.
CASES = [
    *(
        (*model, layout)
        for model in FAST + GENERAL[:1]
        for layout in ("soft first", "shared prefix")
    ),
    *((*model, "tokens") for model in [FAST[0], FAST[3], *GENERAL]),
]


@pytest.mark.parametrize(("model_type", "changes", "layout"), CASES)
def test_tiny_models(model_type, changes, layout):
    network = tiny_network(model_type, pick_device(), **changes)
    assert (obstacle(network.config, 19) is None) == ((model_type, changes) in FAST)
    prompts = make_prompts(layout)
    tokens, features = reference(network, prompts, 8, ENDS)
    assert len({tuple(row) for row in tokens}) > 1

    for slots in (4, 64):  # With 4, finished rows are replaced while others go on.
        engine = Engine(network)
        engine.most_slots = slots
        ours = engine.generate(prompts, 8, lambda row: row[-1] in ENDS)
        assert ours.tokens == tokens
        assert ours.cut_off == [row[-1] not in ENDS for row in tokens]
        torch.testing.assert_close(ours.features, features, atol=1e-4, rtol=1e-4)


PER_LAYER = {
    "num_hidden_layers": 4,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "sliding_window": 6,
    "num_kv_shared_layers": 2,
    "vocab_size_per_layer_input": 97,
    "hidden_size_per_layer_input": 8,
    "tie_word_embeddings": False,
}
GEMMAS = [
    ("gemma3n_text", PER_LAYER | {"laurel_rank": 4, "activation_sparsity_pattern": [0.0] * 4}),
    ("gemma4_text", PER_LAYER | {"global_head_dim": 16}),
]


def long_rope(length):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [9.0] * 8}
    sizes = {"max_position_embeddings": 64, "original_max_position_embeddings": length}
    return sizes | {"rope_parameters": rope | {"rope_theta": 100.0}}


# The rows have 12 to 21 tokens: at 18 some are long and the others become so, and at 24 some stay
# short.
@pytest.mark.parametrize(
    ("model_type", "changes"), [*GEMMAS, ("phi3", long_rope(18)), ("phi3", long_rope(24))]
)
def test_models_that_need_token_ids_or_the_length_of_each_row(model_type, changes):
    network, prompts = tiny_network(model_type, **changes), make_prompts("tokens")
    # With a cache, transformers 5.17 goes wrong where a Phi's row becomes long.
    options = {"max_new_tokens": 8, "eos_token_id": list(ENDS), "use_cache": model_type != "phi3"}
    expected = [network.generate(torch.tensor([row]), **options)[0] for row in prompts.rows]
    ours = Engine(network).generate(prompts, 8, lambda row: row[-1] in ENDS)
    assert len({tuple(row) for row in ours.tokens}) > 1
    for row, tokens, whole in zip(prompts.rows, ours.tokens, expected, strict=True):
        assert [*row, *tokens] == whole.tolist()


@pytest.mark.parametrize(("model_type", "changes"), GEMMAS)
def test_tokens_beside_a_soft_one_keep_their_per_layer_embeddings(model_type, changes):
    network, rows = tiny_network(model_type, **changes), make_prompts("tokens").rows
    soft = network.get_input_embeddings()(torch.tensor([0]))  # So it equals the token 0.
    with_soft, plain = (
        Engine(network).generate(prompts, 6, lambda row: False)
        for prompts in (Prompts([[*r, -1] for r in rows], soft), Prompts([[*r, 0] for r in rows]))
    )
    assert with_soft.tokens == plain.tokens
    torch.testing.assert_close(with_soft.features, plain.features, atol=1e-4, rtol=1e-4)


def test_fusing_keeps_one_copy_of_the_weights_and_the_model_whole():
    network, prompts = tiny_network("qwen2"), make_prompts("tokens")
    expected = reference(network, prompts, 3, ENDS)[0]
    Engine(network).generate(prompts, 1, lambda row: False)
    attention = network.model.layers[0].self_attn
    storages = {p.weight.untyped_storage().data_ptr() for p in (attention.q_proj, attention.v_proj)}
    assert len(storages) == 1
    assert reference(network, prompts, 3, ENDS)[0] == expected


def test_seq2seq():
    torch.manual_seed(0)
    config = transformers.T5Config(
        vocab_size=97, d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4
    )
    config.decoder_start_token_id, config.initializer_factor = 0, 4.0
    network = transformers.T5ForConditionalGeneration(config).eval()
    prompts = make_prompts("tokens")
    ends = list(range(2, 25))
    expected = [
        network.generate(torch.tensor([row]), max_new_tokens=8, eos_token_id=ends)[0, 1:]
        for row in prompts.rows
    ]
    assert len({len(row) for row in expected}) > 1
    ours = Engine(network).generate(prompts, 8, lambda row: row[-1] in ends)
    assert ours.tokens == [row.tolist() for row in expected]


@pytest.mark.model
@pytest.mark.parametrize("view", VIEWS)
def test_smollm2(view, monkeypatch):
    monkeypatch.setenv("PRESTO_DTYPE", "float32")
    model = open_model(SMALL)
    source = SoftPrompts(50, 5, model.width, seed=0)
    whitebox = WhiteBox(model, VIEWS[view]([("cat", "cats"), ("box", "boxes")]), 5)
    prompts = whitebox.prompts(source.project(source.points(0, 3)))
    assert (prompts.shared_length() > 0) == (view == "default")

    tokens, features = reference(model.engine.network, prompts, 16, [model.tokenizer.eos_token_id])
    ours = model.generate(prompts, 16)
    assert ours.tokens == tokens
    torch.testing.assert_close(ours.features, features, atol=2e-3, rtol=1e-3)
