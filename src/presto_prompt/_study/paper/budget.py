"""One cap for a whole study, over all its ledgers and shards.

Shards may not see each other, so each may spend an equal part of the cap. Each keeps an account.
Before it spends from a ledger it notes which, so that a killed process leaves no call uncounted.
"""

import json
import math
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from presto_prompt._calls.budget import Amount, Budget, BudgetSpentError
from presto_prompt._calls.ledger import Ledger
from presto_prompt._errors import CapReachedError, InputError
from presto_prompt._files import write_whole

NO_CAP = 10**15


class StudyBudget:
    """Use it through `open_budget`."""

    def __init__(self, folder: Path, shard: tuple[int, int], cap: Amount) -> None:
        self._folder, self._cap, self._shards = folder, cap, shard[1]
        self._own = folder / "accounts" / f"{shard[0]}-of-{shard[1]}.json"
        self._allowed = cap

    def enter(self, stack: ExitStack) -> None:
        """Take this shard's account, and settle those that stopped processes left open."""
        with FileLock(self._own.with_name(".lock")):
            stack.enter_context(self._hold(self._own))
            self._settle(self._own)
            siblings, earlier = [], []
            for path in sorted(self._own.parent.glob("*-of-*.json")):
                if path.stem.endswith(f"-of-{self._shards}"):
                    siblings.append(_read(path))
                    continue
                with self._hold(path):
                    earlier.append(self._settle(path))
        calls, cost = (
            _equal_part(
                cap - sum(a[key] for a in earlier), [a[key] for a in siblings], self._shards
            )
            for key, cap in (("calls", self._cap.calls), ("cost", self._cap.cost))
        )
        self._allowed = Amount(math.floor(calls), cost)

    @contextmanager
    def ledger(self, name: str) -> Iterator[tuple[Ledger, Amount]]:
        """A ledger and the cap on it. It is removed once the block has ended without an error."""
        account, place = _read(self._own), self._folder / "ledgers" / name
        place.mkdir(parents=True, exist_ok=True)
        try:
            with closing(Ledger(place / "ledger.sqlite")) as ledger:
                before = _billed(ledger)
                opened = {"ledger": name, "calls": before.calls, "cost": before.cost}
                write_whole(self._own, json.dumps(account | {"open": opened}).encode())
                calls = before.calls + self._allowed.calls - account["calls"]
                yield ledger, Amount(calls, before.cost + self._allowed.cost - account["cost"])
        except BudgetSpentError as spent:
            raise CapReachedError(self._why_stopped(spent.is_cost)) from spent
        finally:
            self._settle(self._own)
        shutil.rmtree(place)

    def _settle(self, path: Path) -> dict[str, Any]:
        account = _read(path)
        if opened := account.pop("open", None):
            file = self._folder / "ledgers" / opened["ledger"] / "ledger.sqlite"
            if file.exists():
                with closing(Ledger(file)) as ledger:
                    billed = _billed(ledger)
                account["calls"] += billed.calls - opened["calls"]
                account["cost"] += billed.cost - opened["cost"]
        write_whole(path, json.dumps(account).encode())
        return account

    def _hold(self, account: Path) -> Any:
        try:
            return FileLock(account.with_suffix(".lock")).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another process is running shard {account.stem.replace('-of-', '/')} in "
                f"{self._folder}. Wait for it to end, or give each process its own --shard i/n "
                "with the same n."
            ) from None

    def _why_stopped(self, is_cost: bool) -> str:
        cap = f"--max-cost {self._cap.cost:g}" if is_cost else f"--max-calls {self._cap.calls}"
        if self._shards == 1:
            return f"The next request could pass {cap}. Raise it."
        return (
            f"The next request could pass this shard's equal part of {cap}. Raise the cap, or drop "
            "--shard once all shards have ended, to spend what they left."
        )


@contextmanager
def open_budget(
    folder: Path, shard: tuple[int, int], max_calls: int | None, max_cost: float | None
) -> Iterator[StudyBudget]:
    try:
        (folder / "accounts").mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"Cannot make the folder {folder} ({error.strerror}). Choose another --out."
        ) from error
    budget = StudyBudget(folder, shard, Amount(max_calls or NO_CAP, max_cost or math.inf))
    with ExitStack() as stack:
        budget.enter(stack)
        yield budget


def total_spent(folder: Path) -> Amount:
    """By all shards, without the ledgers that are open now."""
    accounts = [_read(path) for path in (folder / "accounts").glob("*-of-*.json")]
    return Amount(sum(a["calls"] for a in accounts), math.fsum(a["cost"] for a in accounts))


def _equal_part(cap: float, spent: list[float], shards: int) -> float:
    """What each shard may spend in all. One that is past its part already leaves the rest less."""
    for amount in sorted(spent, reverse=True):
        if shards > 1 and amount > cap / shards:
            cap, shards = cap - amount, shards - 1
    return cap / shards


def _billed(ledger: Ledger) -> Amount:
    return Budget(ledger, Amount(0)).billed()


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {"calls": 0, "cost": 0.0}
    try:
        account = json.loads(path.read_bytes())
        return account | {"calls": int(account["calls"]), "cost": float(account["cost"])}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged. Restore it, or remove it and lower the cap by what it had spent."
        ) from error
