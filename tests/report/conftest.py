"""The fields of a finished run's record, simple enough for every figure to be derived."""

import pytest

from presto_prompt import Result
from presto_prompt._prompt.model import Model
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._run.record import FORMAT_VERSION, Record
from presto_prompt._task.parsing import parse_prompt

PARAMETERS = {"model": "gpt-4.1-mini", "temperature": 0, "max_completion_tokens": 64}
MODEL = Model("openai:gpt-4.1-mini", parameters=PARAMETERS)
OLD, NEW = "Name the team for this ticket.", "Name the team for this ticket in one word."
# The label, the baseline's reply and the winner's: 3 fixed, 1 broken, 1 wrong and 3 right.
REPLIES = [
    ("billing", "bug", "billing"),
    ("billing", "It is billing", "billing"),
    ("billing", "bug", "billing"),
    ("billing", "billing", "billing"),
    ("bug", "bug", "billing"),
    ("bug", "bug", "bug"),
    ("bug", "bug", "bug"),
    ("bug", "", ""),
]


def _side(reply, label, tokens):
    return {
        "reply": reply,
        "outcome": "ok" if reply else "empty",
        "score": float(reply == label),
        "label": reply.lower(),
        "input_tokens": tokens,
        "output_tokens": 2,
        "cost": tokens / 1e5,
    }


def _candidate(instruction, origin, preimage, rows, score):
    return {
        "instruction": instruction,
        "origin": origin,
        "preimage": preimage,
        "rows": rows,
        "score": score,
    }


def _spend(phase, calls, cached, failed):
    counts = {"calls": calls, "cached": cached, "failed": failed}
    usage = {"input_tokens": 20 * calls, "output_tokens": 2 * calls, "cost": calls / 100}
    return {"phase": phase, "role": "target", **counts, **usage}


@pytest.fixture
def as_result(tmp_path):
    """Stores a record in `tmp_path`, and opens it as a user would."""

    def store(record):
        Record.of_json(record).write(tmp_path)
        return Result.load(tmp_path)

    return store


@pytest.fixture
def make_record():
    def make(prompt=OLD, winner=NEW, verdict="improved", columns=("ticket",), model=MODEL):
        template = parse_prompt(prompt, columns)
        rows = [
            {
                "inputs": dict.fromkeys(columns, f"ticket {number}"),
                "answers": [label],
                "label": label,
                "baseline": _side(before, label, 20),
                "winner": _side(after, label, 25),
            }
            for number, (label, before, after) in enumerate(REPLIES)
        ]
        test = {
            "score": 0.75,
            "baseline": 0.5,
            "gain": 0.25,
            "interval": [0.02 if verdict == "improved" else -0.2, 0.6],
            "rows": 8,
            "rows_needed": 70 if verdict == "unclear" else None,
            "dropped": 0,
            "seen_before": 0,
        }
        details = {
            "baseline": Prompt(template, template.main.original, model=model),
            "winner": None if winner is None else Prompt(template, winner, model=model),
            "target": {"name": model.name, "base_url": model.base_url},
            "max_tokens": 64,
            "metric": {
                "name": "exact",
                "explanation": "The reply must equal the label.",
                "answer_field": None,
                "rubric": None,
                "is_function": False,
            },
            "method": "auto",
            "seed": 0,
            "max_calls": 100,
            "max_cost": None,
            "splits": {"exemplars": 5, "search": 20, "test": 8},
            "classes": ["billing", "bug", "sales"],
            "seen_rows": [],
            "candidates": [
                _candidate(template.main.original, "prompt", 0, 20, 0.45),
                _candidate("Zero in on the team.", "pool", 1, 0, None),
                _candidate("Be brief.", "pool", 1, 4, 1.0),
                _candidate(winner or NEW, "pool", 2, 20, 0.8),
                _candidate("Guess.", "pool", 1, 11, 0.09),
            ],
            "curve": [
                {"calls": 20, "candidate": 0, "score": 0.45},
                {"calls": 55, "candidate": 3, "score": 0.8},
            ],
            "rows": rows if verdict else [],
            "spend": [_spend("search", 50, 5, 3), _spend("test", 16, 0, 1)],
            "outcomes": {"empty": 2, "ok": 69},
            "pool": {
                "whitebox": "small/model",
                "soft_prompts": 5,
                "sizes": [1, 1, 2, 1],
                "map": [[0, 0, 1], [1, 2, 2], [2, 1, 3], [2.2, 1.1, 3], [-1, 1, 4]],
            },
        }
        return {
            "version": FORMAT_VERSION,
            "verdict": verdict,
            "test": test if verdict else None,
            "calls": 66,
            "cost": 0.66,
            "stop_reason": "converged" if verdict else "stopped",
            "warnings": [],
            "details": details,
        }

    return make
