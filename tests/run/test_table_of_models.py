"""[models.NAME] and the flags that fill it: what goes to which address."""

import json
from pathlib import Path

import pytest
from support import tasks
from support.server import HttpError, ScriptedServer

from presto_prompt import InputError, PrestoError, evaluate, optimize

PRIVATE = {"store": False, "provider": {"zdr": True}}
JUDGED = {"rubric": "The reply names a colour.", "prompt": tasks.PROMPT, "quiet": True}


def script(body, index):
    is_grading = JUDGED["rubric"] in str(body["messages"])
    return "Score: 1" if is_grading else "red"


@pytest.fixture
def here():
    with ScriptedServer(script) as server:
        yield server


@pytest.fixture
def there():
    with ScriptedServer(script) as server:
        yield server


@pytest.fixture(autouse=True)
def presto(presto, monkeypatch, tmp_path):
    """Runs a command beside rows.csv and that presto.toml, and returns its code and its output."""
    for name in ("HERE_KEY", "THERE_KEY", "GATE_TOKEN"):
        monkeypatch.setenv(name, f"value-of-{name}")
    tasks.write_csv(tmp_path / "rows.csv", tasks.rows(60))

    def run(line, toml):
        Path("presto.toml").write_text(f'examples = "rows.csv"\nprompt = "Name it."\n{toml}')
        code, out, err = presto(*line.split())
        return code, out + err

    return run


def sent(server, name):
    """The values that the server saw of a header or a field of the body, by model."""
    return {
        (request.body["model"], request.headers.get(name) or request.body.get(name))
        for request in server.requests
    }


def two_models(here, there):
    return f"""
        [models.near]
        model = "openai:a"
        base_url = "{here.url}"
        api_key_env = "HERE_KEY"
        price = [1, 2]
        params = {{ temperature = 0.5 }}
        headers = {{ X-Team = "night-shift", X-Api-Key = "${{GATE_TOKEN}}" }}
        [models.far]
        model = "openai:b"
        base_url = "{there.url}"
        api_key_env = "THERE_KEY"
        price = [0, 0]
    """


def test_each_model_has_its_own_address_key_parameters_and_headers(presto, here, there):
    code, said = presto("evaluate --target near --target far", two_models(here, there))
    assert code == 0, said
    names = ("authorization", "temperature", "x-team", "x-api-key")
    assert [sent(here, name) for name in names] == [
        {("a", value)}
        for value in ("Bearer value-of-HERE_KEY", 0.5, "night-shift", "value-of-GATE_TOKEN")
    ]
    assert [sent(there, name) for name in names] == [
        {("b", value)} for value in ("Bearer value-of-THERE_KEY", 0, None, None)
    ]


@pytest.mark.parametrize("role", ["--proposer", "--judge", "--goal cheaper --baseline-target"])
def test_a_name_serves_every_role_and_no_header_is_kept(presto, here, there, tmp_path, role):
    Path("c.txt").write_text("Name the colour.")
    toml = 'target = "near"\ncandidates = "c.txt"\nmax_calls = 150\n'
    toml += f'rubric = "{JUDGED["rubric"]}"\n' if role == "--judge" else ""
    code, said = presto(f"optimize {role} far", toml + two_models(here, there))
    assert code == 0, said
    assert sent(there, "authorization") == {("b", "Bearer value-of-THERE_KEY")}
    assert (sent(here, "x-team"), sent(there, "x-team")) == ({("a", "night-shift")}, {("b", None)})
    stored = [path.read_bytes() for path in (tmp_path / "runs").rglob("*") if path.is_file()]
    assert len(stored) >= 3
    everything = b"".join(stored) + said.encode()
    assert b"night-shift" not in everything and b"value-of" not in everything


def test_a_header_that_the_server_echoes_is_masked_but_an_answer_is_not(here):
    headers = {"X-Team": "night-shift", "X-Session-Token": "Token abcdefgh1234"}
    models = {"near": {"model": "openai:a", "base_url": here.url, "headers": headers}}
    rows = [{"input": str(n), "output": "night-shift"} for n in range(10)]
    here.script = lambda body, index: "night-shift"
    assert evaluate(rows, target="near", models=models).score == 1
    here.script = lambda body, index: HttpError(401, "Not night-shift with abcdefgh1234")
    with pytest.raises(PrestoError, match=r"Not \[secret\] with \[secret\]"):
        evaluate(rows, target="near", models=models)


def test_models_that_differ_in_a_header_share_no_replies(here):
    for route in ("old", "new"):
        models = {"near": {"model": "openai:a", "base_url": here.url, "headers": {"Route": route}}}
        optimize(tasks.rows(40), target="near", models=models, candidates=["Say."], whitebox="none")
    routes = [request.headers["route"] for request in here.requests]
    assert routes.count("old") == routes.count("new") > 0


def test_params_are_laid_over_a_models_own(presto, here, there):
    toml = two_models(here, there)
    assert presto('evaluate --target near --params {"top_k":3}', toml)[0] == 0
    assert (sent(here, "temperature"), sent(here, "top_k")) == ({("a", 0.5)}, {("a", 3)})


def test_the_files_price_gives_way_to_a_models_own(presto, here, there):
    said = presto("evaluate --target far --json", "price = [9, 9]\n" + two_models(here, there))[1]
    assert json.JSONDecoder().raw_decode(said)[0]["cost"] == 0


@pytest.mark.parametrize(
    ("flags", "top", "message"),
    [
        ("--target neer", "", "near, far"),
        ("--target near --base-url http://localhost:1/v1", "", "Move --base-url there"),
        ("--target near", 'api_key_env = "THERE_KEY"', "presto.toml sets api_key_env"),
        ("--target near", "params = { temperature = 1 }", "in params and in [models.near]"),
        ("--target groq:a --target mistral:b --api-key-env HERE_KEY --dry-run", "", "several pro"),
    ],
)
def test_what_is_ambiguous_is_refused_before_any_call(presto, here, there, flags, top, message):
    code, said = presto(f"evaluate {flags}", top + two_models(here, there))
    assert (code, message in said, here.requests, there.requests) == (2, True, [], []), said


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ({"X-Token": "${UNSET_TOKEN}"}, "UNSET_TOKEN is not set"),
        ({"X-Team": "a\r\nX-Other: b"}, "line break"),
        ({"X Team": "a"}, "no space"),
        ({"content-length": "1"}, "other than"),
    ],
)
def test_a_header_that_cannot_be_sent_is_refused(here, headers, message):
    models = {"near": {"model": "openai:a", "base_url": here.url, "headers": headers}}
    with pytest.raises(InputError, match=message):
        evaluate(tasks.rows(10), target="near", models=models)


@pytest.mark.parametrize("role", ["target", "judge", "proposer", "baseline_target"])
@pytest.mark.parametrize("renamed", [False, True])
def test_a_key_in_the_file_does_not_follow_a_flag_elsewhere(presto, here, there, role, renamed):
    Path("c.txt").write_text("Name the colour.")
    prefix = "" if role == "target" else f"{role}_"
    keys = {"target": "openai:a", "base_url": here.url, "candidates": "c.txt", "max_calls": 150}
    keys |= {role: "openai:b", f"{prefix}base_url": here.url, f"{prefix}api_key_env": "HERE_KEY"}
    keys |= {"judge": {"rubric": JUDGED["rubric"]}, "baseline_target": {"goal": "cheaper"}}.get(
        role, {}
    )
    flags = f"--{prefix.replace('_', '-')}base-url {there.url}"
    flags += f" --{role.replace('_', '-')} groq:b" if renamed else ""
    toml = "\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())
    code, said = presto(f"optimize {flags}", toml)
    assert (code, sent(there, "authorization")) == (0, {("b", None)}), said


@pytest.mark.parametrize("by_name", [False, True])
def test_a_judges_key_does_not_follow_the_target_elsewhere(presto, here, there, by_name):
    toml = f'rubric = "{JUDGED["rubric"]}"\njudge_api_key_env = "GATE_TOKEN"\n'
    toml += 'target = "near"' if by_name else f'target = "openai:b"\nbase_url = "{here.url}"'
    flags = "--target far" if by_name else f"--base-url {there.url}"
    assert presto(f"evaluate {flags}", toml + two_models(here, there))[0] == 0
    assert there.requests and "GATE_TOKEN" not in str(sent(there, "authorization"))


@pytest.mark.parametrize("params", [PRIVATE, {"extra_body": PRIVATE}])
def test_privacy_settings_bind_the_writer_and_the_judge_at_that_address(here, there, params):
    given = {"target": "openai:a", "base_url": here.url, "params": params | {"top_k": 3}} | JUDGED
    optimize(tasks.rows(60), **given, proposer="openai:writer", judge="openai:j", max_calls=200)
    assert sent(here, "top_k") == {("a", 3), ("writer", None), ("j", None)}
    assert all(request.body.items() >= PRIVATE.items() for request in here.requests)
    evaluate(tasks.rows(10), **given)
    assert all(request.body.items() >= PRIVATE.items() for request in here.requests)
    evaluate(tasks.rows(10), **given, judge_base_url=there.url)
    assert sent(there, "store") == {("a", None)}


def test_one_judge_grades_every_target(here):
    evaluate(tasks.rows(10), target=["openai:a", "openai:b"], base_url=here.url, **JUDGED)
    bodies = [request.body for request in here.requests]
    judges = [body["model"] for body in bodies if JUDGED["rubric"] in str(body["messages"])]
    assert set(judges) == {"a"} and len(judges) >= 10
    assert sum(body["model"] == "b" for body in bodies) == 10
