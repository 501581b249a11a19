"""A model that cannot be loaded gets one clear line."""

import os

import httpx2
import pytest
import torch
import transformers
from huggingface_hub import errors
from safetensors.torch import load, save
from support.models import tiny_network

from presto_prompt._errors import InputError
from presto_prompt._whitebox.engine import loading
from presto_prompt._whitebox.engine.device import pick_device, pick_dtype
from presto_prompt._whitebox.engine.model import open_model


def message_of(action):
    with pytest.raises(InputError) as error:
        action()
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize(
    ("kind", "remedy"),
    [
        (errors.GatedRepoError, "Accept its licence"),
        (errors.RepositoryNotFoundError, "Check the spelling"),
        (errors.HfHubHTTPError, "did not serve it"),
    ],
)
def test_the_hubs_refusals(monkeypatch, kind, remedy):
    def refuse(*arguments, **options):
        response = httpx2.Response(403, request=httpx2.Request("GET", "http://127.0.0.1"))
        raise kind("Refused.\nA long story follows.", response=response)

    monkeypatch.setattr(transformers.utils.hub, "hf_hub_download", refuse)
    assert remedy in message_of(lambda: open_model("owner/model"))


def test_folders_that_hold_no_model(tmp_path):
    assert "no model or folder" in message_of(lambda: open_model(str(tmp_path / "a" / "b")))
    assert "cannot be loaded" in message_of(lambda: open_model(str(tmp_path)))


def test_too_little_memory_is_found_before_loading(tmp_path):
    transformers.LlamaConfig(hidden_size=2**17, num_hidden_layers=60).save_pretrained(tmp_path)
    assert "GB is free" in message_of(lambda: open_model(str(tmp_path)).engine)


def test_a_model_is_in_memory_once_and_its_identity_follows_its_files(tmp_path):
    tiny_network("llama").save_pretrained(tmp_path)
    model = open_model(str(tmp_path))
    assert open_model(str(tmp_path)) is model
    assert loading.download_bytes(str(tmp_path)) == 0
    before = model.identity()
    os.utime(tmp_path / "model.safetensors", (0, 0))
    assert model.identity() != before


def test_device_and_type(monkeypatch):
    monkeypatch.delenv("PRESTO_DTYPE", raising=False)
    assert pick_dtype(torch.device("cpu")) == torch.float32
    assert pick_dtype(torch.device("mps")) == torch.bfloat16
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **options: False)
    assert pick_dtype(torch.device("cuda"), "llama") == torch.float16
    assert pick_dtype(torch.device("cuda"), "gemma3_text") == torch.float32
    monkeypatch.setenv("PRESTO_DEVICE", "abacus")
    assert "PRESTO_DEVICE" in message_of(pick_device)


@pytest.mark.parametrize(
    "kept",
    [
        lambda weights: {f"_orig_mod.{name}": weight for name, weight in weights.items()},
        lambda weights: {name: w for name, w in weights.items() if "layers.2.mlp.up" not in name},
    ],
)
def test_missing_weights_are_not_made_up(tmp_path, save_model, kept):
    save_model(tmp_path, None)
    file = tmp_path / "model.safetensors"
    file.write_bytes(save(kept(load(file.read_bytes())), {"format": "pt"}))
    assert "of its weights, such as" in message_of(lambda: open_model(str(tmp_path)).engine)


@pytest.mark.parametrize("family", ["llama", "qwen2", "gemma2"])
def test_a_missing_vocabulary_is_not_made_up(tmp_path, family):
    tiny_network(family).save_pretrained(tmp_path)
    assert "tokenizer" in message_of(lambda: open_model(str(tmp_path)).tokenizer)


def test_the_warnings_of_transformers_stay_on(tmp_path, save_model):
    transformers.logging.set_verbosity_warning()
    assert open_model(save_model(tmp_path, None)).engine
    assert transformers.logging.get_verbosity() == transformers.logging.WARNING
