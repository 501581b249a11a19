"""The run's SQLite file: every request, before it is sent and when it ends, and every decision."""

import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from presto_prompt._errors import InputError, newer_format
from presto_prompt._files import write_whole
from presto_prompt._models.base import Reply

FORMAT_VERSION = 3

_SCHEMA = f"""
BEGIN;
CREATE TABLE events (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,       -- hash of all that affects the reply
    phase TEXT NOT NULL,
    role TEXT NOT NULL,      -- target, judge or proposer
    state TEXT NOT NULL,     -- reserved, answered, cached, failed, discarded, or inherited
    billed INTEGER NOT NULL, -- whether it counts against the caps
    cost REAL,               -- dollars billed, or reserved; NULL if the price is unknown
    reply TEXT
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# The XOR of every row's CRC. SQLite itself notices neither a changed byte nor a lost row.
_CHECKSUM = "CREATE TABLE IF NOT EXISTS checksum (value INTEGER NOT NULL)"
_SET_CHECKSUM = "REPLACE INTO checksum (rowid, value) VALUES (1, ?)"
_PAGES_IN_THE_LOG = 256  # A copy that leaves out SQLite's log file lacks about 40 calls at most.
_FAULTS_OF_THE_MACHINE = ("BUSY", "CANTOPEN", "FULL", "IOERR", "NOMEM", "READONLY")


class DamagedLedgerError(InputError):
    def __init__(self, path: Path | None, reason: object) -> None:
        super().__init__(
            f"{path} is damaged ({reason}), so what the run has spent is unknown. Restore it, or "
            "start again with another --out."
        )


@dataclass
class Call:
    """One row of `calls`. A reservation that is never settled stays billed."""

    key: str
    phase: str
    role: str
    state: str
    billed: bool
    cost: float | None
    reply: Reply | None = None
    id: int | None = None


class Ledger:
    """Each write is its own transaction. Without a path, the ledger lives in memory.

    One of an older `version` has the same tables. A run converts its events with `migrate`.
    """

    def __init__(self, path: Path | None) -> None:
        if path and not path.exists():  # Made whole, so that a file without tables is damaged.
            with closing(Ledger(None)) as empty:
                write_whole(path, empty._db.serialize())
        self._db: sqlite3.Connection = sqlite3.connect(path or ":memory:", check_same_thread=False)
        self._db.isolation_level = None
        try:
            if path is None:
                self._db.executescript(_SCHEMA)
            self._open(path)
        except BaseException as error:
            self._db.close()
            if path and is_damage(error, path):
                raise DamagedLedgerError(path, " ".join(str(error).split())[:80]) from error
            raise

    def _open(self, path: Path | None) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise newer_format(path, version, FORMAT_VERSION)
        if version < 1:
            raise ValueError("it is empty")
        if self._db.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
            raise ValueError("some of its pages are broken")
        self._db.execute(_CHECKSUM)
        self._db.execute("DELETE FROM checksum WHERE false")  # Fails if the file takes no write.
        self._read()
        for (stored,) in self._db.execute("SELECT value FROM checksum").fetchall():
            if stored != self._checksum:
                raise ValueError("its checksum does not match")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute(f"PRAGMA wal_autocheckpoint = {_PAGES_IN_THE_LOG}")
        self.version: int = version

    def _read(self) -> None:
        events = self._db.execute("SELECT id, kind, value FROM events").fetchall()
        rows = self._db.execute(
            "SELECT id, key, phase, role, state, billed, cost, reply FROM calls ORDER BY id"
        ).fetchall()
        self._checksum, self._crcs = 0, {row[0]: checksum_of(row) for row in rows}
        for crc in [*self._crcs.values(), *map(checksum_of, events)]:
            self._checksum ^= crc
        for _, _, value in events:  # Earlier releases wrote no checksum.
            json.loads(value)
        self.calls = [
            Call(key, phase, role, state, bool(billed), cost, reply and load_reply(reply), number)
            for number, key, phase, role, state, billed, cost, reply in rows
        ]
        usable = (call for call in self.calls if call.state not in ("discarded", "inherited"))
        self.replies = {call.key: call.reply for call in usable if call.reply}
        self.stored_earlier = frozenset(self.replies)
        """The keys of the replies that an earlier process stored."""
        self.inherited = {c.key: c.reply for c in self.calls if c.reply and c.state == "inherited"}
        """The replies of a search that an earlier release began. They count once asked again."""

    @contextmanager
    def upgrading(self) -> Iterator[Callable[[str], object]]:
        """Make all of the block's changes, and this release's version, or none of them.

        Yields a function that runs a statement of SQL.
        """
        with self._transaction():
            yield self._db.execute
            self._read()
            self._db.execute(_SET_CHECKSUM, (self._checksum,))
            self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.version = FORMAT_VERSION

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        with self._db:
            self._db.execute("BEGIN")
            yield

    def _put(self, table: str, number: int | None, values: tuple[object, ...]) -> tuple[int, int]:
        """Write a row and the new checksum together. Returns the row's number and its CRC."""
        with self._transaction():
            statement = f"REPLACE INTO {table} VALUES (?{', ?' * len(values)})"
            written = self._db.execute(statement, (number, *values)).lastrowid or 0
            crc = checksum_of((written, *values))
            checksum = self._checksum ^ self._crcs.get(number, 0) ^ crc
            self._db.execute(_SET_CHECKSUM, (checksum,))
        self._checksum = checksum
        return written, crc

    def write(self, call: Call) -> None:
        """Add the call, or store what has changed in it."""
        reply = call.reply and dump_reply(call.reply)
        cost = None if call.cost is None else float(call.cost) + 0.0  # As SQLite gives it back.
        values = (call.key, call.phase, call.role, call.state, int(call.billed), cost, reply)
        number, crc = self._put("calls", call.id, values)
        self._crcs[number] = crc
        if call.id is None:
            call.id = number
            self.calls.append(call)
        if call.state == "discarded":
            self.replies.pop(call.key, None)
        elif call.reply and call.state != "inherited":
            self.replies[call.key] = call.reply

    def discard(self, keys: Collection[str]) -> None:
        """These replies stay billed, but their requests will be asked again."""
        for call in self.calls:
            if call.key in keys and call.reply and call.state != "discarded":
                call.state = "discarded"
                self.write(call)

    def append(self, kind: str, value: object) -> None:
        self._put("events", None, (kind, json.dumps(value)))

    def events(self, kind: str) -> list[Any]:
        rows = self._db.execute("SELECT value FROM events WHERE kind = ? ORDER BY id", (kind,))
        return [json.loads(value) for (value,) in rows]

    def in_order(self, *kinds: str) -> list[tuple[str, Any]]:
        """The kind and value of each such event, the oldest first."""
        rows = self._db.execute("SELECT kind, value FROM events ORDER BY id")
        return [(kind, json.loads(value)) for kind, value in rows if kind in kinds]

    def latest(self, kind: str) -> Any:
        return next(reversed(self.events(kind)), None)

    def close(self) -> None:
        self._db.close()


def version_of(path: Path) -> int:
    """From SQLite's header, since the run may be open elsewhere. Today's, if there is no file."""
    with suppress(OSError), path.open("rb") as file:
        return int.from_bytes(file.read(64)[60:])
    return FORMAT_VERSION


def is_damage(error: BaseException, path: Path) -> bool:
    """Whether this error, met while reading a database, lies in the file's own bytes."""
    if isinstance(error, sqlite3.Error):
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_READONLY":  # One byte of the header can say so too.
            return all(os.access(file, os.W_OK) for file in path.parent.glob(f"{path.name}*"))
        return not name.removeprefix("SQLITE_").startswith(_FAULTS_OF_THE_MACHINE)
    return isinstance(error, ValueError | TypeError) and not isinstance(error, InputError)


def checksum_of(row: tuple[object, ...]) -> int:
    return zlib.crc32(ascii(row).encode())


def dump_reply(reply: Reply) -> str:
    fields = vars(reply).items()
    return json.dumps({k: v for k, v in fields if v is not None or k == "cost"})


def load_reply(text: str) -> Reply:
    return Reply(**json.loads(text))
