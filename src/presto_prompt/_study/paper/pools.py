"""The study's pools. They stay in the cache, and the folder keeps each one's shape and time."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from presto_prompt._calls.progress import Observer, Progress
from presto_prompt._study.paper import store
from presto_prompt._study.paper.store import Measure
from presto_prompt._study.paper.study import Study
from presto_prompt._study.paper.tasks import Task
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.pool.recipe import Recipe, make_view
from presto_prompt._whitebox.pooling import as_pairs

if TYPE_CHECKING:
    from presto_prompt._whitebox.engine.model import LocalModel

_LARGEST_KEPT = 100


def recipe_for(
    study: Study, task: Task, whitebox: str, seed: int, point: tuple[int, int]
) -> Recipe:
    view = make_view(study.settings(task.name)["view"], as_pairs(task.exemplars))
    keys = tuple(row.key for row in task.exemplars)
    return Recipe(whitebox, view, keys, study.pool_size, *point, seed)


def describe_pool(
    study: Study, task: str, whitebox: str, seed: int, point: tuple[int, int]
) -> dict[str, object]:
    """What decides a pool, as a measurement's `of`."""
    return {
        "task": task,
        "whitebox": whitebox,
        "seed": seed,
        "dimension": point[0],
        "soft_tokens": point[1],
        "size": study.pool_size,
        "view": study.settings(task)["view"],
    }


def open_pool(
    study: Study,
    task: Task,
    model: "LocalModel",
    seed: int,
    point: tuple[int, int],
    observer: Observer,
) -> Pool:
    """Its time is kept only if all of it was built just now."""
    from presto_prompt._whitebox.pool.build import build_pool, cached_path

    recipe = recipe_for(study, task, model.name, seed, point)
    path = cached_path(recipe, model)
    is_new = not (path.exists() or path.with_suffix(".shards").exists())
    if is_new:
        _ = model.engine, model.tokenizer  # Loading is no part of the time.
    began = time.perf_counter()
    advance = (lambda rows: None) if path.exists() else pool_progress(observer, recipe.size)
    pool = build_pool(recipe, model, advance)
    seconds = time.perf_counter() - began if is_new else None

    blank = Measure(kind="pool", of=describe_pool(study, task.name, model.name, seed, point))
    if is_new or store.find(study.out, blank) is None:
        largest = sorted(pool.sizes.tolist(), reverse=True)[:_LARGEST_KEPT]
        values = {"distinct": len(pool.instructions), "largest": largest, "seconds": seconds}
        store.save(study.out, replace(blank, values=values))
    return pool


def pool_progress(observer: Observer, size: int) -> Callable[[int], None]:
    done = 0

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        observer.progress(Progress("pool", done, size))

    advance(0)
    return advance
