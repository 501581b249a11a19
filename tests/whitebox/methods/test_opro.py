import re

from support.workshop import ScriptedWorkshop, drive

from presto_prompt._whitebox.methods.opro import Opro


def optimise(script, scores, given=(), **options):
    workshop = ScriptedWorkshop(lambda chat, n: script[min(n, len(script) - 1)], given=given)
    trials = drive(Opro(workshop.problem(), **options), lambda text: scores.get(text, 0.0))
    return workshop, [workshop.instructions[trial.candidate] for trial in trials]


def test_each_step_shows_the_best_so_far_in_ascending_order():
    scores = {"A": 0.5, "B": 0.05, "C": 0.126, "Mine": 0.25, "D": 0.9}
    script = ["A", "B", "C", "<INS>D</INS>"]
    workshop, _ = optimise(script, scores, ["Mine"], initial=3, history=3)
    histories, exemplars = [], []
    for step in workshop.proposals[1:3]:
        assert (step.chats, step.temperature) == ([step.chats[0]] * 8, 1.0)
        text = step.chats[0][0]["content"]
        histories.append(re.findall(r"\ntext:\n(.*)\nscore:\n(\d+)\n", text))
        exemplars.append(set(re.findall(r"<INS>\nInput: in(\d+)\nCorrect answer: out\1\n", text)))
    assert histories == [
        [("C", "13"), ("Mine", "25"), ("A", "50")],
        [("Mine", "25"), ("A", "50"), ("D", "90")],
    ]
    assert [len(shown) for shown in exemplars] == [3, 3]
    assert exemplars[0] != exemplars[1]


def test_replies_are_tidied_and_discarded_ones_cost_no_query():
    script = [
        "A",
        "Try <INS> **be** Brief </INS> or <INS>not</INS>",
        "<INS>Be Brief</INS>",
        "a",
        "x" * 501,
        "<INS>Put <INS> here</INS>",
        "<INS>Take 2 steps</INS>",
        "no opening</INS> tail",
        "head <INS>no closing",
        "One too many",
    ]
    _, scored = optimise(script, {}, queries=4, initial=1, digits=False)
    assert scored == ["A", "Be Brief", "No opening", "No closing"]
    assert "Take 2 steps" in optimise(script, {}, queries=4, initial=1)[1]


def test_patience_counts_fruitless_steps_in_a_row():
    script = ["A", "A", "A", "B", "A", "A", "A", "C"]
    assert optimise(script, {}, initial=1, samples=1, patience=3)[1] == ["A", "B"]
    assert optimise(script, {}, initial=1, samples=1, patience=4)[1] == ["A", "B", "C"]
    assert optimise(script, {}, initial=1, samples=1, steps=2)[1] == ["A"]
