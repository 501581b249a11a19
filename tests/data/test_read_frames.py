import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from presto_prompt._data.dataset import load_examples
from presto_prompt._data.readers import limits
from presto_prompt._errors import InputError

COLUMNS = {"text": ["a", "b", "c"], "label": [0, None, 12]}


def pairs(source, **options):
    rows = load_examples(source, **options).examples
    return [(*row.inputs.values(), *row.answers) for row in rows]


@pytest.mark.parametrize(
    "build", [dict, pd.DataFrame, pl.DataFrame, pa.table, datasets.Dataset.from_dict]
)
def test_every_kind_of_frame_gives_the_same_rows(build):
    assert pairs(build(COLUMNS)) == [("a", "0"), ("c", "12")]


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame])
def test_single_precision_gains_no_digits(build):
    assert pairs(build({"text": ["a"], "label": np.float32([0.1])})) == [("a", "0.1")]


def test_arrays_and_missing_values_from_pandas():
    frame = pd.DataFrame({"text": ["a", "b", "c"], "answer": [np.array(["x", "y"]), pd.NA, pd.NaT]})
    assert pairs(frame) == [("a", "x", "y")]


def test_class_numbers_become_names_in_a_data_set_and_its_parquet_file(tmp_path):
    data = datasets.Dataset.from_dict({"text": ["a", "b", "c"], "label": [1, -1, 0]})
    data = data.cast_column("label", datasets.ClassLabel(names=["bad", "good"]))
    data.to_parquet(tmp_path / "data.parquet")
    assert pairs(data) == pairs(tmp_path / "data.parquet") == [("a", "good"), ("c", "bad")]
    with pytest.raises(InputError, match=r"'train'.*one split"):
        load_examples(datasets.DatasetDict(train=data))


def test_class_numbers_become_names_in_lists_and_objects(tmp_path):
    classes = datasets.ClassLabel(names=["joy", "fear"])
    features = {"text": datasets.Value("string"), "labels": datasets.List(classes)}
    features["output"] = {"mood": classes}
    columns = {"text": ["a", "b"], "labels": [[1, 0], []], "output": [{"mood": 1}, {"mood": 0}]}
    data = datasets.Dataset.from_dict(columns, datasets.Features(features))
    data.to_parquet(tmp_path / "data.parquet")
    for source in (data, tmp_path / "data.parquet"):
        assert pairs(source, output="labels") == [("a", '["fear", "joy"]'), ("b", "[]")]
        assert pairs(source, output="output.mood") == [("a", "fear"), ("b", "joy")]


def test_parquet_that_is_damaged_or_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "data.parquet"
    pq.write_table(pa.table({"text": ["x" * 1000] * 1000, "label": ["y"] * 1000}), path)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(InputError, match="100,000 bytes once unpacked"):
        load_examples(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="not a readable Parquet file"):
        load_examples(path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (42, "Pass a path"),
        ([("a", "x")], "row 1: it is a tuple"),
        ([{"text": object(), "label": "x"}], "row 1: .*not text"),
        ({"text": ["a"], "label": []}, "differ in length"),
    ],
)
def test_other_objects_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        load_examples(source)
