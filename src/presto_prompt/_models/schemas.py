"""JSON schemas in the forms that providers enforce."""

import re
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]

_LIMITS = re.compile(r"(exclusiveM|m)(in|ax)(imum|Length|Items)|multipleOf|uniqueItems")


def response_format_of(cls: Any) -> dict[str, Any]:
    """A pydantic class as `response_format`. It is strict unless a field takes any keys."""
    schema = cls.model_json_schema()
    definitions, is_strict = schema.get("$defs", {}), True
    if root := schema.pop("$ref", None):  # The class holds itself, but a root must be an object.
        schema |= definitions[root.rpartition("/")[2]]

    def closed(node: Schema) -> Schema:
        nonlocal is_strict
        node = {name: value for name, value in node.items() if name != "default"}
        if "$ref" in node and len(node) > 1:  # OpenAI takes nothing beside a reference.
            target = definitions[node["$ref"].rpartition("/")[2]]
            node = target | node if "enum" in target else {"anyOf": [{"$ref": node["$ref"]}]} | node
            del node["$ref"]
        if node.get("type") != "object":
            return node
        is_strict &= not node.get("additionalProperties")
        return {"additionalProperties": False, **node, "required": [*node.get("properties", ())]}

    name = re.sub(r"[^\w-]", "_", cls.__name__, flags=re.ASCII)
    strict = _changed(schema, closed)
    wanted = {"name": name, "schema": strict if is_strict else schema, "strict": is_strict}
    return {"type": "json_schema", "json_schema": wanted}


def without_limits(schema: Schema) -> Schema:
    """With its limits on sizes and numbers in words, since Anthropic refuses them as keywords."""

    def worded(node: Schema) -> Schema:
        limits = [f"{name}: {value}" for name, value in node.items() if _LIMITS.fullmatch(name)]
        rest = {name: value for name, value in node.items() if not _LIMITS.fullmatch(name)}
        said = f"{node.get('description', '')} ({', '.join(limits)})".strip()
        return rest | {"description": said} if limits else node

    return _changed(schema, worded)


def _changed(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """The schema, with the change made to it and to every schema inside it."""
    if isinstance(schema, list):
        return [_changed(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    node = dict(schema)
    for name in node.keys() & {"items", "prefixItems", "anyOf", "allOf", "oneOf"}:
        node[name] = _changed(node[name], change)
    for name in node.keys() & {"properties", "$defs", "definitions"}:
        node[name] = {key: _changed(inner, change) for key, inner in node[name].items()}
    return change(node)
