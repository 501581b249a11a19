"""Which rows a candidate meets next."""

from collections.abc import Collection

import numpy as np


class RowOrder:
    """Each class in its proportion, and within a class the rows that tell most.

    On rows of mostly one class, a candidate that always gives that answer would look good.
    """

    def __init__(self, shuffled: list[int], telling: np.ndarray, classes: np.ndarray) -> None:
        """`classes` (rows,) numbers them from 0, and leaves no number out."""
        order = np.array(shuffled)[np.argsort(-telling[shuffled], kind="stable")]
        self._classes, self._sizes = classes, np.bincount(classes)
        self._queues = [order[classes[order] == k].tolist() for k in range(len(self._sizes))]

    def next(self, count: int, told: Collection[int]) -> list[int]:
        """So many rows that are not among `told`, or all that are left."""
        met = np.bincount(self._classes[list(told)], minlength=len(self._sizes))
        waiting = [(row for row in queue if row not in told) for queue in self._queues]
        rows = []
        for _ in range(min(count, len(self._classes) - len(told))):
            behind = ((met + 0.5) / self._sizes).argmin()  # Over 1 for a class that is used up.
            rows.append(next(waiting[behind]))
            met[behind] += 1
        return rows
