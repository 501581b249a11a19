"""The run's folder: one process at a time, and always the same job."""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from presto_prompt._calls.ledger import DamagedLedgerError, Ledger
from presto_prompt._errors import InputError
from presto_prompt._files import cache_dir

LEDGER = "ledger.sqlite"
POOL = "pool.safetensors"
REPORT = "report.html"
REPLY_LIMIT = "--max-tokens"
"""The one part of a fingerprint that may change until the run has a verdict."""
_SECONDS_RESUMABLE = 24 * 3600
_WORK = ("round", "ask", "recording")  # Events after which there is something to lose.


@contextmanager
def open_run(
    folder: Path, fingerprint: dict[str, Any], go_on: str | None = None
) -> Iterator[Ledger]:
    """`go_on` is the command that starts a new run from this one's result."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"Cannot make the folder {folder} ({error.strerror}). Choose another --out."
        ) from error
    others = [name for name in (POOL, REPORT, "result.json") if (folder / name).exists()]
    if others and not (folder / LEDGER).exists():
        raise InputError(
            f"{folder} is not a run's folder, and a run would overwrite its {others[0]}. "
            "Choose another --out."
        )
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another process is running in {folder}. Wait for it to end, or choose another --out."
        ) from None
    with lock, closing(Ledger(folder / LEDGER)) as ledger:
        stored = ledger.latest("job") or {}
        changed = [n for n in fingerprint | stored if stored.get(n) != fingerprint.get(n)]
        has_work = any(map(ledger.events, _WORK)) or (folder / POOL).exists()
        if has_work and changed == [REPLY_LIMIT] and not ledger.events("finished"):
            ledger.append("job", fingerprint)
        elif changed or not has_work:
            # A run that ended in its first check, say for a mistyped model, has nothing to lose.
            if has_work:
                problem = (
                    f"{folder} holds a run with other settings. These differ: {'; '.join(changed)}."
                    " Repeat its command to resume it, or choose another --out."
                )
                if go_on and ledger.events("finished"):
                    problem += f" To go on from its result, add your other flags to: {go_on}"
                raise InputError(problem)
            ledger.append("id", uuid.uuid4().hex)
            ledger.append("job", fingerprint)
        yield ledger


@contextmanager
def open_evaluation(key: str | None) -> Iterator[Ledger]:
    """A ledger that lasts only while its evaluation is unfinished, and for a day at most.

    It is in memory if there is no key, no cache to write to, or a twin already running.
    A damaged one is replaced.
    """
    folder = cache_dir() / "evaluations" / str(key)
    with ExitStack() as stack:
        try:
            if key is not None:
                folder.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(folder.with_suffix(".lock")).acquire(blocking=False))
        except OSError:
            key = None
        if key is None:
            yield stack.enter_context(closing(Ledger(None)))
            return
        if folder.exists() and time.time() - folder.stat().st_mtime > _SECONDS_RESUMABLE:
            shutil.rmtree(folder)
        folder.mkdir(exist_ok=True)
        try:
            ledger = Ledger(folder / LEDGER)
        except DamagedLedgerError:
            shutil.rmtree(folder)
            ledger = Ledger(folder / LEDGER)
        with closing(ledger):
            yield ledger
        shutil.rmtree(folder)
