"""Soft prompts, reading instructions, and the pool's file."""

import json

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from support import tasks

from presto_prompt._errors import InputError
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.pool.soft import SoftPrompts
from presto_prompt._whitebox.pool.views import default_view, paper_view


def test_soft_prompts_are_a_fixed_projection_of_sobol_points():
    source = SoftPrompts(dimension=4, tokens=3, width=500, seed=1)
    points = source.points(0, 64)
    torch.testing.assert_close(source.points(40, 64), points[40:])
    # A Sobol sequence puts exactly one of its first 64 points in each 64th of every axis.
    assert (points * 64).long().sort(dim=0).values.T.tolist() == [list(range(64))] * 4
    matrix = source.project(torch.eye(4))
    assert matrix.shape == (4, 3, 500)
    assert (matrix.min(), matrix.max(), matrix.var()) == pytest.approx((-1, 1, 1 / 3), abs=0.02)
    torch.testing.assert_close(source.project(points), torch.tensordot(points, matrix, 1))


def test_the_papers_view():
    view = paper_view([("a", "b"), ("c", "d")])
    assert view.chats() == [
        [
            {"role": "system", "content": "You are a helpful AI assistant."},
            {
                "role": "user",
                "content": "\nInput: a\nOutput: b\n\nInput: c\nOutput: d\n\nThe instruction was to",
            },
        ]
    ]
    assert view.read("assistant\nOne. Two.\n", 0, "assistant") == "One. Two."


@pytest.mark.parametrize(
    ("reply", "row", "instruction"),
    [
        (" add an s. Then stop.", 0, "Add an s."),
        (" round to 2.5, e.g. upwards. More", 0, "Round to 2.5, e.g. upwards."),
        (' answer "Yes." or "No." only. More', 0, 'Answer "Yes."'),
        (' say "one. two" twice.\nMore', 0, 'Say "one. two" twice.'),
        (":\n\nsort the words\nInput: b a", 0, "Sort the words"),
        (" opposite of its input.", 5, "Give the opposite of its input."),
        ("\n", 5, ""),
    ],
)
def test_the_default_view_keeps_one_sentence(reply, row, instruction):
    assert default_view([("a", "b")]).read(reply, row, "") == instruction


def test_equal_texts_form_one_preimage():
    pool = Pool.from_texts(["b", "a", "b", "c", "b"], np.zeros((5, 2), np.float32), [], {})
    assert (pool.instructions, pool.group.tolist()) == (["b", "a", "c"], [0, 1, 0, 2, 0])
    assert pool.sizes.tolist() == [3, 1, 1]


def test_a_pool_survives_its_file(tmp_path):
    pool = tasks.make_pool(["key"])
    pool.save(tmp_path / "pool")
    loaded = Pool.load(tmp_path / "pool")
    assert (loaded.texts, loaded.exemplar_keys, loaded.origin) == (pool.texts, ["key"], pool.origin)
    np.testing.assert_array_equal(loaded.features, pool.features)


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "pool"
    tasks.make_pool().save(path)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="damaged"):
        Pool.load(path)
    save_file({"weight": np.zeros(2)}, path)
    with pytest.raises(InputError, match="not a pool"):
        Pool.load(path)
    save_file({}, path, {"presto_pool": json.dumps({"version": 2})})
    with pytest.raises(InputError, match="Upgrade"):
        Pool.load(path)
