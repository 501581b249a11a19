"""Runs described as text, and compared with a file that a reviewer can read."""

import difflib
import json
import os
import re
import textwrap
from itertools import groupby

import pytest

from support.runs import record_of

RECORD = "PRESTO_RECORD_PINS"
_EXAMPLE = re.compile(r"Input: item (\d+)\nOutput: (\w+)\n*")
_EXAMPLES = re.compile(f"(?:{_EXAMPLE.pattern}){{3,}}")


def assert_snapshot(path, sections):
    """`sections` maps each heading to its lines. With PRESTO_RECORD_PINS set, writes the file."""
    blocks = ["\n".join([f"# {heading}", *lines]) for heading, lines in sections.items()]
    actual = re.sub(r"(?m) +$", "", "\n\n".join(blocks)) + "\n"
    if os.environ.get(RECORD):
        path.write_text(actual, "utf-8")
    expected = path.read_text("utf-8")
    if actual != expected:
        diff = difflib.unified_diff(
            expected.splitlines(), actual.splitlines(), path.name, "now", n=2, lineterm=""
        )
        remedy = f"If this change is meant, run: {RECORD}=1 pytest tests/pinned"
        pytest.fail("\n".join([*list(diff)[:80], remedy]), pytrace=False)


def describe_run(result):
    details, test = record_of(result)["details"], result.test
    return {
        "Verdict": [
            f"{result.verdict}: {test.baseline:.3f} to {test.score:.3f} on {test.rows} test rows",
            f"the search ended with {result.stop_reason}",
        ],
        "Calls": [f"{s['phase']}, {s['role']}: {s['calls']}" for s in details["spend"]],
        "Winner": [_quoted(result.winner)],
        "Leaders": [f"no. {p['candidate']} after {p['calls']} calls" for p in details["curve"]],
        "Candidates": [_candidate(*numbered) for numbered in enumerate(details["candidates"])],
    }


def describe_requests(sent):
    """For each model and limit of the reply, the count and three requests in full.

    They are sorted first, since their order of arrival depends on threads.
    """

    def kind(entry):
        return entry[0], entry[1].get("max_tokens") or 0

    sections = {}
    ordered = sorted(sent, key=lambda entry: (kind(entry), json.dumps(entry[1], sort_keys=True)))
    for (model, limit), entries in groupby(ordered, kind):
        requests = [request for _, request in entries]
        places = sorted({0, len(requests) // 2, len(requests) - 1})
        heading = f"Requests to {model} for {limit or 'any number of'} tokens: {len(requests)}"
        sections[heading] = [_request(requests[place]) for place in places]
    return sections


def _candidate(number, entry):
    parent = "" if entry["parent"] is None else f" of no. {entry['parent']}"
    score = (
        "unscored" if entry["score"] is None else f"{entry['score']:.3f} on {entry['rows']} rows"
    )
    lines = [f"{number}. {entry['origin']}{parent}, {score}", _quoted(entry["instruction"])]
    lines += [f"  {name}:\n{_quoted(text)}" for name, text in entry["others"].items()]
    if entry["turns"]:
        lines.append(_quoted(textwrap.fill(f"[turns: {', '.join(entry['turns'])}]", 92)))
    return "\n".join(lines)


def _request(request):
    rest = {name: value for name, value in request.items() if name != "messages"}
    turns = [f"  {turn['role']}:\n{_quoted(turn['content'])}" for turn in request["messages"]]
    return "\n".join([f"- {json.dumps(rest, sort_keys=True)}", *turns])


def _quoted(text):
    """Indented, with a long run of examples as a list of their items and labels."""

    def listed(found):
        pairs = ", ".join(map("=".join, _EXAMPLE.findall(found[0])))
        return textwrap.fill(f"[examples: {pairs}]", 92) + "\n\n"

    return textwrap.indent(_EXAMPLES.sub(listed, text).rstrip("\n"), "    | ", lambda line: True)
