"""The run's SQLite file: every request, before it is sent and when it ends, and every decision."""

import json
import sqlite3
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from presto_prompt._errors import InputError
from presto_prompt._models.base import Reply

FORMAT_VERSION = 2

_SCHEMA = f"""
BEGIN;
CREATE TABLE events (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,       -- hash of all that affects the reply
    phase TEXT NOT NULL,
    role TEXT NOT NULL,      -- target, judge or proposer
    state TEXT NOT NULL,     -- reserved, answered, cached, failed, or discarded
    billed INTEGER NOT NULL, -- whether it counts against the caps
    cost REAL,               -- dollars billed, or reserved; NULL if the price is unknown
    reply TEXT
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# Version 2 adds fields to events, and each has a default. So only the number changes.
_FROM_VERSION_1 = """
BEGIN;
INSERT INTO events VALUES (NULL, 'migrated', '1');
PRAGMA user_version = 2;
COMMIT;
"""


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
    """Each write is its own transaction. Without a path, the ledger lives in memory."""

    def __init__(self, path: Path | None) -> None:
        self._db = sqlite3.connect(path or ":memory:", check_same_thread=False)
        self._db.isolation_level = None
        try:
            self._open(path)
        except BaseException:
            self._db.close()
            raise

    def _open(self, path: Path | None) -> None:
        try:
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
                    "Upgrade presto-prompt."
                )
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = NORMAL")
            if version < FORMAT_VERSION:
                self._db.executescript(_FROM_VERSION_1 if version == 1 else _SCHEMA)
            rows = self._db.execute(
                "SELECT key, phase, role, state, billed, cost, reply, id FROM calls ORDER BY id"
            ).fetchall()
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{path} is damaged ({error}). Restore it, or start again with another --out."
            ) from error
        self.calls = [
            Call(key, phase, role, state, bool(billed), cost, reply and load_reply(reply), number)
            for key, phase, role, state, billed, cost, reply, number in rows
        ]
        self.replies = {c.key: c.reply for c in self.calls if c.reply and c.state != "discarded"}

    def write(self, call: Call) -> None:
        """Add the call, or store what has changed in it."""
        reply = call.reply and dump_reply(call.reply)
        row = (call.id, call.key, call.phase, call.role, call.state, call.billed, call.cost, reply)
        cursor = self._db.execute("REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        if call.id is None:
            call.id = cursor.lastrowid
            self.calls.append(call)
        if call.state == "discarded":
            self.replies.pop(call.key, None)
        elif call.reply:
            self.replies[call.key] = call.reply

    def discard(self, keys: Collection[str]) -> None:
        """These replies stay billed, but their requests will be asked again."""
        for call in self.calls:
            if call.key in keys and call.reply and call.state != "discarded":
                call.state = "discarded"
                self.write(call)

    def append(self, kind: str, value: object) -> None:
        self._db.execute("INSERT INTO events VALUES (NULL, ?, ?)", (kind, json.dumps(value)))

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


def dump_reply(reply: Reply) -> str:
    return json.dumps(vars(reply))


def load_reply(text: str) -> Reply:
    return Reply(**json.loads(text))
