"""Merge several queues fairly."""

from collections.abc import Iterable
from itertools import chain, zip_longest
from typing import TypeVar

T = TypeVar("T")


def taking_turns(queues: Iterable[Iterable[T]]) -> list[T]:
    """The first item of each queue, then the second of each, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*queues)) if item is not None]
