"""What runs share: replies already paid for, and which test rows have been looked at."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import Any

from presto_prompt._calls.ledger import dump_reply, load_reply
from presto_prompt._files import cache_dir
from presto_prompt._models.base import Reply

FORMAT_VERSION = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tested (row TEXT, look TEXT, PRIMARY KEY (row, look)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Cache:
    """A cache that fails is set aside with a note: it only ever saves money."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self._path, self._note = cache_dir() / "replies.sqlite", note
        self._db: sqlite3.Connection | None = None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise sqlite3.DatabaseError("a newer release wrote it")
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = NORMAL")
            if version == 0:
                self._db.executescript(_SCHEMA)
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)

    def get(self, key: str) -> Reply | None:
        rows = self._run("SELECT reply FROM replies WHERE key = ?", key)
        return load_reply(rows[0][0]) if rows else None

    def put(self, key: str, reply: Reply) -> None:
        self._run("INSERT OR IGNORE INTO replies VALUES (?, ?)", key, dump_reply(reply))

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

    def _run(self, statement: str, *values: str) -> list[Any]:
        try:
            return self._db.execute(statement, values).fetchall() if self._db else []
        except sqlite3.Error as error:
            self._give_up(error)
            return []

    def _give_up(self, error: Exception) -> None:
        self.close()
        self._note(f"Going on without the cache {self._path} ({error}). PRESTO_CACHE_DIR moves it.")
