"""Read a prompt from a file, and check prompts that are given as chat messages."""

import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from presto_prompt._data.readers.decoding import decode
from presto_prompt._data.readers.nested import parsed
from presto_prompt._errors import InputError
from presto_prompt._messages import Message
from presto_prompt._prompt import file as shipped
from presto_prompt._prompt.prompt import Prompt

MAX_PROMPT_BYTES = 2_000_000
_ROLES = ("system", "developer", "user", "assistant")
_SHAPE = '[{"role": "system", "content": "..."}, {"role": "user", "content": "{{column}}"}]'
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?:.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_ROLE = r"(system|developer|user|human|assistant|function|tools?)(?:[ _](?:prompt|message))?"
_PROMPTY_HEADING = re.compile(rf"(?im)^[ \t]*(?:#[ \t]*)?{_ROLE}(?:\[.*\])? *:[ \t]*$")
# The first of these that opens a file marks its messages, so that the others stay text.
_HEADINGS = (
    _PROMPTY_HEADING,
    *(
        re.compile(rf"(?im)^[ \t]*{form}[ \t]*$".replace("ROLE", _ROLE))
        for form in (
            *(rf"{'#' * level} *ROLE *:?" for level in (1, 2, 3)),
            r"\*\*ROLE:?\*\*:?",
            r"\[ROLE\]:?",
            r"<\|ROLE\|>",
        )
    ),
    re.compile(rf"""(?i)\{{\{{ *role +["']{_ROLE}["'] *\}}\}}"""),
    re.compile(rf"(?im)^{_ROLE}:"),
)
_COMMENTS_AND_TITLE = re.compile(r"(?is)(\s*+\{#.*?#\})*+\s*+(# [^\n]*\s+(?=## system))?")
_ROLE_KEY = re.compile(r"(system|developer|user|human|assistant)(_?(prompt|message|template))?")
_SETTING = re.compile(r"name|title|description|authors?|tags|version|metadata|model\w*|test\w*")
_YAML_MESSAGES = re.compile(r"^messages:[ \t]*\n\s*- (role|content):", re.MULTILINE)
_YAML_KEYS = re.compile(r"^(messages|prompts|template|testData):|^ *- +role:", re.MULTILINE)
_YAML_ROLES = re.compile(r"(?im)^[ -]*(system|user)\w*:")


def read_prompt_file(path: str | os.PathLike[str]) -> str | list[Message] | Prompt:
    """The prompt that a run wrote, or the chat messages in the file, or else its very text."""
    file = Path(path).expanduser()
    text = read_text(file)
    must_be_chat = file.suffix.lower() == ".json"
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        if must_be_chat:
            raise InputError(
                f"The prompt file {file} is not valid JSON: {error}. "
                "Mend it, or name it .txt to send it as text."
            ) from error
        return _from_text(text, file)
    if isinstance(value, dict) and value.get("format") == shipped.FORMAT:
        return shipped.read(file)[0]
    if isinstance(value, dict) and ("messages" in value or _has_roles(value.get("input"))):
        return _messages_in(value, file)
    if must_be_chat and (messages := _under_role_keys(value, file)):
        return messages
    return _messages_in(value, file) if must_be_chat or _has_roles(value) else text


def _from_text(text: str, file: Path) -> str | list[Message]:
    name, lines = file.name.lower(), text.replace("\r\n", "\n").replace("\r", "\n")
    is_yaml = name.endswith((".yml", ".yaml"))
    if (is_yaml and (_YAML_KEYS.search(lines) or _YAML_ROLES.search(lines))) or (
        _YAML_MESSAGES.search(lines) and re.search("^testData:", lines, re.MULTILINE)
    ):
        return _from_yaml(lines, file) or text
    if name.endswith(".toml"):
        with suppress(tomllib.TOMLDecodeError):
            return _under_role_keys(tomllib.loads(lines), file) or text
    front = _FRONT_MATTER.match(lines)
    has_settings = front and (
        ":" in front[0] or name.endswith((".prompty", ".prompt", ".prompt.md"))
    )
    body = lines[front.end() :] if front and has_settings else lines
    if name.endswith(".prompty") or (has_settings and _PROMPTY_HEADING.match(body.lstrip())):
        if not front and lines.lstrip().startswith("---"):
            raise InputError(f"The front matter of {file} never ends. Close it with a line of ---.")
        if found := re.search(r"!\[thread\]|!\[[^\]\n]{0,200}\]\(", body):
            raise InputError(f"{file} has {found[0]!r}, but only text can be sent. Remove it.")
        parts = _PROMPTY_HEADING.split(body)
        return _as_messages(["system", *parts], file) if parts[1:] else body.strip()
    if messages := _under_headings(body, file):
        return messages
    return body.strip() if front and name.endswith((".prompt", ".prompt.md")) else text


def _under_headings(body: str, file: Path) -> list[Message] | None:
    """The messages of a text that opens with the system's heading, and has the user's too."""
    body = _COMMENTS_AND_TITLE.sub("", body, count=1)
    for heading in _HEADINGS:
        before, *parts = heading.split(body)
        roles = [role.lower() for role in parts[::2]]
        if (
            not before
            and roles
            and roles[0] in ("system", "developer")
            and {"user", "human"} & set(roles)
        ):
            messages = _as_messages(parts, file)
            # After `Assistant: …` in a line, more instructions often follow without a heading.
            return None if heading is _HEADINGS[-1] and messages[-1]["role"] != "user" else messages
    return None


def _under_role_keys(value: Any, file: Path) -> list[Message] | None:
    """The messages of an object with keys such as `system` and `user`, or of a list of such."""
    if isinstance(value, dict) and isinstance(value.get("prompt"), dict | list):
        value = value["prompt"]
    items = value if isinstance(value, list) else [value]
    parts, others = [], []
    for key, text in (pair for item in items if isinstance(item, dict) for pair in item.items()):
        key = "user" if key in ("prompt", "template") else key
        if (role := _ROLE_KEY.fullmatch(key.lower())) and isinstance(text, str):
            parts.append((role[1], text))
        elif not _SETTING.fullmatch(key) and " " in json.dumps(
            text, separators=(",", ":"), default=str
        ):
            others.append(key)
    parts.sort(key=lambda part: part[0] not in ("system", "developer"))
    if not parts or parts[0][0] not in ("system", "developer") or (others and not parts[1:]):
        return None
    if others:
        raise InputError(
            f"{file} has text under {others[0]!r}, which is no role and would not be sent. Move it "
            "into a message or, to send all of this file as text, name it .txt."
        )
    return _as_messages([item for part in parts for item in part], file)


def _as_messages(parts: list[str], file: Path) -> list[Message]:
    """`parts` has a role, then its text, and so on."""
    messages = [
        {"role": role.lower().replace("human", "user"), "content": text.strip()}
        for role, text in zip(parts[::2], parts[1::2], strict=True)
        if text.strip()
    ]
    return check_messages(messages, str(file))


def _from_yaml(text: str, file: Path) -> str | list[Message] | None:
    """None if the YAML is itself the prompt."""
    from presto_prompt._data.readers.yaml_text import yaml_documents

    try:
        value = next(iter(yaml_documents(text)), None)
    except InputError as error:
        raise InputError(f"Cannot read the prompt file {file}: {error}") from None
    is_chat = isinstance(value, dict) and ("messages" in value or _has_roles(value.get("prompt")))
    if not is_chat and ((messages := _under_role_keys(value, file)) or not _YAML_KEYS.search(text)):
        return messages
    if is_chat or not isinstance(value, dict):
        return _messages_in(value, file)
    match value.get("prompts") or value.get("template"):
        case str(prompt) | [str(prompt)] | [{"raw": str(prompt)}] if "file://" not in prompt:
            # promptfoo writes a chat prompt as JSON inside its YAML.
            return _messages_in(parsed(prompt), file) if _has_roles(parsed(prompt)) else prompt
    raise InputError(
        f"{file} does not hold exactly one prompt. Save the prompt in a file of its own, or, "
        "to send all of this file as text, name it .txt."
    )


def _has_roles(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(v, dict) and "role" in v for v in value)


def _messages_in(value: Any, file: Path) -> list[Message]:
    """A list of messages, or those of a request, whose system text may stand apart."""
    if not isinstance(value, dict):
        return check_messages(value, str(file))
    key = next((key for key in ("messages", "input", "prompt") if key in value), "messages")
    messages = check_messages(value.get(key), str(file))
    system = value.get("system") or value.get("instructions")
    if system and messages[0]["role"] not in ("system", "developer"):
        return [_check({"role": "system", "content": system}, f"The system of {file}"), *messages]
    return messages


def check_messages(value: object, source: str) -> list[Message]:
    """A copy of the chat messages, or an error that names the one at fault."""
    if isinstance(value, str) or not isinstance(value, Sequence) or not value:
        raise InputError(f"Found no chat messages in {source}. Give text, or a list like {_SHAPE}.")
    return [_check(item, f"Message {n} of {source}") for n, item in enumerate(value, start=1)]


def _check(item: object, where: str) -> Message:
    if not isinstance(item, Mapping) or not {"role", "content"} <= item.keys():
        raise InputError(f'{where} needs a "role" and a "content", as in {_SHAPE}.')
    if item["role"] not in _ROLES:
        raise InputError(f"{where} has the role {item['role']!r}. Use {', '.join(_ROLES)}.")
    if extra := [key for key in item if key not in ("role", "content", "type") and item[key]]:
        raise InputError(f"{where} has the key {extra[0]!r}, which cannot be sent. Remove it.")
    content = item["content"]
    texts = list(map(_text_part, content)) if isinstance(content, list | tuple) else [content]
    if texts and all(isinstance(text, str) for text in texts):
        return Message(role=item["role"], content="\n".join(texts))
    raise InputError(f'{where} has a "content" that is not text. Give it as one string.')


def _text_part(part: object) -> Any:
    match part:
        case {"type": "text" | "input_text" | "output_text", "text": text}:
            return text
    return None


def read_text(file: Path, what: str = "prompt", flag: str = "--prompt-file") -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_PROMPT_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the {what} file {file}: {error.strerror}. Check {flag}."
        ) from error
    if len(data) > MAX_PROMPT_BYTES:
        raise InputError(
            f"The {what} file {file} is over the limit of {MAX_PROMPT_BYTES:,} bytes. "
            f"Check that {flag} names the {what} and not the examples."
        )
    try:
        text, _ = decode(data, None, "Save it as plain text in UTF-8.")
    except InputError as error:
        raise InputError(f"Cannot read the {what} file {file}: {error}") from None
    if not text.strip():
        raise InputError(f"The {what} file {file} is empty. Fill it, or leave out {flag}.")
    return text
