"""Go on from an earlier run: its recommended prompt is the baseline, with its parts known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._history.candidates import Candidate
from presto_prompt._run.record import Lineage, Parts, read_record, recommended
from presto_prompt._task.template import Template


@dataclass(frozen=True)
class Earlier:
    template: Template  # Its baseline is the instruction alone, without the parts added to it.
    baseline: Candidate  # It has no examples yet, since those are places among the new rows.
    example_keys: list[str]
    lineage: Lineage

    @classmethod
    def read(cls, folder: str | PathLike[str], out: str | PathLike[str] | None) -> "Earlier":
        path = Path(folder).expanduser()
        if out is not None and Path(out).expanduser().resolve() == path.resolve():
            raise InputError(
                f"--from-run and --out are both {folder}. Give the new run its own --out."
            )
        record = read_record(path)
        if record["verdict"] is None:
            raise InputError(f"The run in {folder} has no verdict yet. Repeat its command first.")
        details, prompt = record["details"], recommended(record)
        template = Template.from_json(details["template"]).with_parts(dict(prompt.others))
        if template.is_program:
            raise InputError(f"{folder} optimised a program. Give its result as --prompts instead.")
        parts = details.get("parts") or parts_of(Candidate.plain(prompt.text, "prompt"), ())
        baseline = Candidate(
            prompt.text,
            "prompt",
            parts["instruction"],
            parts["guide"],
            tuple(parts["rules"]),
            parts["has_format"],
            as_turns=bool(prompt.turns),
            turns=prompt.turns,
        )
        before = details.get("lineage") or Lineage(first_baseline=template.baseline, learnt=[])
        open_rows = details["splits"]["exemplars"] + details["splits"]["search"]
        learnt = sorted({*before["learnt"], *details["seen_rows"][:open_rows]})
        if template.rule == "none" and prompt.length:
            template = replace(template, rule="instruction")
        explanation = f"The baseline is the prompt that the run in {folder} recommended."
        return cls(
            replace(template, baseline=baseline.instruction, explanation=explanation),
            baseline,
            parts["examples"],
            Lineage(first_baseline=before["first_baseline"], learnt=learnt),
        )

    def require_same_prompt(self, given: Template) -> None:
        """A config file may still name the prompt that the first run started from."""
        first = replace(self.template, baseline=self.lineage["first_baseline"])
        known = (first.prompt_text(first.baseline), self.baseline.prompt.as_given(first))
        if given.prompt_text(given.baseline) not in known:
            raise InputError(
                "--from-run starts from that run's recommended prompt, and you also gave a "
                "different one. Leave out the prompt, or --from-run to start again from yours."
            )

    def template_for(self, columns: Sequence[str]) -> Template:
        if missing := [name for name in self.template.columns if name not in columns]:
            raise InputError(
                f"The prompt of --from-run reads the column {missing[0]}, which is not among the "
                "inputs now. Add it, or leave out --input."
            )
        return self.template

    def baseline_among(self, rows: Sequence[Example]) -> Candidate:
        """Examples that have left the file stay in its text, but not in any child of it."""
        places = {row.key: place for place, row in enumerate(rows)}
        examples = tuple(places[key] for key in self.example_keys if key in places)
        return replace(self.baseline, examples=examples)


def parts_of(candidate: Candidate, rows: Sequence[Example]) -> Parts:
    return Parts(
        instruction=candidate.instruction,
        guide=candidate.guide,
        rules=list(candidate.rules),
        has_format=candidate.has_format,
        examples=[rows[place].key for place in candidate.examples],
    )
