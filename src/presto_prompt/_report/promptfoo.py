"""A promptfoo config that sends the request that was scored, with the run's test rows."""

import json
import re
from collections.abc import Sequence
from typing import Any

import yaml

from presto_prompt._messages import Message
from presto_prompt._models.presets import BEDROCK_URL, PRESETS
from presto_prompt._report.nunjucks import variable_names, with_variables
from presto_prompt._report.promptfoo_grading import Grading
from presto_prompt._run.record import Details, TestRow

_LOCAL_SERVER = "http://localhost:8000/v1"
_CUSTOMERS_URLS = {
    "azure": "{{ env.AZURE_OPENAI_ENDPOINT }}/openai/v1",
    "bedrock": BEDROCK_URL.format(region="{{ env.AWS_REGION }}"),
}
# promptfoo loads a file, runs a package, fills in a template or drops a line end for these values.
_NOT_DATA = re.compile(r"\A(?:file://|package:)|\{\{|\n\Z")


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """promptfoo reads YAML 1.2, where a bare 1e3 or 0o7 is a number."""
        style = "|" if "\n" in data else None if data[:1].isalpha() else "'"
        style = '"' if re.search("[\x85\u2028-\u202e\u2066-\u2069]", data) else style
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def config(details: Details, columns: Sequence[str], turns: list[Message]) -> str:
    variables = variable_names(columns)
    messages = [
        {"role": turn["role"], "content": with_variables(turn["content"], variables)}
        for turn in turns
    ]
    grading = Grading(details)
    options: dict[str, Any] = {"transform": grading.transform()}
    if renamed := [f"{name}: vars[{json.dumps(c)}]" for c, name in variables.items() if c != name]:
        options["transformVars"] = f"({{ ...vars, {', '.join(renamed)} }})"
    if judge := details["metric"]["judge"]:
        options["provider"] = _provider(judge, details, {})
    rows = [row for row in details["rows"] if _is_data(row)]
    content = {
        # With line breaks in it, promptfoo never takes a prompt for a file's path.
        "prompts": [{"label": "presto", "raw": json.dumps(messages, indent=2, ensure_ascii=False)}],
        "providers": [_provider(details["target"], details, details["parameters"])],
        "defaultTest": {"options": options},
        "tests": [{"vars": row["inputs"], "assert": grading.of(row["answers"])} for row in rows],
    }
    notes = _notes(details, len(details["rows"]) - len(rows)) + grading.notes()
    body = yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    return "".join(f"# {note}\n" for note in notes) + body


def _is_data(row: TestRow) -> bool:
    return not any(map(_NOT_DATA.search, [*row["inputs"].values(), *row["answers"]]))


def _provider(model: str, details: Details, parameters: dict[str, Any]) -> dict[str, Any]:
    """Always promptfoo's OpenAI client, since presto spoke that protocol to every provider."""
    kind, _, name = model.partition(":")
    if kind not in PRESETS and kind != "hf":
        return {"id": "echo"}
    url, key = _LOCAL_SERVER, None
    if kind in PRESETS:
        preset, is_beside = PRESETS[kind], details["target"].startswith(f"{kind}:")
        url = preset.base_url or _CUSTOMERS_URLS[kind]
        key = preset.key_variable
        if is_beside and details["base_url"] not in (None, url):
            url, key = str(details["base_url"]), None
        key = (is_beside and details["api_key_env"]) or key
    settings = {
        "apiBaseUrl": url,
        # Without an apiKey, promptfoo would send OPENAI_API_KEY to any server.
        "apiKey": f"{{{{ env.{key} }}}}" if key else "unused",
        "omitDefaults": True,
        "showThinking": False,  # Or promptfoo grades the model's thoughts along with its answer.
        "passthrough": {field: value for field, value in parameters.items() if field != "model"},
    }
    return {"id": f"openai:chat:{name}", "config": settings}


def _notes(details: Details, left_out: int) -> list[str]:
    notes = ["Run with: promptfoo eval -c FILE"]
    kind = details["target"].partition(":")[0]
    if kind == "hf":
        notes.append(f"The target ran locally. Serve it at {_LOCAL_SERVER}, or change apiBaseUrl.")
    elif kind not in PRESETS:
        notes.append("The target was a Python function. Replace the provider echo with yours.")
    if '"$ref"' in json.dumps(details["parameters"]):
        notes.append("Set PROMPTFOO_DISABLE_REF_PARSER=true, so that $ref is sent as written.")
    if not details["rows"]:
        notes.append("The run stopped before its test. Add rows under tests.")
    if left_out:
        notes.append(
            f"Test rows left out, since promptfoo would not read them as text: {left_out}."
        )
    return notes
