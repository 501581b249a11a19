"""Ask the proposer for a rule for each large group of mistakes, and merge rules that pile up."""

from collections.abc import Sequence
from dataclasses import dataclass

from presto_prompt._history.candidates import Candidate
from presto_prompt._history.history import History
from presto_prompt._messages import estimate_tokens, shortened
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._task.rows import OpenRows
from presto_prompt._writers.author import (
    NOTHING,
    TOKENS_OF_A_ROW,
    TOO_LONG,
    Author,
    items_in,
    one_line,
    quoted,
    show_row,
)
from presto_prompt._writers.mistakes import Group, show_mistakes

_RULES_IN_A_ROUND = 3
_MOST_RULES = 8
_TOKENS_OF_MISTAKES = (6000, 1000)  # at first, and if the writer refuses so many
_TOKENS_OF_A_REPLY = 400
_RIVAL_ROWS = 4
_TRIALS_SHOWN = 8


@dataclass(frozen=True)
class RuleWriter:
    rows: OpenRows
    author: Author

    def write(
        self, history: History, leader: Prompt, groups: Sequence[Group]
    ) -> tuple[tuple[str, ...], list[str]]:
        """The leader's rules with the new ones, and the replies that ignored the form asked for."""
        waiting, context = list(groups[:_RULES_IN_A_ROUND]), _context(history, leader)
        each, rules, off_form = _RULES_IN_A_ROUND // len(waiting), list(leader.rules), []
        for room in _TOKENS_OF_MISTAKES:
            questions = [f"{context}\n\n{self._question(group, each, room)}" for group in waiting]
            answers = self.author.write(questions, _TOKENS_OF_A_REPLY, known=leader.text)
            for answer in answers:
                rules += items_in(answer.text) or [one_line(answer.text)]
                if answer.is_whole and not items_in(answer.text):
                    off_form.append(answer.text)
            pairs = zip(waiting, answers, strict=True)
            if not (waiting := [group for group, answer in pairs if answer.failure == TOO_LONG]):
                break
        return self._merged(tuple(filter(None, dict.fromkeys(rules)))), off_form

    def _question(self, group: Group, rules: int, room: int) -> str:
        tokens = min(TOKENS_OF_A_ROW, room // 4)
        shown = show_mistakes(self.rows, group.mistakes, room)
        paragraphs = [f"The model got these rows wrong. They are rows where {group.title}.", shown]
        if group.rival is not None:
            near = self.rows.nearest(group.places, self.rows.by_topic[group.rival], _RIVAL_ROWS)
            rivals = (show_row(self.rows.rows[place], tokens // 4) for place in near)
            paragraphs.append("\n".join(["These similar rows must keep their label:", *rivals]))
        wanted = "one new rule" if rules == 1 else f"up to {rules} new rules"
        paragraphs.append(
            f"What do the mistakes have in common? Write {wanted} that would prevent them on new "
            "inputs, and break no other row. A rule is one sentence that tells the model when it "
            'applies and what to reply. Copy no row. Reply with each rule on a line after "- ".'
        )
        if len(self.author.own.texts) > 1:
            paragraphs[-1] += f" If the fault lies outside <editable>, reply {NOTHING}."
        return "\n\n".join(paragraphs)

    def _merged(self, rules: tuple[str, ...]) -> tuple[str, ...]:
        """If the writer does not shorten the list, the oldest rules go."""
        if len(rules) <= _MOST_RULES:
            return rules
        listed = "\n".join(f"- {rule}" for rule in rules)
        question = (
            f"The prompt has gathered these rules, the oldest first:\n{listed}\n\nRevise them into "
            f"at most {_MOST_RULES - 2}. Merge those that overlap, and lose no case. Where two "
            'disagree, the later one holds. Reply only with each rule on a line after "- ".'
        )
        room = _TOKENS_OF_A_REPLY + estimate_tokens(listed)
        (answer,) = self.author.write([question], room, known=listed)
        merged = tuple(items_in(answer.text))
        return merged if 0 < len(merged) < len(rules) else rules[-2 * _MOST_RULES :]


def _context(history: History, leader: Prompt) -> str:
    """What the prompt says now, and what else was tried."""
    now = [leader.instruction, leader.guide, *(f"- {rule}" for rule in leader.rules)]
    tried, search = [], history.search
    for number in history.ranking()[:_TRIALS_SHOWN]:
        candidate = history.candidates[number]
        line = (
            f"{search.mean(number):.0%} on {len(search.scores[number])} rows: {_made_of(candidate)}"
        )
        if others := [rule for rule in candidate.prompt.rules if rule not in leader.rules]:
            line += f", among them {shortened(quoted(others), 150)}"
        tried.append(line)
    paragraphs = [f"The part {name} is now:\n{text}" for name, text in leader.others]
    paragraphs += ["\n".join(["What was tried, and its score:", *tried])]
    if any(now):
        paragraphs.insert(0, "\n".join(["Inside <editable> there is now:", *filter(None, now)]))
    return "\n\n".join(paragraphs)


def _made_of(candidate: Candidate) -> str:
    is_users = candidate.origin in ("prompt", "given", "addition", "draft")
    start = "the prompt" if is_users else "a written instruction"
    return " + ".join([start, *candidate.prompt.additions])
