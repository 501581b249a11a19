"""Only its owner can read the cache."""

import os
import sys

import pytest
from support import scenarios

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="modes and the default folder")


@pytest.fixture(autouse=True)
def usual_umask(monkeypatch):
    scenarios.script_models(monkeypatch)
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def open_to_others(folder):
    if not folder.stat().st_mode & 0o077:
        return []
    if folder.is_file():
        return [folder.name]
    return [name for inner in folder.iterdir() for name in open_to_others(inner)]


@pytest.mark.parametrize("variable", ["XDG_CACHE_HOME", "PRESTO_CACHE_DIR"])
def test_a_new_cache_and_one_left_open_by_an_earlier_release(variable, tmp_path, monkeypatch):
    monkeypatch.delenv("PRESTO_CACHE_DIR")
    monkeypatch.setenv(variable, str(home := tmp_path / "home"))
    scenarios.run("whitebox")
    assert {"replies.sqlite", "ledger.sqlite"} <= {path.name for path in home.rglob("*")}
    assert open_to_others(home) == []
    for path in [home, *home.rglob("*")]:
        path.chmod(0o755)
    scenarios.run("judge", out=tmp_path / "run")
    assert open_to_others(home) == []


def test_a_folder_with_other_uses_stays_open(tmp_path, monkeypatch):
    (shared := tmp_path / "shared").mkdir()
    (shared / "notes.txt").touch()
    monkeypatch.setenv("PRESTO_CACHE_DIR", str(shared))
    scenarios.run("judge")
    assert open_to_others(shared) == ["notes.txt"]
