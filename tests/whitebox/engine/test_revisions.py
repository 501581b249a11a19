"""New weights on the hub get new cache keys."""

import pytest
from huggingface_hub import constants

from presto_prompt._whitebox.engine import model as model_module
from presto_prompt._whitebox.target import LocalTarget

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def download(save_model, tmp_path, monkeypatch):
    """Put a commit into an offline copy of the hub's cache, and open it as a target."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("PRESTO_DEVICE", "cpu")
    monkeypatch.delenv("PRESTO_DTYPE", raising=False)

    def download(commit):
        repository = tmp_path / "models--owner--tiny"
        save_model(repository / "snapshots" / commit, None)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / "main").write_text(commit)
        monkeypatch.setattr(model_module, "_open", {})
        return LocalTarget("owner/tiny", {})

    return download


def test_new_weights_are_another_model(download):
    assert [download(commit).identity()["revision"] for commit in (OLD, NEW)] == [OLD, NEW]
