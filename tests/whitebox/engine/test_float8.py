"""Float8: where it is refused, how it rounds, and the kernels against plain PyTorch."""

import copy

import pytest
import torch
import transformers
from support.models import SMALL, tiny_network

from presto_prompt._errors import InputError
from presto_prompt._whitebox.engine import device, loading
from presto_prompt._whitebox.engine.device import FLOAT8, pick_dtype
from presto_prompt._whitebox.engine.engine import Engine
from presto_prompt._whitebox.engine.gpu.float8 import Float8Linear, Scaled, in_float8
from presto_prompt._whitebox.engine.llama import Linear
from presto_prompt._whitebox.engine.model import LocalModel
from presto_prompt._whitebox.engine.prompts import Prompts
from presto_prompt._whitebox.pool.build import cached_path
from presto_prompt._whitebox.pool.recipe import Recipe
from presto_prompt._whitebox.pool.views import paper_view

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
needs_float8 = pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8, 9),
    reason="needs a GPU with float8",
)
TEMPLATE = "{% for message in messages %}{{ message.content }}\n{% endfor %}"


def distance(ours, exact):
    return float((ours.float() - exact).norm() / exact.norm())


@pytest.fixture
def emulated(monkeypatch):
    monkeypatch.setenv("PRESTO_DEVICE", "cpu")
    monkeypatch.setenv("PRESTO_DTYPE", "float8")
    monkeypatch.setattr(device, "_float8_obstacle", lambda device: None)


@pytest.mark.parametrize(
    ("kind", "capability", "cause"),
    [
        ("cpu", None, "the device is cpu"),
        ("mps", None, "the device is mps"),
        ("cuda", (8, 6), "this one is NVIDIA A10"),
        ("cuda", (8, 9), "PRESTO_KERNELS=0"),
    ],
)
def test_a_device_without_float8_is_refused(kind, capability, cause, monkeypatch):
    monkeypatch.setenv("PRESTO_DTYPE", "float8")
    monkeypatch.setenv("PRESTO_KERNELS", "0")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "NVIDIA A10")
    with pytest.raises(InputError, match=f"{cause}. Unset PRESTO_DTYPE"):
        pick_dtype(torch.device(kind))


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (transformers.GPT2Config(), "the gpt2 architecture"),
        (transformers.T5Config(), "the t5 architecture"),
        (transformers.LlamaConfig(intermediate_size=1000), "16 does not divide"),
    ],
)
def test_a_model_that_it_cannot_run_is_refused_before_loading(config, cause, tmp_path, emulated):
    config.save_pretrained(tmp_path)
    with pytest.raises(InputError, match=cause):
        LocalModel(str(tmp_path))


def test_it_shares_no_pool_or_reply_with_bfloat16(tmp_path, save_model, emulated, monkeypatch):
    name = save_model(tmp_path / "model", TEMPLATE)
    recipe = Recipe(name, paper_view([("a", "b")]), (), 8)
    keys = []
    for dtype in ("float8", "bfloat16"):
        monkeypatch.setenv("PRESTO_DTYPE", dtype)
        model = LocalModel(name)
        keys.append((cached_path(recipe, model), model.identity()))
    assert all(ours != theirs for ours, theirs in zip(*keys, strict=True))


def test_only_the_layers_products_are_loaded_in_float8(tmp_path, save_model, emulated):
    network = LocalModel(save_model(tmp_path, TEMPLATE)).engine.network
    for name, weight in network.named_parameters():
        assert weight.dtype == (FLOAT8 if "_proj" in name else torch.bfloat16)
    assert network.dtype == torch.bfloat16


def test_rounding_keeps_three_bits_of_each_row_whatever_its_size():
    row = torch.tensor([448.0, 17.2, -1.06, 0.0])
    sizes = torch.tensor([[1.0], [2.0**-40], [2.0**40], [0.0]])
    expected = torch.tensor([448.0, 18.0, -1.0, 0.0]) * sizes
    assert torch.equal(Scaled.rounded(row * sizes).restored(), expected)


@pytest.mark.model
def test_real_weights_keep_their_predictions():
    network = loading.load_weights(SMALL, loading.load_config(SMALL), CPU, torch.float32)
    text = (
        "The committee met on Tuesday to discuss the new library. Most of its members wanted a "
        "larger reading room, but the treasurer warned that the town could not afford one. After "
        "two hours they agreed to ask the architect for a cheaper plan, and to meet again in May."
    )
    ids = torch.tensor([loading.load_tokenizer(SMALL).encode(text)])
    exact = network(ids).logits[0].log_softmax(dim=1)
    in_float8(network, CPU)
    ours = network(ids).logits[0].log_softmax(dim=1)
    divergence = (exact.exp() * (exact - ours)).sum(dim=1).mean()
    assert 0.002 < divergence < 0.06
    assert (ours.argmax(dim=1) == exact.argmax(dim=1)).float().mean() > 0.75


@needs_float8
def test_the_emulation_gives_the_gpus_product():
    torch.manual_seed(0)
    linear = Float8Linear(torch.nn.Linear(1536, 576).bfloat16().requires_grad_(False))
    x = torch.randn(3, 50, 1536).mul(torch.randn(1536).exp()).bfloat16()
    emulated = linear(x).float()
    assert distance(linear.to(CUDA)(x.to(CUDA)).cpu(), emulated) < 0.006


@needs_float8
@pytest.mark.parametrize("tokens", [1, 512, 3001])
def test_each_kernel_at_sizes_that_fill_no_tile(tokens):
    from presto_prompt._whitebox.engine.gpu.fused_float8 import Float8Llama

    network = tiny_network("llama", CUDA, hidden_size=208, intermediate_size=1008).bfloat16()
    llama = Float8Llama(in_float8(network, CUDA))

    def uneven(rows, columns):
        sizes = torch.randn(rows, 1, device=CUDA).exp()
        return (torch.randn(rows, columns, device=CUDA) * sizes).bfloat16()

    x, gate_up = Scaled.rounded(uneven(tokens, 208)), Scaled.rounded(uneven(2016, 208) / 16)
    gate, up = (x.restored() @ gate_up.restored().T).chunk(2, dim=1)
    gated = llama._gated_float8(Linear(gate_up.values, None, gate_up.scale), x)
    assert distance(gated, gate * gate.sigmoid() * up) < 0.006

    stream, bias = uneven(tokens, 208), uneven(1, 208)[0]
    down = Scaled.rounded(uneven(208, 1008) / 100)
    total = stream + Scaled.rounded(gated).restored() @ down.restored().T + bias
    update = llama._update(Linear(down.values, bias, down.scale), gated)
    normed = llama._rounded_norm(stream, update, llama.final_norm)
    assert distance(stream, total) < 0.01
    exact = torch.nn.functional.rms_norm(total, [208], llama.final_norm.float(), llama.epsilon)
    assert distance(normed.restored(), exact) < 1.1 * distance(
        Scaled.rounded(exact).restored(), exact
    )


@needs_float8
@pytest.mark.parametrize(
    ("model_type", "changes"),
    [
        ("llama", {"attention_bias": True, "mlp_bias": True}),
        ("qwen2", {}),
        ("qwen3", {}),
        ("smollm3", {"no_rope_layer_interval": 2}),
        ("mistral", {"sliding_window": 6}),
    ],
)
def test_the_engine_rounds_no_worse_than_transformers_in_float8(model_type, changes):
    exact = tiny_network(model_type, CUDA, initializer_range=0.1, **changes)
    network = in_float8(copy.deepcopy(exact).bfloat16(), CUDA)
    rows = torch.randint(10, 97, (128, 20), device=CUDA)
    rows[:, :7] = rows[0, :7]
    ours = Engine(network).generate(Prompts(rows.tolist()), 8, lambda row: False)
    tokens = torch.tensor(ours.tokens, device=CUDA)
    whole = torch.cat((rows, tokens[:, :-1]), dim=1)
    true, theirs = (n.model(whole).last_hidden_state[:, 19:] for n in (exact, network))
    assert distance(ours.features.to(CUDA), true[:, 0]) < 1.15 * distance(theirs[:, 0], true[:, 0])
    best = exact.lm_head(true).argmax(dim=2)
    their_share = (network.lm_head(theirs).argmax(dim=2) == best).float().mean()
    assert (tokens == best).float().mean() > their_share - 0.06 > 0.5
