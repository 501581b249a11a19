"""Views: the text that the white box reads around the soft tokens, and how its answer is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from presto_prompt._messages import Message, estimate_tokens, show_pairs
from presto_prompt._writers.cleaning import line_end, sentence_end

SOFT = "\ue000soft\ue000"
"""Where the soft tokens stand in a view's messages. Without it they stand before everything."""

_SYSTEM: Message = {"role": "system", "content": "You are a helpful AI assistant."}
_TOKENS_OF_A_PROPOSAL = 1024
_CUE = "The instruction was to"
_NEW = "New instruction:"


@dataclass(frozen=True)
class Phrasing:
    """A question that ends the user's turn, and the start of the reply.

    `lead` stands in for that start in the instruction.
    """

    question: str
    begun: str
    lead: str = ""


@dataclass(frozen=True)
class View:
    """`extent` is how much of the reply is the instruction. Soft prompts take the `phrasings` in
    turn."""

    messages: tuple[Message, ...]
    extent: Literal["sentence", "line", "reply"]
    max_tokens: int
    phrasings: tuple[Phrasing, ...] = ()

    def chats(self) -> list[list[Message]]:
        """One for each phrasing."""
        *earlier, last = self.messages
        return [
            [
                *earlier,
                Message(role=last["role"], content=last["content"] + phrasing.question),
                Message(role="assistant", content=phrasing.begun),
            ]
            for phrasing in self.phrasings
        ] or [list(self.messages)]

    def each_phrasing(self) -> list["View"]:
        return [replace(self, phrasings=(phrasing,)) for phrasing in self.phrasings] or [self]

    def end(self, text: str) -> int | None:
        """Where the instruction ends, if that is before the reply does."""
        if self.extent == "reply":
            return None
        return sentence_end(text) if self.extent == "sentence" else line_end(text)

    def read(self, text: str, row: int, header: str = "") -> str:
        """The instruction in a reply. `header` is what the model writes to open its own turn."""
        if not self.phrasings and self.extent == "reply":
            return text.strip().removeprefix(header).strip()
        written = text[: self.end(text)].strip().lstrip(":").strip()
        if written and self.phrasings:
            written = self.phrasings[row % len(self.phrasings)].lead + written
        return written[:1].upper() + written[1:]


def paper_view(exemplars: Sequence[tuple[str, str]]) -> View:
    """The authors' layout: soft tokens first, and no assistant header, so the model writes one."""
    question = f"\n{_blocks(exemplars)}\n\n{_CUE}"
    return View((_SYSTEM, {"role": "user", "content": question}), "reply", 64)


def default_view(exemplars: Sequence[tuple[str, str]]) -> View:
    """Soft tokens after the exemplars, which are then read once for the whole pool.

    Small models parrot a question unless their reply is begun for them, and each question draws
    the right kind of instruction on some tasks only.
    """
    phrasings = (
        Phrasing("What was the instruction?", _CUE),
        Phrasing("How is each output related to its input?", "Each output is the", "Give the "),
        Phrasing("Describe the task in one sentence.", "The task is to"),
        Phrasing("What kind of thing are the outputs?", "The outputs are the", "Answer with the "),
    )
    exemplar_turn = Message(role="user", content=f"{_blocks(exemplars)}\n\n{SOFT}")
    return View((_SYSTEM, exemplar_turn), "sentence", 40, phrasings)


def reasoning_view(exemplars: Sequence[tuple[str, str]]) -> View:
    """Chain of thought, as INSTINCT sets it: the white box reads other openers, and no problem."""
    openers = ("Let’s figure it out!", "Let’s solve the problem.", "Let’s think step by step.")
    parts = (
        "\nHere are some instructions for solving school maths problems.",
        *(f"Instruction: \n{opener}" for opener in openers),
        "Write a new instruction for such problems, unlike these.",
    )
    turn = Message(role="user", content="\n\n".join(parts))
    return View((_SYSTEM, turn), "sentence", 64, (Phrasing("", "Instruction:"),))


def rewrite_view(instruction: str, exemplars: Sequence[tuple[str, str]]) -> View:
    """The user's instruction, with examples of its task."""
    phrasings = (
        Phrasing("Say the same in other words.", _NEW),
        Phrasing("Make the instruction more precise, so that it gives these outputs.", _NEW),
        Phrasing("Rewrite it to say exactly what form the output must have.", _NEW),
    )
    return _revision(instruction, f"Examples of its task:\n\n{_blocks(exemplars)}", phrasings)


def repair_view(instruction: str, mistakes: Sequence[tuple[str, str, str]]) -> View:
    """An instruction with rows that it got wrong: the input, the reply and the right answer."""
    shown = "\n\n".join(
        f"Input: {text}\nWrong output: {reply}" + (f"\nRight output: {right}" if right else "")
        for text, reply, right in mistakes
    )
    phrasings = (
        Phrasing("Write a better instruction that avoids these mistakes.", _NEW),
        Phrasing("Rewrite the instruction, adding the general rule that it lacks.", _NEW),
    )
    return _revision(instruction, f"It led to these mistakes:\n\n{shown}", phrasings)


def spelled_out(view: View) -> View:
    """For a chat model that cannot be made to continue a reply, and needs no such help."""
    question = view.phrasings[0].question if view.phrasings else ""
    wish = (
        f"{question} Write the instruction in full, so that a model which reads it and a new input "
        "gives the right output, in the right form. Reply with the instruction alone."
    )
    phrasing = Phrasing(wish if question else f"\n{wish}", "Instruction:")
    return View(
        view.messages, "reply", max(_TOKENS_OF_A_PROPOSAL, 2 * view.max_tokens), (phrasing,)
    )


VIEWS = {"default": default_view, "paper": paper_view, "reasoning": reasoning_view}


def _revision(instruction: str, evidence: str, phrasings: tuple[Phrasing, ...]) -> View:
    keep = " Keep every {{placeholder}} as it is." if "{{" in instruction else ""
    text = f"Instruction: {instruction}\n\n{evidence}".replace(SOFT, "")
    return View(
        (_SYSTEM, Message(role="user", content=f"{text}\n\n{SOFT}")),
        "reply" if "\n" in instruction else "line",
        30 + estimate_tokens(instruction) * 3 // 2,
        tuple(replace(phrasing, question=phrasing.question + keep) for phrasing in phrasings),
    )


def _blocks(exemplars: Sequence[tuple[str, str]]) -> str:
    return show_pairs(exemplars).replace(SOFT, "")
