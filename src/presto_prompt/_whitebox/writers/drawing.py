"""Draw instructions from a view: by the white box's soft prompts, and by the proposer's samples."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING

from presto_prompt._calls.session import Session
from presto_prompt._history.candidates import Candidate
from presto_prompt._messages import Message
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.pool.recipe import Recipe
from presto_prompt._whitebox.pool.views import SOFT, View, spelled_out
from presto_prompt._whitebox.pooling import make_pool
from presto_prompt._writers.new_round import NewRound
from presto_prompt._writers.proposer import Proposer

if TYPE_CHECKING:
    from presto_prompt._whitebox.engine.model import LocalModel

_USUAL_TOKENS = 64
_MOST_SOFT_PROMPTS = 512
_MOST_PROPOSALS = 32
_SCORES_PER_PROPOSAL = 50


def add_pool(
    round: NewRound, file: str, pool: Pool, likes: Sequence[Candidate], shown: Sequence[str]
) -> None:
    """Add each instruction, like its own entry of `likes`, and keep its soft prompts."""
    pairs = zip(pool.instructions, likes, strict=True)
    numbers = [round.add_written(text, like, shown) for text, like in pairs]
    round.written.pools[file] = [-1 if number is None else number for number in numbers]


@dataclass(frozen=True)
class SoftPromptDraws:
    """A draw of weight 1 is an eighth of the first pool. Long replies get fewer soft prompts."""

    session: Session
    folder: Path
    model: "LocalModel"
    recipe: Recipe

    def draw(self, view: View, weight: float, name: str, seed: int) -> tuple[str, Pool] | None:
        """A pool, after its file's name in the run's folder. None if the view is too long."""
        from presto_prompt._whitebox.pool.whitebox import ViewTooLongError

        size = min(self.recipe.size / 8, _MOST_SOFT_PROMPTS) * weight
        size = max(1, round(size * min(1, _USUAL_TOKENS / view.max_tokens)))
        self.session.begin("pool", size)
        recipe = replace(self.recipe, view=view, other_views=(), size=size, seed=seed)
        try:
            pool = make_pool(recipe, self.model, self.session.advance)
        except ViewTooLongError:
            return None
        pool.save(self.folder / (file := f"pool-{name}.safetensors"))
        return file, pool


@dataclass(frozen=True)
class ProposerDraws:
    """A draw of weight 1 is one sample for every 50 of the search's `scores`."""

    session: Session
    proposer: Proposer
    scores: int

    def draw(self, views: Sequence[View], weight: float, seed: int) -> list[tuple[int, str]]:
        """The views take turns. Returns each text with the place of its view."""
        if not self.proposer.prefills:
            views = [spelled_out(view) for view in views]
        count = min(self.scores / _SCORES_PER_PROPOSAL, _MOST_PROPOSALS) * weight
        places = list(islice(cycle(range(len(views))), max(1, round(count))))
        chats = [
            [Message(role=turn["role"], content=turn["content"].replace(SOFT, "")) for turn in chat]
            for place in places
            for chat in views[place].chats()
        ]
        limit = max(view.max_tokens for view in views)
        self.session.begin("pool", len(chats))
        replies = self.proposer.with_seed(seed).sample(chats, 0.9, 0.9, limit)
        self.session.advance(len(chats))
        return [(p, views[p].read(reply, 0)) for p, reply in zip(places, replies, strict=True)]


@dataclass(frozen=True)
class Draws:
    """From whichever of the two models the run has."""

    whitebox: SoftPromptDraws | None
    proposer: ProposerDraws | None
    seed: int

    def add(
        self,
        round: NewRound,
        view: View,
        like: Candidate,
        shown: Sequence[str],
        *,
        weight: float,
        name: str,
    ) -> None:
        """Each name has a seed of its own, so that no draw depends on those before it."""
        name = f"{round.number}-{name}"
        seed = random.Random(f"{self.seed}-{name}").getrandbits(32)
        if self.whitebox and (drawn := self.whitebox.draw(view, weight, name, seed)):
            file, pool = drawn
            add_pool(round, file, pool, [like] * len(pool.instructions), shown)
        if self.proposer is not None:
            like = replace(like, origin="proposer") if like.origin == "pool" else like
            for _, text in self.proposer.draw(view.each_phrasing(), weight, seed):
                round.add_written(text, like, shown)
