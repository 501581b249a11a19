"""The promptfoo config. To have promptfoo itself run it, set PRESTO_PROMPTFOO to its command."""

import json
import os
import subprocess
from dataclasses import replace

import jinja2
import pytest
import yaml
from support.server import ScriptedServer

from presto_prompt._report import exports
from presto_prompt._run.record import Record

PROMPTFOO = os.environ.get("PRESTO_PROMPTFOO")
needs_promptfoo = pytest.mark.skipif(not PROMPTFOO, reason="set PRESTO_PROMPTFOO to run")

COLUMNS = ("ticket text", "ticket-text", "not", "plain")
AWKWARD = (
    'file://a.txt {{ 7 * 7 }} {{env["HOME"]}} {% if x %} {# c #} {% endraw %} {"a": {"b": 1}} \\ é'
)
PROMPT = "<optimize>Old.</optimize>\r\n{{{ticket text}}} {{ ticket-text }}#{{not}}\t{{plain}} {"


@pytest.fixture
def awkward(make_record):
    record = make_record(prompt=PROMPT, winner=AWKWARD, columns=COLUMNS)
    values = ['say "hi"\n  {% x %} \\', "1e3", "no", "0o7"]
    record["details"]["rows"][0]["inputs"] = dict(zip(COLUMNS, values, strict=True))
    return record


def export(record, format):
    return exports.export(Record.of_json(record), format)


def change_model(record, **changes):
    details = record["details"]
    for side in ("baseline", "winner"):
        details[side] = replace(details[side], model=replace(details[side].model, **changes))
    details["target"] |= {name: changes[name] for name in ("name", "base_url") if name in changes}


def load(record):
    return yaml.safe_load(export(record, "promptfoo"))


def scored_messages(record, row):
    return record["details"]["winner"].render(row["inputs"])


def test_only_our_placeholders_are_live(awkward):
    """Jinja has the syntax of Nunjucks."""
    config, row = load(awkward), awkward["details"]["rows"][0]
    names = ("column_ticket_text", "column_ticket_text_", "column_not", "plain")
    values = dict(zip(names, row["inputs"].values(), strict=True))
    (turn,) = json.loads(config["prompts"][0]["raw"])
    rendered = jinja2.Template(turn["content"], newline_sequence="\r\n").render(values)
    assert [turn | {"content": rendered}] == scored_messages(awkward, row)
    assert (
        'column_ticket_text_: vars["ticket-text"]'
        in config["defaultTest"]["options"]["transformVars"]
    )
    assert config["tests"][0] == {
        "vars": row["inputs"],
        "assert": [{"type": "equals", "value": "billing"}],
    }


def test_rows_that_promptfoo_would_run_are_left_out(make_record):
    record = make_record()
    values = ["file://script.js", "package:a:b", "{{ env.HOME }}"]
    for row, value in zip(record["details"]["rows"], values, strict=False):
        row["inputs"] = {"ticket": value}
    assert [test["vars"]["ticket"][-1] for test in load(record)["tests"]] == list("34567")
    assert "would not read them as text: 3." in export(record, "promptfoo")


@pytest.mark.parametrize(
    ("target", "base_url", "variable", "url", "key"),
    [
        ("openai:m", None, None, "https://api.openai.com/v1", "{{ env.OPENAI_API_KEY }}"),
        ("anthropic:m", None, None, "https://api.anthropic.com/v1", "{{ env.ANTHROPIC_API_KEY }}"),
        ("openai:m", "http://localhost:1/v1", None, "http://localhost:1/v1", "unused"),
        (
            "openai:m",
            "http://localhost:1/v1",
            "MY_KEY",
            "http://localhost:1/v1",
            "{{ env.MY_KEY }}",
        ),
        (
            "bedrock:m",
            None,
            None,
            "https://bedrock-runtime.{{ env.AWS_REGION }}.amazonaws.com/openai/v1",
            "{{ env.AWS_BEARER_TOKEN_BEDROCK }}",
        ),
        ("hf:m", None, None, "http://localhost:8000/v1", "unused"),
    ],
)
def test_a_key_goes_only_where_the_run_sent_it(make_record, target, base_url, variable, url, key):
    record = make_record()
    change_model(record, name=target, base_url=base_url)
    record["details"]["target"]["api_key_env"] = variable
    parameters = {"temperature": 0, "max_completion_tokens": 64}
    settings = {"apiBaseUrl": url, "apiKey": key, "omitDefaults": True, "passthrough": parameters}
    settings["showThinking"] = False
    assert load(record)["providers"] == [{"id": "openai:chat:m", "config": settings}]


def test_a_server_without_a_system_role_gets_what_the_run_sent_it(make_record):
    record = make_record()
    system, user = json.loads(load(record)["prompts"][0]["raw"])
    change_model(record, has_system_role=False)
    assert json.loads(load(record)["prompts"][0]["raw"]) == [
        {"role": "user", "content": f"{system['content']}\n\n{user['content']}"}
    ]


def test_functions_are_named_as_missing(make_record):
    record = make_record()
    change_model(record, name="ask")
    record["details"]["metric"] |= {"name": "number", "is_function": True}
    assert load(record)["providers"] == [{"id": "echo"}]
    assert load(record)["tests"][0]["assert"] == [{"type": "equals", "value": "billing"}]
    assert export(record, "promptfoo").count("a Python function") == 2


def run_promptfoo(record, script, folder):
    """Return whether each row passed, and the requests."""
    with ScriptedServer(script) as server:
        change_model(record, base_url=server.url)
        (folder / "config.yaml").write_text(export(record, "promptfoo"), "utf-8")
        # promptfoo reports even that telemetry is off. This proxy refuses to pass anything on.
        proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), server.url.removesuffix("/v1"))
        switches = (f"PROMPTFOO_DISABLE_{name}" for name in ("TELEMETRY", "UPDATE", "SHARING"))
        environment = proxies | dict.fromkeys(switches, "1") | {"NO_PROXY": "127.0.0.1"}
        environment |= {"PATH": os.environ["PATH"], "HOME": str(folder), "OPENAI_API_KEY": "secret"}
        command = [
            PROMPTFOO,
            "eval",
            "-c",
            "config.yaml",
            "-o",
            "out.json",
            "--no-cache",
            "-j",
            "1",
        ]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode in (0, 100), done.stdout + done.stderr
    results = json.loads((folder / "out.json").read_bytes())["results"]
    assert results["stats"]["errors"] == 0, done.stdout
    return [result["success"] for result in results["results"]], server.requests


@needs_promptfoo
def test_promptfoo_sends_what_was_scored(awkward, tmp_path):
    details = awkward["details"]
    extra = {"response_format": {"type": "json_object"}, "top_k": 3}
    parameters = details["winner"].model.parameters | extra
    change_model(awkward, parameters=parameters)
    rows = details["rows"]
    passed, requests = run_promptfoo(awkward, lambda _, i: rows[i]["baseline"]["reply"], tmp_path)
    bodies = [parameters | {"messages": scored_messages(awkward, row)} for row in rows]
    assert [request.body for request in requests] == bodies
    assert passed == [row["baseline"]["score"] == 1 for row in rows]
    assert {request.headers["authorization"] for request in requests} == {"Bearer unused"}


@needs_promptfoo
@pytest.mark.parametrize(
    ("metric", "field", "answers", "right", "wrong"),
    [
        ("exact", "a.b[0]", ["x", "Bug {# #}"], '```json\n{"a": {"b": ["BUG {# #}."]}}\n```', "x"),
        ("strict", None, ["Bug"], "Bug\n", "bug"),
        ("contains", None, ["bug"], "A Bug, I think", "billing"),
        ("number:5%", None, ["-1000"], "3 times gives -1,040.", "-1060"),
        ("choice", None, ["(B)"], "The answer is B.", "A"),
        (r"regex:Team: (\w+)", None, ["Bug"], "So, Team: bug", "bug"),
        ("json", None, ['{"a": 1.5, "b": [2]}'], '{"b": [2], "a": 1.5}', '{"a": 1.5}'),
        ("f1", None, ["the red fox"], "the red fox", "a cat"),
        ("judge", None, ["bug"], "splendid", "poor"),
    ],
)
def test_promptfoo_grades_as_the_metric_does(
    make_record, tmp_path, metric, field, answers, right, wrong
):
    def script(body, index):
        text = str(body["messages"])
        if "Reference answer: bug" in text:
            return json.dumps({"pass": right in text, "score": int(right in text), "reason": "."})
        return right if "ticket 0" in text else wrong

    record = make_record()
    details = record["details"]
    details["judge"] = {"name": "openai:judge"} if metric == "judge" else None
    details["metric"] |= {"name": metric, "answer_field": field}
    details["rows"] = [row | {"answers": answers} for row in details["rows"][:2]]
    assert run_promptfoo(record, script, tmp_path)[0] == [True, False]
