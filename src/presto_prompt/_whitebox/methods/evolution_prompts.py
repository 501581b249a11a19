"""EvoPrompt's two operators, as chats: the steps, one worked example, then the real parents."""

from presto_prompt._messages import Message

_REQUEST = "Work through these steps, one at a time, to write a better prompt.\n"

_GA_STEPS = """\
1. Cross these two prompts over into one new prompt.
Prompt 1: {a}
Prompt 2: {b}
2. Mutate the prompt from step 1, and give the final prompt between <prompt> and </prompt>."""

_GA_EXAMPLE = """\
1. Crossed over: Read the recipe and name the tools that the cook needs.
2. <prompt>Go through the recipe and list each utensil that the cook will need.</prompt>"""

_DE_STEPS = """\
1. List the parts in which these two prompts differ.
Prompt 1: {a}
Prompt 2: {b}
2. Mutate those parts, and nothing else.
3. Put some of the mutated parts into Prompt 3, in place of its own words.
Prompt 3: {best}
4. Cross the prompt from step 3 over with the basic prompt, and give the final prompt between \
<prompt> and </prompt>.
Basic prompt: {member}"""

_DE_EXAMPLE = """\
1. Differences: "Read" or "Check"; "list the equipment" or "name the tools that the cook needs".
2. Mutated: "Go through"; "list each utensil".
3. New Prompt 3: Go through the recipe and list each utensil, one per line.
4. <prompt>Go through the recipe and list each utensil needed for this dish, one per line.\
</prompt>"""

_EXAMPLE_PARENTS = {
    "a": "Read the recipe and list the equipment.",
    "b": "Check the recipe and name the tools that the cook needs.",
    "best": "Study the recipe and give its kitchenware, one per line.",
    "member": "Say what is needed for this dish.",
}


def ga_chat(a: str, b: str) -> list[Message]:
    return _chat(_GA_STEPS, _GA_EXAMPLE, a=a, b=b)


def de_chat(a: str, b: str, best: str, member: str) -> list[Message]:
    return _chat(_DE_STEPS, _DE_EXAMPLE, a=a, b=b, best=best, member=member)


def read_child(reply: str) -> str:
    """From the last <prompt> to the next </prompt>. A missing tag means that end of the reply."""
    return reply.rpartition("<prompt>")[2].partition("</prompt>")[0].strip()


def _chat(steps: str, example: str, **parents: str) -> list[Message]:
    return [
        Message(role="user", content=_REQUEST + steps.format(**_EXAMPLE_PARENTS)),
        Message(role="assistant", content=example),
        Message(role="user", content=_REQUEST + steps.format(**parents)),
    ]
