"""What every stored record shares: pydantic checks it, and a damaged or newer one is named."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, GetPydanticSchema
from pydantic_core import core_schema

from presto_prompt._errors import InputError, newer_format
from presto_prompt._files import write_whole
from presto_prompt._prompt import file
from presto_prompt._prompt.prompt import Prompt


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def save(self, path: Path, indent: int | None = None) -> None:
        write_whole(path, json.dumps(self.model_dump(), indent=indent, allow_nan=False).encode())


def stored_as(kind: type, load: Callable[[Any], Any], dump: Callable[[Any], Any]) -> Any:
    """The annotation for a plain class that has a JSON form of its own."""
    schema = core_schema.no_info_plain_validator_function(
        lambda value: value if isinstance(value, kind) else load(value),
        serialization=core_schema.plain_serializer_function_ser_schema(dump),
    )
    return GetPydanticSchema(lambda *_: schema)


StoredPrompt = Annotated[Prompt, stored_as(Prompt, file.from_json, file.to_json)]


@contextmanager
def reading(path: Path, newest: int, remedy: str) -> Iterator[dict[str, Any]]:
    """The file's JSON. Any fault in it, also one that the block meets, is reported as damage."""
    try:
        value = json.loads(path.read_bytes())
        if value["version"] > newest:
            raise newer_format(path, value["version"], newest)
        yield value
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged. {remedy}") from error
