"""What is left of a study, and what it will cost. Nothing is sent."""

import statistics
from collections import Counter
from dataclasses import dataclass

from presto_prompt._bench.paper import store
from presto_prompt._bench.paper.experiments import Probe, Series
from presto_prompt._bench.paper.grading import task_for
from presto_prompt._bench.paper.models import StudyModels
from presto_prompt._bench.paper.probes import blank_measures, predictor_queries
from presto_prompt._bench.paper.store import Run
from presto_prompt._bench.paper.study import Study
from presto_prompt._messages import estimate_tokens
from presto_prompt._report.text import dollars

_INSTRUCTION = "word " * 32
_PROPOSAL_TOKENS = (800, 200)  # Read and written, between APE's short and EvoPrompt's long ones.


@dataclass
class Estimate:
    """`calls` counts every query in full; the cache and early stops only lower the target's."""

    searches: int = 0
    tests: int = 0
    measurements: int = 0
    calls: int = 0
    proposer_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0

    def __str__(self) -> str:
        cost = (
            "unknown; give --price IN,OUT" if self.cost is None else f"about {dollars(self.cost)}"
        )
        return (
            f"To do: {self.searches:,} searches, {self.tests:,} tests and "
            f"{self.measurements:,} measurements.\n"
            f"Calls: about {self.calls:,}, of which {self.proposer_calls:,} to the proposer. "
            "Cached replies and early stops make them fewer.\n"
            f"Tokens: about {self.input_tokens:,} in and {self.output_tokens:,} out.\n"
            f"Cost: {cost}."
        )

    def add(self, calls: int, tokens: tuple[int, int], price: float | None) -> None:
        self.calls += calls
        self.input_tokens += calls * tokens[0]
        self.output_tokens += calls * tokens[1]
        if calls:
            self.cost = (
                None if None in (self.cost, price) else (self.cost or 0) + calls * (price or 0)
            )


def estimate(study: Study, series: list[Series], probes: list[Probe], held: list[Run]) -> Estimate:
    total, models = Estimate(), StudyModels(study)
    searched = Counter((r.whitebox, r.target, r.task, r.arm, r.seed) for r in held)
    tested = {(r.whitebox, r.target, r.task, r.arm, r.seed) for r in held if r.test is not None}
    work: dict[tuple[str, str], Counter[str]] = {}
    for one in series:
        counts = work.setdefault((one.target, one.task), Counter())
        for seed in range(one.seeds):
            key = one.whitebox, one.target, one.task, one.arm, seed
            planned = 0 if one.uses is None else 1 if seed else len(one.grid(study))
            searches = max(0, planned - searched[key])
            total.searches += searches
            counts["queries"] += searches * study.queries
            counts["proposals"] += searches * (study.queries + 1) * (one.uses == "proposer")
            counts["tests"] += key not in tested
    for probe in probes:
        missing = sum(store.find(study.out, m) is None for m in blank_measures(study, probe))
        total.measurements += missing
        if probe.kind == "predictor":
            counts = work.setdefault((study.targets[0], probe.task), Counter())
            counts["queries"] += missing * 2 * predictor_queries(study)

    for (target, name), counts in work.items():
        task, limit = task_for(study, name, 0), study.settings(name)["max-tokens"]
        chats = (task.messages(_INSTRUCTION, row, study.layout) for row in task.validation)
        read = statistics.fmean(sum(estimate_tokens(m["content"]) + 4 for m in c) for c in chats)
        written = statistics.fmean(estimate_tokens(row.answers[0]) + 2 for row in task.validation)
        rows = counts["queries"] * len(task.validation) + counts["tests"] * len(task.test)
        stages = [(round(read), min(limit, round(written)))]
        if task.answer_cue is not None:
            stages = [(round(read), limit), (round(read) + limit, stages[0][1])]
        for tokens in stages:
            total.add(rows, tokens, models.target(target).price(*tokens))
        if counts["proposals"]:
            price = models.proposer(target).price(*_PROPOSAL_TOKENS)
            total.add(counts["proposals"], _PROPOSAL_TOKENS, price)
        total.proposer_calls += counts["proposals"]
        total.tests += counts["tests"]
    return total
