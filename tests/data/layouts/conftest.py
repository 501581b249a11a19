import json

import pytest

from presto_prompt._data.dataset import load_examples
from presto_prompt._task.parsing import placeholders


@pytest.fixture
def load(tmp_path):
    """Read text as it is, or any other value as JSON, for a prompt if one is given."""

    def load(content, name="data.txt", prompt=None, **options):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode())
        return load_examples(tmp_path / name, placeholders=placeholders(prompt), **options)

    return load
