"""Go on from an earlier run or its prompt: that prompt is the baseline, with its parts known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from os import PathLike
from pathlib import Path

from presto_prompt._data.copies import learnt_from, quoted_in
from presto_prompt._data.example import Example
from presto_prompt._data.personal import Privacy, may_hold_stand_ins
from presto_prompt._errors import InputError
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._run.record import Record
from presto_prompt._task.task import Learnt, Task


@dataclass(frozen=True)
class Earlier:
    prompt: Prompt
    learnt: Learnt
    explanation: str

    @classmethod
    def of_prompt(cls, prompt: Prompt) -> "Earlier":
        explanation = "The baseline is the prompt in your prompt.json, with its parts."
        return cls(prompt, Learnt(), explanation)

    @classmethod
    def of_run(cls, folder: str | PathLike[str], out: str | PathLike[str] | None) -> "Earlier":
        path = Path(folder).expanduser()
        if out is not None and Path(out).expanduser().resolve() == path.resolve():
            raise InputError(
                f"--from-run and --out are both {folder}. Give the new run its own --out."
            )
        record = Record.read(path)
        if record.verdict is None:
            raise InputError(f"The run in {folder} has no verdict yet. Repeat its command first.")
        if record.template.is_program:
            raise InputError(f"{folder} optimised a program. Give its result as --prompts instead.")
        explanation = f"The baseline is the prompt that the run in {folder} recommended."
        return cls(record.recommended, learnt_by(record, Task.read(path)), explanation)

    def as_baseline(self, prompt: Prompt) -> Prompt:
        """The earlier prompt as the user's own, which it is even where they began with none."""
        template = replace(prompt.template, explanation=self.explanation)
        if template.rule == "none" and prompt.length:
            template = replace(template, rule="instruction")
        return replace(prompt, template=template)

    def require_same_prompt(self, given: Prompt) -> None:
        """A config file may still name the prompt that the first run started from."""
        first = Prompt.original(self.prompt.template)
        if given.as_given() not in (first.as_given(), self.prompt.as_given()):
            raise InputError(
                "--from-run starts from that run's recommended prompt, and you also gave a "
                "different one. Leave out the prompt, or --from-run to start again from yours."
            )


def learnt_by(record: Record, task: Task | None) -> Learnt:
    """The rows that a run had open, and those that the runs before it had."""
    rows = [*task.learnt.rows, *(task.all_rows if task.folds else task.open_rows)] if task else []
    rows += [logged.row for logged in task.rejected] if task else []
    rows += rows_in(record.details.baseline) + rows_in(record.winning)
    return Learnt(rows=list({row.key: row for row in rows}.values()), families=record.learnt)


def shown_in(
    prompts: Iterable[Prompt], rows: Sequence[Example], texts: Iterable[str] = ()
) -> list[Example]:
    """The prompts' examples, and those of the rows that they or `texts` show, masked or not."""
    prompts, texts = list(dict.fromkeys(prompts)), list(texts)
    examples = list(chain.from_iterable(map(rows_in, prompts)))
    text = "\n".join([*(text_of(replace(prompt, examples=())) for prompt in prompts), *texts])
    shown = [*examples, *compress(rows, quoted_in(rows, text))]
    held = (cell for row in examples for cell in row.inputs.values())
    if may_hold_stand_ins(whole := "\n".join([*map(text_of, prompts), *texts, *held])):
        masked = list(map(Privacy(public=whole).masked, rows))
        found = zip(
            rows, masked, learnt_from(masked, examples), quoted_in(masked, text), strict=True
        )
        shown += [
            row for row, new, is_copy, is_quoted in found if new != row and (is_copy or is_quoted)
        ]
    return shown


def text_of(prompt: Prompt) -> str:
    return "\n".join(turn["content"] for turn in prompt.open_messages())


def rows_in(prompt: Prompt) -> list[Example]:
    """The prompt's examples, and those that it chooses from or was fitted on, as rows."""
    demos = prompt.examples + (prompt.nearest.bank.demos if prompt.nearest else ())
    demos += prompt.classifier.demos if prompt.classifier else ()
    return [Example(dict(demo.inputs), (demo.reply,)) for demo in demos]
