import re
from collections import Counter

import pytest
from support.workshop import ScriptedWorkshop, drive

from presto_prompt._whitebox.methods.ape import Ape


def test_three_sets_of_five_demonstrations_get_thirty_samples_each():
    workshop = ScriptedWorkshop(lambda chat, n: f" do {n}.")
    search = Ape(workshop.problem(), queries=90)
    drive(search, lambda text: 0.8 if text == "do 41." else 0.1)
    (proposal,) = workshop.proposals
    assert (proposal.temperature, proposal.top_p, proposal.max_tokens) == (0.9, 0.9, 50)
    prompts = Counter(chat[0]["content"] for chat in proposal.chats)
    assert list(prompts.values()) == [30, 30, 30]
    for prompt in prompts:
        assert len(set(re.findall(r"Input: in(\d+)\nOutput: out\1\n\n", prompt))) == 5
    assert proposal.chats[0][-1] == {"role": "assistant", "content": "The instruction was to"}
    assert workshop.instructions[search.best()] == "do 41."


def test_duplicates_are_free_and_fresh_sets_make_up_for_them():
    workshop = ScriptedWorkshop(lambda chat, n: f"do {n // 2}", given=["do 0"])
    assert len(drive(Ape(workshop.problem(), queries=12), lambda text: 0.5)) == 1 + 12
    first, second = ({str(chat) for chat in p.chats} for p in workshop.proposals[:2])
    assert not first & second


@pytest.mark.parametrize(
    ("reply", "instruction"),
    [
        (" sort them.\n\nMy friend was glad.", "sort them."),
        (" sort them.\nInput: b a\nOutput: a b", "sort them."),
        (':\n\n"Sort them."', "Sort them."),
        (' "a" becomes "b"', '"a" becomes "b"'),
        ("The instruction was to sort,\nthen join.", "sort,\nthen join."),
    ],
)
def test_the_instruction_is_the_completion_alone(reply, instruction):
    workshop = ScriptedWorkshop(lambda chat, n: reply)
    drive(Ape(workshop.problem(), queries=1), lambda text: 0.5)
    assert workshop.instructions == [instruction]
