"""What a run searches for. Each mode gives the writers of candidates, and the search over them."""

from collections.abc import Sequence
from pathlib import Path

from presto_prompt import _plugins
from presto_prompt._errors import InputError
from presto_prompt._history.candidates import Candidates
from presto_prompt._history.history import History
from presto_prompt._run.allocation import Allocation
from presto_prompt._run.record import PoolRecord
from presto_prompt._search.base import Problem, Search
from presto_prompt._search.methods import find_method
from presto_prompt._search.trimming import Trimming
from presto_prompt._search.workshop import Workshop
from presto_prompt._settings.models import Models
from presto_prompt._settings.settings import Optimize
from presto_prompt._task.sources import trims
from presto_prompt._task.task import Task
from presto_prompt._writers.base import Context, Writer
from presto_prompt._writers.deletions import Deletions
from presto_prompt._writers.given import Alternatives, Given
from presto_prompt._writers.lessons import Lessons
from presto_prompt._writers.nearest import NearestExamples
from presto_prompt._writers.opening import Draft, Opening
from presto_prompt._writers.other_targets import OtherTargets
from presto_prompt._writers.rewrite import Rewrite
from presto_prompt._writers.shortening import Brevity, Condensing
from presto_prompt._writers.variants import FewerExamples, Recombination


class Better:
    """A higher score, for one prompt or a program's several. The other modes are subclasses."""

    kinds: Sequence[type[Writer]] = (
        Given,
        FewerExamples,
        Alternatives,
        Draft,
        Rewrite,
        Opening,
        Recombination,
        Lessons,
        NearestExamples,
        OtherTargets,
    )
    """The writers, in the order in which they write each round."""

    writes_unaided = False
    """Whether it has candidates besides the user's and the proposer's."""

    def __init__(self, settings: Optimize, task: Task, models: Models) -> None:
        self.settings, self.task, self.models = settings, task, models
        self.workshop: Workshop | None = None  # for a method that writes its own candidates
        self._method = find_method(settings.method, settings.options)

    def writers(self, context: Context, history: History, folder: Path) -> list[Writer]:
        """Called once, before the first search is made."""
        return [kind(context) for kind in self.kinds]

    def search(self, problem: Problem, history: History) -> Search:
        """Called again after each round."""
        return self._method(problem)

    def sources(self, allocation: Allocation) -> list[str]:
        """For the plan, a few words on each source of candidates that only this mode has."""
        return []

    def seconds(self, allocation: Allocation) -> float:
        """The expected time of work that takes no call."""
        return 0

    def whitebox_name(self) -> str | None:
        return None

    def downloads(self) -> dict[str, int | None]:
        return {}

    def warnings(self, allocation: Allocation) -> list[str]:
        return []

    def pool(self, candidates: Candidates) -> PoolRecord | None:
        """The pool that the search began with, for the report."""
        return None

    def health(self) -> str:
        """A sentence on how much choice that pool gives."""
        return ""


class Cheaper(Better):
    """The cheapest prompt and target that score as the user's do.

    A smaller model often needs a guide and examples for that. The leader is then cut down.
    """

    kinds = (Given, Draft, Opening, NearestExamples, OtherTargets, Condensing, Deletions, Brevity)
    writes_unaided = True

    def search(self, problem: Problem, history: History) -> Search:
        return Trimming(problem, margin=self.settings.margin)

    def sources(self, allocation: Allocation) -> list[str]:
        return ["your prompt with sections deleted"]


def choose_mode(settings: Optimize, task: Task, models: Models, *, is_hosted: bool) -> Better:
    """The paper's mode serves wherever instructions come from a pool, a view or a method."""
    sources = task.sources
    uses_views = sources.proposes and ("views" in sources.grow or not sources.drafts)
    if trims(settings):
        return Cheaper(settings, task, models)
    if sources.builds or sources.writes_with or settings.pool is not None or uses_views:
        mode: Better = _plugins.load("paper")(settings, task, models)
        return mode
    if not (sources.proposes or is_hosted or task.candidates or models.others):
        raise InputError(
            "With --whitebox none, --candidates holds nothing to try. Give one instruction per "
            "line; leave it out, so that the target writes some; or score the prompt alone with "
            "`presto evaluate`."
        )
    return Better(settings, task, models)
