"""PRESTO_DTYPE=int8 stays close to float32, and says where it cannot serve."""

import pytest
import torch
from support.models import SMALL, tiny_network

from presto_prompt import InputError
from presto_prompt._whitebox.engine import int8
from presto_prompt._whitebox.engine.device import pick_dtype
from presto_prompt._whitebox.engine.model import LocalModel
from presto_prompt._whitebox.engine.prompts import Prompts

pytestmark = pytest.mark.skipif(
    not torch.cpu.get_capabilities().get("avx2"), reason="int8 needs AVX2"
)


def opened(monkeypatch, name, dtype):
    monkeypatch.setenv("PRESTO_DEVICE", "cpu")
    monkeypatch.setenv("PRESTO_DTYPE", dtype)
    return LocalModel(str(name))


def error(ours, exact):
    return float(((ours - exact).norm(dim=-1) / exact.norm(dim=-1)).max())


def product_of(weight):
    linear = torch.nn.Linear(*weight.shape[::-1], bias=False).requires_grad_(False)
    linear.weight.copy_(weight)
    return int8.Int8Product([linear])


def test_the_largest_integers_do_not_overflow():
    x = torch.zeros(2, 128).index_fill_(1, torch.tensor([0, 64]), 1.0)  # H spreads these evenly.
    assert product_of(x)(x) == pytest.approx(torch.full((2, 2), 2.0), rel=1e-4)


def test_one_huge_channel_or_token_does_not_drown_the_rest():
    torch.manual_seed(0)
    x, weight = torch.randn(6, 256), torch.randn(40, 256)
    x[:, 3], weight[:, 3] = 60, 0
    x[0] *= 1e4
    linear = product_of(weight)
    assert error(linear(x), x @ weight.T) < 0.06
    assert torch.equal(linear(x[1:]), linear(x)[1:])
    assert linear(torch.zeros(1, 256)).abs().max() < 1e-12


@pytest.mark.parametrize(
    ("model_type", "changes"),
    [("qwen2", {}), ("qwen3", {}), ("smollm3", {"tie_word_embeddings": True})],
)
def test_features_stay_close_with_soft_tokens_too(tmp_path, monkeypatch, model_type, changes):
    network = tiny_network(model_type, initializer_range=0.05, **changes)
    network.to(torch.bfloat16).save_pretrained(tmp_path)
    prompts = Prompts([[11, 12, -1, 13], [11, 12, 40, 50, 60]], torch.full((1, 64), 0.05))
    models = [opened(monkeypatch, tmp_path, dtype) for dtype in ("int8", "float32")]
    ours, exact = (model.engine.generate(prompts, 3, lambda row: False) for model in models)
    assert 1e-4 < error(ours.features, exact.features) < 0.05
    assert models[0].identity() != models[1].identity()
    assert not any(isinstance(part, torch.nn.Linear) for part in models[0].engine.network.modules())


def test_where_it_cannot_serve(tmp_path, monkeypatch):
    tiny_network("gpt2").save_pretrained(tmp_path / "gpt2")
    with pytest.raises(InputError, match=r"int8 cannot run .* the gpt2 architecture. Unset it"):
        opened(monkeypatch, tmp_path / "gpt2", "int8")
    with pytest.raises(InputError, match="runs on a CPU"):
        pick_dtype(torch.device("cuda"))

    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"neon": True})
    with pytest.raises(InputError, match="This CPU has no fast int8"):
        pick_dtype(torch.device("cpu"))


@pytest.mark.model
def test_a_real_model_predicts_nearly_the_same(monkeypatch):
    models = [opened(monkeypatch, SMALL, dtype) for dtype in ("int8", "float32")]
    chat = [{"role": "user", "content": "Which team handles a parcel that came late and crushed?"}]
    ids = torch.tensor([models[0].encode(models[0].chat(chat))])
    ours, exact = (model.engine.network(ids).logits[0].log_softmax(-1) for model in models)
    assert 0 < (exact.exp() * (exact - ours)).sum(-1).mean() < 0.05
