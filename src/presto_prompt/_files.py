"""Where cached files live, and how to write a file whole or not at all."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

REPLIES = "replies.sqlite"
_FOLDERS = ("runs", "pools", "evaluations")


def cache_dir() -> Path:
    """The folder of cached runs, pools and replies, which only their owner can read.

    `PRESTO_CACHE_DIR` moves it. A folder named there may have other uses, so if it exists, only
    what presto keeps in it is closed to others.
    """
    from platformdirs import user_cache_path

    moved = os.environ.get("PRESTO_CACHE_DIR")
    folder = Path(moved).expanduser() if moved else user_cache_path("presto-prompt")
    with suppress(OSError):  # Whoever writes there reports a cache that cannot be used.
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for name in _FOLDERS:
            (folder / name).mkdir(0o700, exist_ok=True)
    ours = [*(folder / name for name in _FOLDERS), *folder.glob(f"{REPLIES}*")]
    for path in ours if moved else [folder, *ours]:
        with suppress(OSError):
            path.chmod(path.stat().st_mode & 0o700)
    return folder


def write_whole(path: Path, content: bytes) -> None:
    """A crash or a full disk leaves the old file, or none, but never part of the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
