"""What runs share: replies already paid for, and which test rows have been looked at."""

import sqlite3
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from presto_prompt._calls.ledger import checksum_of, dump_reply, is_damage, load_reply
from presto_prompt._errors import InputError
from presto_prompt._files import REPLIES, cache_dir
from presto_prompt._models.base import Reply

FORMAT_VERSION = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tested (row TEXT, look TEXT, PRIMARY KEY (row, look)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS checksums (key TEXT PRIMARY KEY, crc INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS changed (model TEXT PRIMARY KEY, mark TEXT) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Cache:
    """It only saves money, so one that fails is done without, and a damaged one is replaced."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._path, self._note = cache_dir() / REPLIES, note
        self._db: sqlite3.Connection | None = None
        self._was_replaced = False
        self._open()

    def _open(self) -> None:
        try:
            with suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
            self._db = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError("a newer release wrote it")
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.executescript(_SCHEMA)
        except (sqlite3.Error, OSError, ValueError) as error:
            self._give_up(error)

    def get(self, model: str, key: str) -> Reply | None:
        """A damaged reply is dropped. Earlier releases wrote no CRC."""
        key = self._current(model, key)
        both = "SELECT reply, crc FROM replies LEFT JOIN checksums USING (key) WHERE key = ?"
        for text, crc in self._run(both, key):
            with suppress(ValueError, TypeError):
                if crc in (None, checksum_of((key, text))):
                    return load_reply(text)
            self._run("DELETE FROM replies WHERE key = ?", key)
        return None

    def put(self, model: str, key: str, reply: Reply) -> None:
        key, text = self._current(model, key), dump_reply(reply)
        if self._run("INSERT OR IGNORE INTO replies VALUES (?, ?) RETURNING 1", key, text):
            self._run("REPLACE INTO checksums VALUES (?, ?)", key, checksum_of((key, text)))

    def forget(self, model: str) -> None:
        """Never give any of this model's replies so far again."""
        self._run("REPLACE INTO changed VALUES (?, ?)", model, uuid.uuid4().hex[:8])

    def look_at(self, rows: Sequence[str], look: str) -> int:
        """Record a look at these test rows. Returns how many an earlier look has seen."""
        earlier = "SELECT 1 FROM tested WHERE row = ? AND look != ? AND look NOT LIKE '%:%' LIMIT 1"
        seen = sum(bool(self._run(earlier, row, look)) for row in rows)
        self.record_look(rows, look)
        return seen

    def record_look(self, rows: Sequence[str], look: str) -> None:
        """A name with a colon in it is that of a look's result, and not of the look itself."""
        for row in rows:
            self._run("INSERT OR IGNORE INTO tested VALUES (?, ?)", row, look)

    def looks_at(self, rows: Sequence[str], start: str) -> list[str]:
        """The names that begin so, once for each of these rows that has them."""
        named = "SELECT look FROM tested WHERE row = ? AND look LIKE ?"
        return [look for row in rows for (look,) in self._run(named, row, f"{start}%")]

    def close(self) -> None:
        if self._db is not None:
            self._db.close()
        self._db = None

    def _current(self, model: str, key: str) -> str:
        """A key does not tell its model, so a model that has changed gets other keys."""
        marks = self._run("SELECT mark FROM changed WHERE model = ?", model)
        return f"{key}:{marks[0][0]}" if marks else key

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(statement, values).fetchall() if self._db else []
        except (sqlite3.Error, ValueError) as error:
            self._give_up(error)
            return []

    def _give_up(self, error: Exception) -> None:
        self.close()
        reason = " ".join(str(error).split())[:80]
        if is_damage(error, self._path) and not self._was_replaced:
            self._was_replaced = True
            with suppress(OSError):
                for suffix in ("-wal", "-shm"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                aside = self._path.replace(f"{self._path}.damaged")
                self._note(f"The cache was damaged ({reason}). It is set aside as {aside}.")
                return self._open()
        self._note(
            f"Going on without the cache {self._path} ({reason}). PRESTO_CACHE_DIR moves it."
        )
