"""Kills, full disks, flaky shares and two commands at once."""

import errno
import random
import shutil
import subprocess
import time

import dagster as dg
import pyarrow.parquet as pq
import pytest

from screening_assets import Study, atomic
from screening_assets.assays.imaging import measuring
from screening_assets.defs.history import UNFINISHED
from screening_assets.planning import incremental, retry
from screening_assets_tests.studies import SCREENING, add_plate, all_tables, assert_same_tables, hits, wait_until


def two_plates(path):
    study = Study.init(path)
    add_plate(study, "P1", ["a", "inert"])
    add_plate(study, "P2", ["a", "b"], seed=1)
    return study


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    study = two_plates(tmp_path_factory.mktemp("undisturbed"))
    assert study.run().ok
    return all_tables(study)


def instance_of(study):
    return dg.DagsterInstance.from_config(str(study.path / ".dagster"))


def start(study):
    return subprocess.Popen([*SCREENING, "run", study.path], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def test_twenty_kills_at_random_moments_change_nothing(tmp_path, undisturbed):
    rng, kills, rounds = random.Random(0), 0, 0
    while kills < 20:
        study = two_plates(tmp_path / str(rounds := rounds + 1))
        lock = study.path / "results" / ".locks" / ".newest"
        for _ in range(5):
            lock.unlink(missing_ok=True)
            with start(study) as process:
                wait_until(lock.exists, pause=0.01)
                time.sleep(rng.uniform(0, 2.5))
                process.kill()
            kills += process.returncode == -9
            for path in study.path.glob("results/**/*.parquet"):
                pq.read_table(path)
        assert study.run().ok
        assert_same_tables(study, undisturbed)
        assert not list(study.path.glob("results/**/*.partial"))
        with instance_of(study) as instance:
            assert not instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))
            assert instance.get_materialized_partitions(dg.AssetKey(["spheroid", "effects"])) == {"a", "b", "inert"}


@pytest.mark.parametrize("room", [0, 9, 30, 70])
def test_a_full_disk_loses_nothing(tmp_path, undisturbed, monkeypatch, room):
    study, replace, writes = two_plates(tmp_path), atomic.os.replace, iter(range(room))

    def until_full(source, target):
        if "results" in str(target) and next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr(atomic.os, "replace", until_full)
        study.run()
    assert study.run().ok
    assert_same_tables(study, undisturbed)


def test_a_deleted_history_is_rebuilt_from_the_results(tmp_path):
    study = two_plates(tmp_path)
    study.run()
    shutil.rmtree(study.path / ".dagster")
    assert study.run().computed == ()
    with instance_of(study) as instance:
        assert instance.get_dynamic_partitions("spheroid_plates") == ["P1", "P2"]
        assert instance.get_materialized_partitions(dg.AssetKey(["spheroid", "masks"])) == {"P1", "P2"}
        assert instance.get_latest_materialization_event(dg.AssetKey(["spheroid", "hits"]))


def test_a_passing_read_error_is_retried_and_an_interrupted_plate_resumes(study, monkeypatch):
    monkeypatch.setattr(retry, "PAUSES_S", (0, 0))
    monkeypatch.setattr(incremental, "cores", lambda: 100)
    add_plate(study, "P1", ["a"])
    read_mask, reads, errors = measuring.read_mask, [], {"B02.png": 2, "D03.png": 3}

    def flaky(path):
        if errors.get(path.name):
            errors[path.name] -= 1
            raise OSError(errno.EIO, "Input/output error")
        reads.append(path.name)
        return read_mask(path)

    monkeypatch.setattr(measuring, "read_mask", flaky)
    assert "Input/output error" in study.run().failed[0].reason
    assert len(reads) == 5
    assert study.run().ok
    assert reads[5:] == ["D03.png"]
    assert hits(study) == {"a": True}


def test_two_commands_at_once_do_not_collide(tmp_path, undisturbed):
    study = two_plates(tmp_path)
    with start(study) as first, start(study) as second:
        assert (first.wait(300), second.wait(300)) == (0, 0)
    assert_same_tables(study, undisturbed)
    with instance_of(study) as instance:
        assert len(instance.fetch_materializations(dg.AssetKey(["spheroid", "masks"]), limit=9).records) == 2
