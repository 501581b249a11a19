"""`prompt.json`: a prompt as JSON, with the evidence for it.

An app reads this file at start-up, so its form is written out here and not left to pydantic.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, get_args

from presto_prompt import _images
from presto_prompt._errors import InputError, newer_format
from presto_prompt._prompt.bank import Bank, Nearest
from presto_prompt._prompt.classifier import Classifier, Vocabulary
from presto_prompt._prompt.demos import Demo
from presto_prompt._prompt.model import Api, CacheMark, Model
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._prompt.template import Slot, Template

FILE_NAME = "prompt.json"
FORMAT = "presto-prompt"
FORMAT_VERSION = 1

_UNSEEN = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufdd0\ufdd1]")


def dumps(prompt: Prompt, evidence: Mapping[str, Any]) -> str:
    head = {"format": FORMAT, "version": FORMAT_VERSION, "evidence": evidence}
    images = {name: _images.as_url(_images.read(name)) for name in _images_of(prompt)}
    return readable_json(head | to_json(prompt) | ({"images": images} if images else {}))


def read(path: Path) -> tuple[Prompt, dict[str, Any]]:
    """The prompt in the file, and its evidence."""
    remedy = "Write it again with `presto export RUN --format prompt`."
    try:
        value = json.loads(path.read_bytes())
        if value["format"] != FORMAT:
            raise KeyError("format")
        if value["version"] > FORMAT_VERSION:
            raise newer_format(path, value["version"], FORMAT_VERSION)
        prompt = from_json(value)
        _check_types(prompt)
        _keep_images(prompt, value.get("images", {}))
        return prompt, dict(value["evidence"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {remedy}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is not presto's prompt.json, or is damaged. {remedy}") from None


def _images_of(prompt: Prompt) -> list[str]:
    return _images.names_in(demo.question for demo in prompt.examples)


def _keep_images(prompt: Prompt, urls: Mapping[str, str]) -> None:
    for name in _images_of(prompt):
        with suppress(InputError):
            if _images.keep(_images.from_url(urls[name])) == name:
                continue
        raise ValueError


def _check_types(prompt: Prompt) -> None:
    """Renders a row, so that a fault shows and a bank is indexed before the app's first request."""
    model, template = prompt.model or Model(""), prompt.template
    messages = prompt.render(dict.fromkeys(template.inputs, ""))
    prompt.classify(dict.fromkeys(template.inputs, ""))
    texts = [model.name, model.base_url or "", *(turn["role"] for turn in messages)]
    if not (isinstance(model.parameters, dict) and all(isinstance(text, str) for text in texts)):
        raise TypeError
    if model.api not in get_args(Api) or model.cache_mark not in (None, *get_args(CacheMark)):
        raise ValueError


def readable_json(value: object) -> str:
    """Indented and legible in any script, with escapes for what could drive a terminal."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    return _UNSEEN.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def to_json(prompt: Prompt) -> dict[str, Any]:
    template = {field.name: getattr(prompt.template, field.name) for field in fields(Template)}
    template["messages"] = [
        {
            "role": role,
            "content": [
                {"text": i} if isinstance(i, str) else {"slot": asdict(i)} for i in content
            ],
        }
        for role, content in prompt.template.messages
    ]
    if not template["images"]:
        del template["images"]
    model = prompt.model and asdict(prompt.model)
    value = {"model": model, "template": template, **parts_to_json(prompt)}
    if prompt.nearest is not None:
        bank = prompt.nearest.bank
        value["bank"] = {"examples": _demos_to_json(bank.demos), "weights": bank.weights}
    if (classifier := prompt.classifier) is not None:
        words = classifier.vocabulary
        value["classifier"] = {
            "least_lead": classifier.least_lead,
            "least_familiarity": classifier.least_familiarity,
            "vocabulary": vars(words) | {"common": " ".join(sorted(words.common))},
            "weights": classifier.weights,
            "examples": _demos_to_json(classifier.demos),
        }
    return value


def from_json(value: Mapping[str, Any]) -> Prompt:
    def item(part: Mapping[str, Any]) -> str | Slot:
        return part["text"] if "text" in part else Slot(**_with_tuples(part["slot"]))

    stored = value["template"]
    messages = [(m["role"], tuple(map(item, m["content"]))) for m in stored["messages"]]
    template = Template(**_with_tuples(stored | {"messages": messages}))
    banks = {}
    if (bank := value.get("bank")) and bank["examples"]:
        banks[value["nearest"]["bank"]] = Bank(_demos_from_json(bank["examples"]), bank["weights"])
    prompt = parts_from_json(value, template, banks, value["model"] and Model(**value["model"]))
    if classifier := value.get("classifier"):
        return replace(prompt, classifier=_classifier_from_json(classifier))
    return prompt


def _classifier_from_json(value: Mapping[str, Any]) -> Classifier:
    def numbers(by_term: Mapping[str, Any]) -> dict[str, float]:
        return {term: float(number) for term, number in by_term.items()}

    words = value["vocabulary"]
    sizes = float(words["unknown"]), float(words["usual_length"])
    return Classifier(
        Vocabulary(numbers(words["rarity"]), *sizes, frozenset(words["common"].split())),
        {label: numbers(weights) for label, weights in value["weights"].items()},
        float(value["least_lead"]),
        float(value["least_familiarity"]),
        _demos_from_json(value["examples"]),
    )


def parts_to_json(prompt: Prompt) -> dict[str, Any]:
    """All but the template, the model and the bank, which a run's candidates share."""
    value = {
        "parts": {
            "instruction": prompt.instruction,
            "others": dict(prompt.others),
            "guide": prompt.guide,
            "format": prompt.format,
        },
        "as_turns": prompt.as_turns,
        "examples": _demos_to_json(prompt.examples),
    }
    if prompt.nearest is not None:
        value["nearest"] = vars(prompt.nearest) | {"bank": prompt.nearest.bank.name}
    return value


def parts_from_json(
    value: Mapping[str, Any],
    template: Template,
    banks: Mapping[str, Bank],
    model: Model | None = None,
) -> Prompt:
    parts = _with_tuples(value["parts"])
    parts["others"] = tuple(parts["others"].items())
    if nearest := value.get("nearest"):
        parts["nearest"] = Nearest(**nearest | {"bank": banks[nearest["bank"]]})
    examples = _demos_from_json(value["examples"])
    return Prompt(template, **parts, examples=examples, as_turns=value["as_turns"], model=model)


def _demos_to_json(demos: Iterable[Demo]) -> list[dict[str, Any]]:
    return [{"inputs": dict(demo.inputs), "reply": demo.reply} for demo in demos]


def _demos_from_json(values: Iterable[Mapping[str, Any]]) -> tuple[Demo, ...]:
    return tuple(Demo.of(**value) for value in values)


def _with_tuples(value: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(item) if isinstance(item, list) else item for name, item in value.items()}
