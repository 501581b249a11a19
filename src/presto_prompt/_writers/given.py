"""The user's prompt and candidates."""

import random
from dataclasses import replace

from presto_prompt._history.candidates import Candidate
from presto_prompt._history.history import History
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._writers.base import Writer
from presto_prompt._writers.new_round import NewRound
from presto_prompt._writers.turns import taking_turns


class Given(Writer):
    """A search meets candidates in order, so more than it can score are shuffled."""

    def write(self, history: History, round: NewRound) -> None:
        if round.number > 0:
            return
        task, texts = self.context.task, self.context.task.candidates
        if task.has_prompt:
            round.add_as_written(Candidate(task.baseline.behind, "prompt"))
        if task.has_prompt + len(texts) > self.context.most_candidates:
            texts = random.Random(self.context.seed).sample(texts, len(texts))
        for text in texts:
            round.add_as_written(Candidate(replace(task.own, instruction=text), "given"))


class Alternatives(Writer):
    """A framework's texts for several named prompts. Each runs alone, and later in the leader."""

    def write(self, history: History, round: NewRound) -> None:
        if not (alternatives := self.context.alternatives()):
            return
        parent, original = next(iter(history.ranking()), 0), self.context.task.baseline.texts
        leader = round.candidates[parent].prompt
        changes = [
            [(name, text) for text in dict.fromkeys(texts) if text != original[name]]
            for name, texts in alternatives.items()
            if leader.texts[name] == original[name]
        ]
        known, added = {candidate.prompt for candidate in round.candidates}, 0
        for name, text in taking_turns(changes):
            child = Prompt(leader.template, text, leader.others)
            if name != leader.template.main.name:
                child = leader.with_others({name: text})
            if child not in known and added < self.context.most_candidates:
                round.add_as_written(Candidate(child, "given", parent))
                added += 1
