"""The real daemon and web server."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import dagster as dg
import psutil
import pytest

from screening_assets import Study
from screening_assets.defs.server import is_loopback
from screening_assets_tests.serving import running, served
from screening_assets_tests.studies import (
    add_plate,
    all_tables,
    assert_same_tables,
    configure,
    file_stamps,
    free_port,
    hits,
    layout,
    rewritten,
    screening,
    wait_until,
    write_map,
    write_plate,
)

BACKFILL = """mutation($params: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $params) {
    __typename ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""
BACKFILL_STATUS = (
    "query($id: String!) { partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { status } } }"
)
AUTOMATION = """{ repositoriesOrError { ... on RepositoryConnection { nodes {
    sensors { sensorState { status } } schedules { scheduleState { status } } } } } }"""
PARTITIONS = """query($key: AssetKeyInput!) { assetNodeOrError(assetKey: $key) { ... on AssetNode {
    partitionKeys partitionStats { numMaterialized } assetMaterializations { partition } } } }"""


@pytest.fixture
def postgres(program):
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, server, ready = (program(name, *folders) for name in ("initdb", "postgres", "pg_isready"))
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(
            [initdb, "-D", "data", "-U", "screening", "-A", "trust", "-E", "UTF8", "-N"], check=True, **options
        )
        with running(server, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder, "-F", **options):
            wait_until(lambda: subprocess.run([ready, "-q", "-h", "127.0.0.1", "-p", str(port)]).returncode == 0)
            yield f"postgresql+psycopg2://screening@127.0.0.1:{port}/postgres"


def partitions(server, asset):
    return server.graphql(PARTITIONS, key={"path": asset.split("/")})["assetNodeOrError"]


def test_a_plate_copied_slowly_is_processed_once_when_whole(study, tmp_path, postgres):
    configure(study, 'settle_seconds = 5\n[spheroid]\nreference_plates = ["P1"]')
    (study.path / ".dagster").mkdir()
    (study.path / ".dagster/dagster.yaml").write_text(f"storage:\n  postgres:\n    postgres_url: {postgres}\n")
    add_plate(study, "P1", ["old", "shared"])
    study.run()
    before, source = file_stamps(study), write_plate(tmp_path / "P2", ["shared", "new"], entry="images", seed=1)
    with served(study.path) as server:
        assert "served already" in screening("serve", study.path, "--port", free_port()).stderr
        (add_plate(study, "broken", ["x"]) / "platemap.csv").write_text("well,treatment\nB02,a\nB02,b\n")
        (add_plate(study, "unmapped", ["y"]) / "platemap.csv").unlink()
        target = study.path / "inbox/spheroid/P2"
        target.mkdir()
        for file in sorted(source.iterdir(), reverse=True):
            for length in (file.stat().st_size // 2, None):
                (target / file.name).write_bytes(file.read_bytes()[:length])
                os.utime(target / file.name, (1e9, 1e9))
                time.sleep(0.6)
        wait_until(lambda: (study.path / "results/spheroid/dose_response/new.parquet").exists(), pause=1)
        wait_until(server.is_idle, pause=2)
        assert hits(study) == {"old": True, "shared": True, "new": True}
        assert set(study.sql("SELECT status FROM spheroid_features WHERE plate = 'P2'")["status"]) == {"ok"}
        for asset in ("images", "masks"):
            events = partitions(server, f"spheroid/{asset}")["assetMaterializations"]
            assert [event["partition"] for event in events].count("P2") == 1
        effects = partitions(server, "spheroid/effects")
        assert (set(effects["partitionKeys"]), effects["partitionStats"]["numMaterialized"]) == (
            {"old", "shared", "new"},
            3,
        )

        count = len(server.runs())
        time.sleep(8)
        assert len(server.runs()) == count
        family = psutil.Process(server.process.pid).children()
        server.process.kill()
        wait_until(lambda: all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in family), seconds=90)
    changed = {name.rpartition("/")[2].partition(".")[0] for name in rewritten(before, file_stamps(study))}
    assert changed == {"shared", "study", "report"}
    assert not (study.path / ".dagster/history").exists()


def test_a_backfill_from_the_ui_first_brings_its_inputs_up_to_date(study, tmp_path):
    configure(study, "settle_seconds = 100000")
    add_plate(study, "P1", ["a", "inert"])
    study.run()
    write_map(study.path / "platemaps/P1.csv", layout(["inert", "a"]))
    add_plate(study, "P2", ["a"], seed=1)
    by_command = Study.open(shutil.copytree(study.path, tmp_path / "copy", ignore=shutil.ignore_patterns(".dagster")))
    by_command.run()
    with dg.DagsterInstance.from_config(str(study.path / ".dagster")) as instance:
        instance.add_dynamic_partitions("spheroid_plates", ["P2"])

    with served(study.path) as server:
        sensor = server.graphql(AUTOMATION)
        (repository,) = sensor["repositoriesOrError"]["nodes"]
        assert repository["sensors"][0]["sensorState"]["status"] == "RUNNING"
        assert repository["schedules"][0]["scheduleState"]["status"] == "RUNNING"
        backfills = []
        for assets, keys in (("effects dose_response hits embedding", ["a", "inert"]), ("quality", ["P1", "P2"])):
            selection = [{"path": ["spheroid", asset]} for asset in assets.split()]
            launched = server.graphql(BACKFILL, params={"assetSelection": selection, "partitionNames": keys})
            backfills.append(launched["launchPartitionBackfill"]["backfillId"])

        def outcomes():
            answers = [server.graphql(BACKFILL_STATUS, id=backfill) for backfill in backfills]
            statuses = {answer["partitionBackfillOrError"]["status"] for answer in answers}
            return "REQUESTED" not in statuses and statuses

        assert wait_until(outcomes, pause=2, seconds=600) == {"COMPLETED_SUCCESS"}
        assert_same_tables(study, all_tables(by_command))


def test_only_loopback_is_private():
    assert [is_loopback(host) for host in ("127.0.0.1", "::1", "localhost", "0.0.0.0", "lab-pc")] == [1, 1, 1, 0, 0]
