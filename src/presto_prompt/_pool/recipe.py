"""Everything that decides a pool, and the defaults that follow the hardware."""

from dataclasses import asdict, dataclass
from itertools import cycle, islice, pairwise
from typing import Any

from presto_prompt._errors import InputError
from presto_prompt._pool.views import VIEWS, View

DEFAULT_SIZE = {"cuda": 10_000, "mps": 1_000, "cpu": 256}
DEFAULT_WHITEBOX = {
    "cuda": "Qwen/Qwen3-4B-Instruct-2507",
    "mps": "Qwen/Qwen3-1.7B",
    "cpu": "HuggingFaceTB/SmolLM2-360M-Instruct",
}
_SOBOL_DIMENSIONS = 21_201


@dataclass(frozen=True)
class Recipe:
    """The soft prompts are divided evenly between `view` and the `other_views`, in that order."""

    whitebox: str
    view: View
    exemplar_keys: tuple[str, ...]
    size: int
    dimension: int = 50
    soft_tokens: int = 5
    seed: int = 0
    other_views: tuple[View, ...] = ()

    def __post_init__(self) -> None:
        if self.size < 1 or self.soft_tokens < 1:
            raise InputError("--pool-size and --soft-tokens must be at least 1.")
        if not 1 <= self.dimension <= _SOBOL_DIMENSIONS:
            raise InputError(f"--dimension must lie between 1 and {_SOBOL_DIMENSIONS:,}.")

    def shards(self) -> list[range]:
        """Fixed boundaries: a row's batch can change its rounding, and so its greedy text."""
        step = 256 if self.size <= 2048 else 2500
        return [
            range(start, min(start + step, block.stop))
            for _, block in self._blocks()
            for start in block[::step]
        ]

    def view_of(self, shard: range) -> View:
        return next(view for view, block in self._blocks() if shard.start in block)

    def sources(self) -> list[View]:
        """(N,) the view that each soft prompt stands in, with its one phrasing."""
        phrased = ((self.view_of(shard).each_phrasing(), shard) for shard in self.shards())
        return [view for views, shard in phrased for view in islice(cycle(views), len(shard))]

    def _blocks(self) -> list[tuple[View, range]]:
        views = (self.view, *self.other_views)
        edges = [self.size * index // len(views) for index in range(len(views) + 1)]
        return [(view, range(*span)) for view, span in zip(views, pairwise(edges), strict=True)]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def make_view(name: str, exemplars: list[tuple[str, str]]) -> View:
    if name not in VIEWS:
        raise InputError(f"There is no --view {name}. Use one of: {', '.join(VIEWS)}.")
    return VIEWS[name](exemplars)
