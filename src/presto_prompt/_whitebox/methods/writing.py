"""What the methods that write their own candidates have in common."""

from collections.abc import Sequence

from presto_prompt._errors import InputError
from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods.queries import QuerySearch


class WritingSearch(QuerySearch):
    """A search with a workshop in place of a pool."""

    def __init__(self, problem: Problem, queries: int, initial: int, rows: int) -> None:
        super().__init__(problem, queries, initial, rows)
        if problem.workshop is None:
            raise InputError(
                f"{type(self).__name__} writes its own instructions, so it needs live models and "
                "cannot search a fixed pool or a recorded landscape. Run it with `presto "
                "optimize`, or choose a method that searches a pool, such as presto or zopo."
            )
        self._workshop = problem.workshop

    def _add(self, text: str) -> int | None:
        """The text's candidate, or None if it is blank or may not be used."""
        return self._workshop.add(text) if text.strip() else None

    def _charge(self, written: Sequence[int | None]) -> list[int]:
        """The candidates to yield. Each None among them spends its query here."""
        usable = [candidate for candidate in written if candidate is not None]
        self._left = max(0, self._left - (len(written) - len(usable)))
        return usable
