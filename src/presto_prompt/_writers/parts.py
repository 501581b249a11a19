"""Where there are several prompts, revise those besides the main one that the mistakes point to."""

from collections.abc import Sequence
from dataclasses import dataclass

from presto_prompt._messages import estimate_tokens
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._prompt.syntax import as_source
from presto_prompt._prompt.template import Slot
from presto_prompt._task.rows import OpenRows
from presto_prompt._writers.author import NOTHING, Author
from presto_prompt._writers.composer import Composer
from presto_prompt._writers.mistakes import Group, in_turn, show_mistakes

_TOKENS_OF_MISTAKES = 4000


@dataclass(frozen=True)
class PartWriter:
    rows: OpenRows
    author: Author
    composer: Composer

    def write(self, leader: Prompt, groups: Sequence[Group]) -> dict[str, str]:
        """The new text of each part that the writer finds at fault."""
        texts, slots = leader.texts, leader.template.slots[:-1]
        if not slots:
            return {}
        shown = show_mistakes(self.rows, in_turn(groups), _TOKENS_OF_MISTAKES)
        now = (f"The prompt {name} is now:\n{text}" for name, text in texts.items())
        context = "\n\n".join([*now, "With them, these rows went wrong.", shown])
        questions = [
            f"{context}\n\nIs the prompt {part.name} a cause of these mistakes? If not, reply "
            f"{NOTHING}. If it is, rewrite it to prevent them on new inputs. Keep its other "
            "requirements and its placeholders, and copy no row. Give no explanation: write only "
            "its new text, between <new> and </new>."
            for part in slots
        ]
        longest = max(estimate_tokens(texts[part.name]) for part in slots)
        known = "\n".join(texts.values())
        answers = self.author.write(questions, 500 + 2 * longest, known=known, rewrites=True)
        pairs = zip(slots, answers, strict=True)
        written = ((part, self._mended(part, answer.text)) for part, answer in pairs if answer.text)
        return {part.name: text for part, text in written if text and text != texts[part.name]}

    def _mended(self, part: Slot, text: str) -> str | None:
        """With whatever it must keep put back. None if it cannot be used."""
        template = self.author.own.template
        text = self.composer.restored(
            as_source(text, template.syntax, template.fields), template, part
        )
        objection = template.objection(text, self.composer.max_length, part)
        return None if objection else text
