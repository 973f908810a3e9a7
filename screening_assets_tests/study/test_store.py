import json

import pandas as pd
import pyarrow.parquet as pq
import pytest

from screening_assets import __version__
from screening_assets.errors import UsageError
from screening_assets.study import store as store_module
from screening_assets.study.arrow import to_arrow
from screening_assets.study.records import Partition
from screening_assets.study.schema import Column, Table
from screening_assets.study.store import Store

MAIN = Table("cell", "a", "a", "", (Column("x", "float", ""), Column("name", "text", "")))
SIDE = Table("cell", "a", "b", "", (Column("n", "int", ""),))
PART = Partition("cell", "a", "P1")


def write(store, x, inputs="first"):
    frames = {MAIN: pd.DataFrame({"x": x}), SIDE: pd.DataFrame({"n": [len(x)]})}
    return store.write(PART, {t: to_arrow(t, frame) for t, frame in frames.items()}, name="P1", inputs=inputs, notes={})


def test_each_file_records_its_versions_and_inputs(tmp_path):
    record = write(Store(tmp_path), [1.0])
    assert Store(tmp_path).record(PART) == record
    for path in tmp_path.rglob("*.parquet"):
        footer = json.loads(pq.read_metadata(path).metadata[b"screening_assets"])
        assert (footer["format_version"], footer["package_version"]) == (2, __version__)
        assert footer["record"]["fingerprint"] == "first"


def test_the_digest_follows_the_values_and_not_the_inputs(tmp_path):
    store = Store(tmp_path)
    assert (
        write(store, [1.0, None]).digest
        == write(store, [1.0, None], "second").digest
        != write(store, [None, 1.0]).digest
    )


def test_a_result_interrupted_between_its_files_is_not_current(tmp_path, monkeypatch):
    store = Store(tmp_path)
    write(store, [1.0])
    original = pq.write_table

    def fail_on_main(table, file, **options):
        original(table, file, **options)
        if "x" in table.column_names:
            raise OSError("disk full")

    monkeypatch.setattr(pq, "write_table", fail_on_main)
    with pytest.raises(OSError, match="disk full"):
        write(store, [2.0, 3.0], "other")
    assert list(store.read(MAIN, "P1")["x"]) == [1.0]
    assert store.record(PART).fingerprint == ""
    assert not list(tmp_path.rglob("*.partial"))


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store_module, "FORMAT_VERSION", 3)
        write(Store(tmp_path), [1.0])
    with pytest.raises(UsageError, match="newer format"):
        Store(tmp_path).record(PART)


def test_an_undeclared_column_is_an_error():
    with pytest.raises(ValueError, match="declares no column y"):
        to_arrow(MAIN, pd.DataFrame({"y": [1]}))
