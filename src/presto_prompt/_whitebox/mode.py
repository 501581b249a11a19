"""The paper's mode of a run: candidates from a pool, from views, or from a method's workshop."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse.linalg import svds

from presto_prompt._data.example import Example
from presto_prompt._data.exemplars import classes
from presto_prompt._history.candidates import Candidates
from presto_prompt._history.history import History
from presto_prompt._run.allocation import Allocation
from presto_prompt._run.folder import POOL
from presto_prompt._run.modes import Better
from presto_prompt._run.record import PoolRecord
from presto_prompt._search.base import Problem, Search
from presto_prompt._settings.models import Models
from presto_prompt._settings.settings import Optimize
from presto_prompt._task.sources import WRITTEN
from presto_prompt._task.task import Task
from presto_prompt._whitebox import pooling
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.pool.recipe import Recipe
from presto_prompt._whitebox.writers import likelihood
from presto_prompt._whitebox.writers.base import ViewWriter
from presto_prompt._whitebox.writers.drawing import Draws, ProposerDraws, SoftPromptDraws
from presto_prompt._whitebox.writers.revisions import Repairs, Rewrites
from presto_prompt._whitebox.writers.views import FIRST_POOL, FirstPool, FirstProposals, PayingViews
from presto_prompt._whitebox.writers.workshop import Decoding, MethodWorkshop
from presto_prompt._writers.base import Context, Writer
from presto_prompt._writers.given import Given

if TYPE_CHECKING:
    from presto_prompt._whitebox.engine.model import LocalModel

_SETS_OF_EXEMPLARS = 3
_TOKENS_PER_SOFT_PROMPT, _TOKENS_PER_PAPER_SOFT_PROMPT = 35, 175
_SOFT_PROMPTS_PER_INSTRUCTION = 2
_SCORES_PER_DECODING = 20
_PAPER_SCORES = 165 * 20
_MAP_POINTS = 2000


class Paper(Better):
    writes_unaided = True

    def __init__(self, settings: Optimize, task: Task, models: Models) -> None:
        super().__init__(settings, task, models)
        self._whitebox: LocalModel | None = None
        if task.sources.builds:
            self._whitebox = pooling.open_whitebox(settings, pooling.weights_of(models.target))
        self._pools: dict[str, Pool] = {}  # by their files' names
        if settings.pool is not None:
            self._pools[FIRST_POOL] = Pool.load(Path(settings.pool).expanduser())
        self._folder, self._labels = Path(), classes(task.open_rows)

    def writers(self, context: Context, history: History, folder: Path) -> list[Writer]:
        """Builds the pool, and keeps it in the run's folder, so that the run outlives the cache."""
        self._folder, session, exemplars = folder, context.evaluator.session, context.exemplars
        if self.task.sources.writes_with is not None:
            self.workshop = self._open_workshop(context, history)
            return [Given(context)]
        soft_prompts = proposals = None
        if self._whitebox is None:
            unphrased = pooling.make_views(
                self.settings, exemplars, self._labels, _SETS_OF_EXEMPLARS
            )
            views = [phrased for view in unphrased for phrased in view.each_phrasing()]
        else:
            recipe = self._recipe(self._whitebox, exemplars)
            if not (folder / POOL).exists():
                session.begin("pool", recipe.size)
                pooling.make_pool(recipe, self._whitebox, session.advance).save(folder / POOL)
            self._pools[FIRST_POOL] = Pool.load(folder / POOL)
            soft_prompts = SoftPromptDraws(session, folder, self._whitebox, recipe)
            views = recipe.phrased_views()
        if context.author is not None:
            proposals = ProposerDraws(session, context.author.proposer, context.scores)
        kinds: list[type[ViewWriter]] = [FirstPool, FirstProposals, PayingViews, Rewrites, Repairs]
        kinds += [likelihood.PoolRanking] if self.settings.method == "auto" else []
        pool, draws = self._pools.get(FIRST_POOL), Draws(soft_prompts, proposals, context.seed)
        given, alternatives, *others = super().writers(context, history, folder)
        return [
            given,
            alternatives,
            *(kind(context, pool, views, draws) for kind in kinds),
            *others,
        ]

    def search(self, problem: Problem, history: History) -> Search:
        candidates = history.candidates
        group, features = self._soft_prompts(candidates)
        known = candidates.rounds[0].hints if candidates.rounds else {}
        hints = (
            np.array([known.get(c.prompt.instruction, np.nan) for c in candidates])
            if known
            else None
        )
        problem = replace(problem, features=features, group=group, hints=hints)
        return super().search(problem, history)

    def sources(self, allocation: Allocation) -> list[str]:
        if self._whitebox is not None:
            count = self._size(self._whitebox, allocation)
            return [f"those that {count:,} soft prompts draw from {self._whitebox.name}"]
        pools = self._pools.values()
        return [f"{len(pool.instructions):,} from the pool {self.settings.pool}" for pool in pools]

    def seconds(self, allocation: Allocation) -> float:
        if self._whitebox is None:
            return 0
        is_paper, count = self.settings.view_name == "paper", self._size(self._whitebox, allocation)
        tokens = count * (_TOKENS_PER_PAPER_SOFT_PROMPT if is_paper else _TOKENS_PER_SOFT_PROMPT)
        draws = 1.5 if WRITTEN.intersection(self.task.sources.grow) else 1
        instructions, ranking = count // _SOFT_PROMPTS_PER_INSTRUCTION, 0
        if self.settings.method == "auto" and likelihood.is_worth_ranking(
            instructions, allocation.search
        ):
            ranking = likelihood.tokens_to_rank(likelihood.rows_to_rank_by(self.task.search))
        return self._whitebox.seconds_for(tokens * draws + ranking * instructions)

    def whitebox_name(self) -> str | None:
        return self._whitebox.name if self._whitebox else None

    def downloads(self) -> dict[str, int | None]:
        return self._whitebox.downloads() if self._whitebox else {}

    def warnings(self, allocation: Allocation) -> list[str]:
        warnings = [self._whitebox.slow_path_notice()] if self._whitebox else []
        has_pool = self._pools or self._whitebox
        if self.settings.method == "presto" and has_pool and allocation.search < _PAPER_SCORES:
            warnings.append(
                f"The paper's search scores {_PAPER_SCORES:,} rows and the cap leaves "
                f"{allocation.search:,}, so its queries and its initial set shrink in proportion."
            )
        return list(filter(None, warnings))

    def health(self) -> str:
        return self._pools[FIRST_POOL].health() if FIRST_POOL in self._pools else ""

    def pool(self, candidates: Candidates) -> PoolRecord | None:
        if (pool := self._pools.get(FIRST_POOL)) is None:
            return None
        points: list[list[float]] = []
        group, features = self._soft_prompts(candidates)
        if features is not None and group is not None:
            sample = np.sort(np.random.default_rng(0).permutation(len(group))[:_MAP_POINTS])
            x = features[sample] - features[sample].mean(axis=0)
            if min(x.shape) > 2 and x.any():
                x = x @ svds(x, 2, random_state=0)[2][::-1].T  # (sample, 2) principal components
                points = np.column_stack([x, group[sample]]).round(3).tolist()
        return PoolRecord(
            whitebox=pool.origin.get("whitebox", ""),
            soft_prompts=len(pool.group),
            sizes=pool.sizes.tolist(),
            map=points,
        )

    def _soft_prompts(self, candidates: Candidates) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Over every round's pools: each soft prompt's candidate (N,), and its g(z) (N, width)."""
        groups, features = [], []
        for file, numbers in (item for round in candidates.rounds for item in round.pools.items()):
            if file not in self._pools:
                self._pools[file] = Pool.load(self._folder / file)
            group = np.array(numbers)[(pool := self._pools[file]).group]
            if (kept := group >= 0).any():
                groups.append(group[kept])
                features.append(pool.features[kept])
        return (np.concatenate(groups), np.concatenate(features)) if groups else (None, None)

    def _recipe(self, whitebox: "LocalModel", exemplars: Sequence[Example]) -> Recipe:
        return pooling.make_recipe(self.settings, whitebox, exemplars, self._labels)

    def _size(self, whitebox: "LocalModel", allocation: Allocation) -> int:
        """About how many soft prompts the white box decodes."""
        if self.task.sources.writes_with is not None:
            return max(1, allocation.search // _SCORES_PER_DECODING)
        return self._recipe(whitebox, self.task.exemplars).size

    def _open_workshop(self, context: Context, history: History) -> MethodWorkshop:
        decoding = None
        if self._whitebox is not None:
            recipe = self._recipe(self._whitebox, context.exemplars)
            decoding = Decoding(self._whitebox, recipe.view, recipe.dimension, recipe.soft_tokens)
        return MethodWorkshop(
            history,
            context.evaluator.session.ledger,
            pooling.as_pairs(context.exemplars),
            context.seed,
            context.author.proposer if context.author else None,
            decoding,
            lambda text: context.composer.obstacle(replace(self.task.own, instruction=text)),
            partial(context.composer.restored, template=self.task.template),
        )
