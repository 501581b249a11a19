"""A workshop whose models are functions, and a loop that drives a search with it."""

from types import SimpleNamespace

import numpy as np
from scipy.stats import qmc

from presto_prompt._search.base import Problem

DEMONSTRATIONS = [(f"in{i}", f"out{i}") for i in range(12)]


class ScriptedWorkshop:
    """`reply(chat, n)` answers the nth chat, and `write(point)` decodes a point.

    A text that holds "forbidden" may not be used.
    """

    def __init__(self, reply=None, write=None, given=(), dimension=2):
        self.instructions, self.demonstrations = list(given), DEMONSTRATIONS
        self.given, self.proposals, self.decoded = len(given), [], []
        self._reply, self._write, self._dimension = reply, write, dimension

    @property
    def chats(self):
        return [chat for proposal in self.proposals for chat in proposal.chats]

    def add(self, instruction):
        if "forbidden" in instruction:
            return None
        if instruction not in self.instructions:
            self.instructions.append(instruction)
        return self.instructions.index(instruction)

    def propose(self, chats, **sampling):
        sent = len(self.chats)
        self.proposals.append(SimpleNamespace(chats=list(chats), **sampling))
        return [self._reply(chat, n) for n, chat in enumerate(chats, sent)]

    def points(self, count):
        return qmc.Sobol(self._dimension, seed=0).random(256)[:count].astype(np.float32)

    def decode(self, points):
        self.decoded.append(np.array(points))
        return [self._write(point) for point in points]

    def problem(self, budget=10_000, rows=20, seed=0):
        return Problem(candidates=self.given, rows=rows, budget=budget, seed=seed, workshop=self)


def drive(search, score, told=()):
    """Tell the trials in `told`, then search to the end. Returns all trials.

    `score` maps an instruction, or without a workshop its number, to one score or one per row.
    """
    problem, trials = search.problem, []
    batch = list(told)
    while True:
        for trial in batch:
            key = trial.candidate
            key = key if problem.workshop is None else problem.workshop.instructions[key]
            scores = np.broadcast_to(score(key), problem.rows)
            search.tell(trial, scores[list(trial.rows)].tolist())
        trials += batch
        left = problem.budget - sum(len(trial.rows) for trial in trials)
        assert left >= 0
        if not (batch := search.ask(left)):
            return trials
