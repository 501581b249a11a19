import json

import pytest

from presto_prompt._data.prompt_file import MAX_PROMPT_BYTES, read_prompt_file
from presto_prompt._errors import InputError

CHAT = [{"role": "system", "content": "Sé breve.\r\n"}, {"role": "user", "content": "{{text}}"}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", [" Sé\r\nbreve.\r\n\n", '{"task": "route"}', "[1] Be brief"])
def test_text_is_read_as_written(tmp_path, encoding, text):
    (tmp_path / "p.txt").write_bytes(text.encode(encoding))
    assert read_prompt_file(tmp_path / "p.txt") == text


@pytest.mark.parametrize("name", ["p.json", "p.txt"])
@pytest.mark.parametrize(
    "value",
    [
        CHAT,
        {"model": "m", "messages": CHAT},
        [CHAT[0], {"role": "user", "content": [{"type": "text", "text": "{{text}}"}]}],
    ],
)
def test_chat_messages_are_recognised(tmp_path, name, value):
    (tmp_path / name).write_text(json.dumps(value))
    assert read_prompt_file(tmp_path / name) == CHAT


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("p.txt", b" \n", "is empty"),
        ("p.docx", b"PK\x03\x04\x00", "not plain text.*UTF-8"),
        pytest.param("p.txt", b"x" * (MAX_PROMPT_BYTES + 1), "over the limit", id="large"),
        ("p.json", b'[{"role": "user",]', "not valid JSON.*line 1"),
        ("p.prompt.yml", b"messages:\n- role: user\n  content: {{a}}", "line 3: .*quotes"),
        ("p.prompt.yml", b"testData:\n- expected: x", "exactly one prompt"),
        ("c.yaml", b"prompts: [file://p.txt]", "exactly one prompt"),
        ("p.prompty", b"---\nname: x\nuser:\nHi", "never ends"),
        ("p.prompty", b"user:\n![photo](a.png)", "only text"),
        ("p.yaml", b"system: Route.\nuser: Hi\nrules: Be brief", "'rules', which is no role"),
        ("p.txt", "Réponds très vite. L".encode() + b"\x92eau", "damaged byte on line 1"),
        ("p.json", b'{"prompt": "x"}', "no chat messages"),
        ("p.json", b'[{"role": "user"}]', 'Message 1 .* needs a "role" and a "content"'),
        ("p.json", b'[{"role": "tool", "content": "x"}]', "role 'tool'"),
        ("p.json", b'[{"role": "user", "content": null}]', "not text"),
        ("p.json", b'[{"role": "user", "content": "x", "name": "al"}]', "key 'name'"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_prompt_file(tmp_path / name)


PROMPTY = """---
name: Route
sample:
  text: SECRET
---
system:
Sé breve.

# User:
{{text}}
"""
GITHUB = """name: Route
messages:
  - role: system
    content: Sé breve.
  - role: user
    content: '{{text}}'
testData:
  - text: a
    expected: SECRET
"""
BRIEF = [{"role": "system", "content": "Sé breve."}, CHAT[1]]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize(
    ("name", "text", "prompt"),
    [
        ("p.prompty", PROMPTY, BRIEF),
        ("p.prompty.txt", PROMPTY, BRIEF),
        ("p.prompty", PROMPTY.replace("system:\n", ""), BRIEF),
        ("p.prompty", "---\nname: x\n---\nRoute {{text}}\n", "Route {{text}}"),
        ("p.prompt.md", "---\nmodel: x\n---\nRoute it.\n", "Route it."),
        ("p.prompt.yml", GITHUB, BRIEF),
        ("p.prompt.yml.txt", GITHUB, BRIEF),
        (
            "p.yaml",
            "- role: system\n  content: Sé breve.\n- {role: user, content: '{{text}}'}",
            BRIEF,
        ),
        ("c.yaml", "prompts: ['Route {{text}}']\ntests:\n- vars: {text: a}", "Route {{text}}"),
        ("p.json", json.dumps({"system": "Sé breve.", "messages": BRIEF[1:]}), BRIEF),
        ("p.json", json.dumps({"instructions": "Sé breve.", "input": BRIEF[1:]}), BRIEF),
        ("p.json", json.dumps({"name": "route", "prompt": BRIEF}), BRIEF),
    ],
)
def test_a_prompt_comes_without_its_settings_or_tests(
    tmp_path, name, text, prompt, encoding, newline
):
    (tmp_path / name).write_text(text, encoding, newline=newline)
    assert read_prompt_file(tmp_path / name) == prompt


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.yaml", "role: router\nrules:\n- Be brief"),
        ("p.yaml", "system: billing\nrules:\n- Be brief"),
        ("p.md", "# System\nRoute it.\n## User\nThe user is a nurse."),
        ("p.txt", "Answer like this.\nSystem:\nup\nUser:\nHi"),
        ("p.txt", "System: Route it.\nUser: Hi\nAssistant: other\n\nNever explain."),
        ("p.txt", "{# only a comment #}"),
        ("p.md", "---\nRoute it.\n---\nUser:\n{{text}}"),
    ],
)
def test_other_text_stays_text(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_prompt_file(tmp_path / name) == text


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_prompt_file(tmp_path / "absent.txt")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.jinja2", "{# v2 #}\n# system:\nSé breve.\n\n# user:\n{{text}}\n"),
        ("p.jinja2", "Sé breve.\n# user:\n{{text}}"),
        ("p.txt", "SYSTEM:\nSé breve.\nHUMAN:\n{{text}}\nASSISTANT:\n"),
        ("p.txt", "System: Sé breve.\nUser: {{text}}\nAssistant:"),
        ("p.txt", "[system]\nSé breve.\n[user]\n{{text}}"),
        ("p.md", "# Router\n\n## System prompt\n\nSé breve.\n\n## User prompt\n\n{{text}}\n"),
        ("p.md", "---\nmodel: m\n---\n**System:**\nSé breve.\n\n**User:**\n{{text}}"),
        ("p.prompt", '---\nmodel: m\n---\n{{role "system"}}Sé breve.\n{{role "user"}}\n{{text}}'),
        ("p.yaml", "system: |\n  Sé breve.\n\nuser: |\n  {{text}}\n"),
        ("p.yaml", "description: Sorts mail\nuser_prompt: '{{text}}'\nsystem_prompt: Sé breve."),
        ("p.yaml", "system: Sé breve.\ntemplate: '{{text}}'\ntemperature: 0"),
        ("p.yaml", "prompt:\n  - system: Sé breve.\n  - user: '{{text}}'"),
        ("p.json", '{"system": "Sé breve.", "user": "{{text}}", "model": "m"}'),
        ("p.toml", 'system = "Sé breve."\nuser = "{{text}}"\n'),
    ],
)
def test_role_headings_and_keys_become_messages(tmp_path, name, text, newline):
    (tmp_path / name).write_text(text, "utf-8", newline=newline)
    assert read_prompt_file(tmp_path / name) == BRIEF


def test_other_headings_and_dialogues_stay_in_their_message(tmp_path):
    shown = "Like this.\n# Tools\nNone.\nUser: Hi\nAssistant: Hello"
    (tmp_path / "p.md").write_text(f"# System\n{shown}\n# User\n{{{{text}}}}")
    assert read_prompt_file(tmp_path / "p.md") == [{"role": "system", "content": shown}, CHAT[1]]
