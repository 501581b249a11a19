"""Spread a pool's shards over a Ray cluster. Workers only compute; the driver saves."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import torch

from presto_prompt._errors import InputError, PrestoError, StoppedError
from presto_prompt._whitebox.engine.model import LocalModel
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.pool.recipe import Recipe
from presto_prompt._whitebox.pool.shards import ShardFolder, build_shard

_log = logging.getLogger(__name__)
_MOST_LOSSES = 3  # Of one shard, or of workers that never came up.


class Worker:
    """One copy of the white box, in the driver's number type."""

    def start(self, name: str, dtype: torch.dtype, identity: dict[str, Any]) -> None:
        self._model = LocalModel(name)
        self._model.dtype = dtype
        if self._model.identity() != identity:
            raise InputError(
                f"A Ray worker has another version of {name} than this machine. Update both from "
                "the hub, or give the path of a folder that all machines share."
            )

    def build(self, recipe: Recipe, rows: range) -> Pool:
        return build_shard(recipe, self._model, rows, lambda rows: None)


def build_on_cluster(
    recipe: Recipe,
    model: LocalModel,
    shards: list[range],
    folder: ShardFolder,
    advance: Callable[[int], None],
) -> None:
    with _connected() as ray, closing(_Crew(ray, model, len(shards))) as crew:
        for rows, shard in crew.build(recipe, shards):
            folder.save(rows, shard)
            advance(len(rows))


class _Crew:
    """One worker per GPU, or per machine where there is none. A dead worker is replaced.

    Only a worker that is up gets a shard. Ray's own retries would hold the shard for the dead
    worker's restart, for ever if its machine is gone.
    """

    def __init__(self, ray: Any, model: LocalModel, most: int) -> None:
        self._ray, self._model = ray, model
        count, resources = placement([node["Resources"] for node in ray.nodes() if node["Alive"]])
        self._kind = ray.remote(Worker).options(**resources)
        self._idle: list[Any] = []
        self._busy: dict[Any, tuple[Any, range | None]] = {}  # None: still starting
        for _ in range(min(count, most)):
            self._hire()

    def build(self, recipe: Recipe, shards: list[range]) -> Iterator[tuple[range, Pool]]:
        waiting, left = shards[::-1], len(shards)
        losses: Counter[range | None] = Counter()
        errors = self._ray.exceptions
        while left:
            while waiting and self._idle:
                worker, next_rows = self._idle.pop(), waiting.pop()
                self._busy[worker.build.remote(recipe, next_rows)] = worker, next_rows
            (call,), _ = self._ray.wait(list(self._busy))
            worker, rows = self._busy.pop(call)
            try:
                shard = self._ray.get(call)
            except errors.RayTaskError as error:
                raise error.cause if isinstance(error.cause, PrestoError) else error from None
            except errors.RayError as error:
                self._ray.kill(worker)
                losses[rows] += 1
                if losses[rows] > _MOST_LOSSES:
                    raise StoppedError(
                        f"Ray workers keep dying ({type(error).__name__}). Check their memory, and "
                        "that presto-prompt is installed there; the same command then resumes."
                    ) from error
                _log.warning("A Ray worker died. Starting another.")
                waiting += [] if rows is None else [rows]
                self._hire()
                continue
            self._idle.append(worker)
            if rows is not None:
                left -= 1
                yield rows, shard

    def close(self) -> None:
        for worker in self._idle + [worker for worker, _ in self._busy.values()]:
            self._ray.kill(worker)

    def _hire(self) -> None:
        worker, model = self._kind.remote(), self._model
        self._busy[worker.start.remote(model.name, model.dtype, model.identity())] = worker, None


def placement(nodes: list[dict[str, float]]) -> tuple[int, dict[str, int]]:
    """How many workers these machines take, and what each reserves."""
    if gpus := sum(int(node.get("GPU", 0)) for node in nodes):
        return gpus, {"num_gpus": 1, "num_cpus": 0}
    if cpus := [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]:
        return len(cpus), {"num_cpus": min(cpus)}
    raise InputError("The Ray cluster offers no GPU and no CPU. Start its workers, then run again.")


@contextmanager
def _connected() -> Iterator[Any]:
    """The cluster in use, else the one at `RAY_ADDRESS`, else a new one on this machine."""
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray. Run: pip install ray") from None
    if ray.is_initialized():
        yield ray
        return
    try:
        ray.init(include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except ConnectionError as error:
        raise InputError(
            "The Ray cluster does not answer. Check RAY_ADDRESS, or unset it to use this machine."
        ) from error
    try:
        yield ray
    finally:
        ray.shutdown()
