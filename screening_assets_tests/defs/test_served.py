"""The real daemon and web server. They are slow to start, so each test takes one through many events."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import dagster as dg
import pandas as pd
import psutil
import pytest

from screening_assets import Study
from screening_assets.assays.registry import open_study
from screening_assets.defs.history import open_instance
from screening_assets.defs.names import GPU_POOL
from screening_assets.defs.server import is_loopback
from screening_assets.planning.locks import study_locks
from screening_assets.planning.planner import Planner
from screening_assets_tests.serving import running, served
from screening_assets_tests.studies import (
    add_plate,
    configure,
    free_port,
    hits,
    layout,
    screening,
    wait_until,
    write_plate,
)

BACKFILL = """mutation($params: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $params) {
    __typename ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""
BACKFILL_STATUS = (
    "query($id: String!) { partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { status } } }"
)
REEXECUTE = """mutation($params: ReexecutionParams!) { launchRunReexecution(reexecutionParams: $params) {
    __typename ... on PythonError { message } } }"""
FAILURES = """query($id: ID!) { logsForRun(runId: $id) { ... on EventConnection { events {
    ... on ExecutionStepFailureEvent { error { message } } } } } }"""
EVENTS = """query($key: AssetKeyInput!) { assetNodeOrError(assetKey: $key) { ... on AssetNode {
    assetMaterializations { partition metadataEntries { label ... on UrlMetadataEntry { url } } } } } }"""
ALLOWED = {"current": {"green"}, "failed": {"red"}, "blocked": {"red", "missing"}}
PATIENCE_S = 600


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


def events(server, asset):
    return server.graphql(EVENTS, key={"path": asset.split("/")})["assetNodeOrError"]["assetMaterializations"]


def states(study):
    return {(node.recipe.path, node.key): node.state for node in Planner(open_study(study.path)).all_nodes()}


def at_rest(server, study, prefix=""):
    """Wait until nothing is due and every colour is that of `screening status`. Gives the colours."""
    deadline, wrong = time.monotonic() + PATIENCE_S, "Something is still due."
    while time.monotonic() < deadline:
        time.sleep(3)
        if server.is_idle() and set((found := states(study)).values()) <= ALLOWED.keys():
            colours = {(path.removeprefix(prefix), key): colour for (path, key), colour in server.colours().items()}
            wrong = {
                at: (state, colours.get(at)) for at, state in found.items() if colours.get(at) not in ALLOWED[state]
            }
            wrong |= {at: colour for at, colour in colours.items() if at not in found and colour != "missing"}
            if not wrong:
                return colours
            deadline = min(deadline, time.monotonic() + PATIENCE_S / 3)
    pytest.fail(f"{wrong}\n{server.runs()}")


def reasons(server, job):
    run = next(run for run in server.runs() if (run["jobName"], run["status"]) == (job, "FAILURE"))
    logged = server.graphql(FAILURES, id=run["runId"])["logsForRun"]["events"]
    return " ".join(event["error"]["message"] for event in logged if event)


def mix(plate, fixed):
    wells = layout([f"A 1 uM + B {fixed} uM", f"A 2 uM + B {fixed} uM"])
    pd.DataFrame(wells, columns=["well", "treatment"]).to_csv(plate / "platemap.csv", index=False)


def copy_slowly(source, target):
    target.mkdir()
    for file in sorted(source.iterdir(), reverse=True):
        for length in (file.stat().st_size // 2, None):
            (target / file.name).write_bytes(file.read_bytes()[:length])
            os.utime(target / file.name, (1e9, 1e9))
            time.sleep(0.4)


def test_a_served_study_through_good_and_bad_changes(tmp_path):
    study = Study.init(tmp_path / "screen [2026]")
    configure(study, settings := "settle_seconds = 8\n")
    mixed = [add_plate(study, f"M{seed}", ["x", "y"], entry="table", seed=seed) for seed in (1, 2)]
    mix(mixed[0], 5)
    mix(mixed[1], 50)
    assert not study.run().ok

    with (tmp_path / "printed").open("w") as printed, served(study.path, stderr=printed) as server:
        assert "served already" in screening("serve", study.path, "--port", free_port()).stderr
        assert at_rest(server, study)["spheroid/effects", next(k for p, k in states(study) if "effects" in p)] == "red"
        assert "would count as one condition" in reasons(server, "spheroid_analysis")
        by_command = next(run["runId"] for run in server.runs() if run["status"] == "FAILURE")

        mix(mixed[1], 5)
        copy_slowly(write_plate(tmp_path / "P1", ["a"], entry="images"), study.path / "inbox/spheroid/P1")
        assert set(at_rest(server, study).values()) == {"green", "missing"}
        assert hits(study)["a"]
        assert [event["partition"] for event in events(server, "spheroid/masks")].count("P1") == 1
        (url,) = (entry["url"] for entry in events(server, "report")[0]["metadataEntries"] if "url" in entry)
        with server.get(url) as page:
            assert page.read() == (study.path / "results/report.html").read_bytes()
            assert page.headers["Content-Security-Policy"].startswith("sandbox")

        configure(study, settings + 'exclude = ["M1", "M2"]\n[spheroid]\nmodel = "wrong"')
        colours = at_rest(server, study)
        assert (colours["spheroid/masks", "P1"], colours["spheroid/hits", "study"], hits(study)) == ("red", "red", {})
        assert "screening train" in reasons(server, "spheroid_plate")
        by_sensor = next(run["runId"] for run in server.runs() if run["jobName"] == "spheroid_plate")

        configure(study, settings + "sead = 1")
        wait_until(lambda: server.sensor_has_ticked()[0]["status"] == "FAILURE", pause=1)
        assert "Did you mean `seed`" in str(server.sensor_has_ticked())
        configure(study, settings)
        assert set(at_rest(server, study).values()) == {"green", "missing"}

        for run in (by_command, by_sensor):
            again = server.graphql(REEXECUTE, params={"parentRunId": run, "strategy": "FROM_FAILURE"})
            assert again["launchRunReexecution"] == {"__typename": "LaunchRunSuccess"}
        selection = [{"path": ["spheroid", asset]} for asset in ("effects", "dose_response")]
        launched = server.graphql(BACKFILL, params={"assetSelection": selection, "partitionNames": ["a"]})
        backfill = launched["launchPartitionBackfill"]["backfillId"]
        wait_until(lambda: any(r["tags"].get("dagster/backfill") == backfill for r in server.runs()), pause=2)
        at_rest(server, study)
        runs = server.runs()
        by_hand = [run for run in runs if run["tags"].keys() & {"dagster/backfill", "dagster/parent_run_id"}]
        assert [run["status"] for run in by_hand] == ["SUCCESS"] * 3
        for run in runs:
            assert run["repositoryOrigin"] == {"repositoryLocationName": "screening_assets"}
            assert run in by_hand or run["tags"].keys() & {"dagster/sensor_name", "screening/command"}

        with study_locks(study.path).hold("spheroid.features.slow"):
            add_plate(study, "slow", ["b"], entry="table", seed=3)
            add_plate(study, "quick", ["Quickamycin"], entry="table", seed=4)
            report = study.path / "results/report.html"
            wait_until(lambda: "Quickamycin" in report.read_text(encoding="utf-8"), seconds=PATIENCE_S, pause=2)
            assert "b" not in hits(study)
            (slow,) = (run for run in server.runs() if run["tags"].get("dagster/partition") == "slow")
            assert slow["status"] == "STARTED"
            server.process.terminate()
            assert server.process.wait(120) == 0
    lines = (tmp_path / "printed").read_text().splitlines()
    assert ["`seed`" in lines[0], *lines[1:]] == [True, "study.toml is in order again."]
    with open_instance(open_study(study.path)) as (instance, *_):
        assert instance.get_run_by_id(slow["runId"]).status == dg.DagsterRunStatus.CANCELED


def test_two_studies_share_one_postgresql_instance_and_its_gpu(tmp_path, postgres):
    first, second = studies = [Study.init(tmp_path / name) for name in ("first", "second")]
    for study in studies:
        configure(study, "settle_seconds = 0")
        (study.path / ".dagster").mkdir()
        (study.path / ".dagster/dagster.yaml").write_text(
            f"storage: {{postgres: {{postgres_url: '{postgres}'}}}}\n"
            "run_monitoring: {enabled: true, poll_interval_seconds: 5}"
        )
    with open_instance(open_study(first.path)) as (instance, *_):
        slots = instance.event_log_storage
        slots.set_concurrency_slots(GPU_POOL, 1)
        training = instance.add_run(dg.DagsterRun("training", status=dg.DagsterRunStatus.STARTED)).run_id
        instance.report_dagster_event(dg.DagsterEvent("PIPELINE_START", "training"), training)
        assert slots.claim_concurrency_slot(GPU_POOL, training, "train").is_claimed
        add_plate(first, "P1", ["a"], entry="images")
        add_plate(second, "P2", ["b"], entry="images", seed=1)

        with served(first.path) as one, served(second.path) as two:
            wait_until(lambda: len(slots.get_concurrency_info(GPU_POOL).pending_run_ids) == 2, seconds=PATIENCE_S)
            assert slots.get_concurrency_info(GPU_POOL).active_run_ids == {training}
            assert not list(tmp_path.glob("*/results/spheroid/masks/*.parquet"))
            instance.report_dagster_event(dg.DagsterEvent("PIPELINE_SUCCESS", "training"), training)
            slots.free_concurrency_slots_for_run(training)
            at_rest(one, first)
            at_rest(two, second, prefix="second/")
            assert [hits(study) for study in studies] == [{"a": True}, {"b": True}]
            assert {run["status"] for run in one.runs()} == {"SUCCESS"}
            steps = (step for run in instance.get_runs() for step in instance.get_run_step_stats(run.run_id))
            turns = sorted((step.start_time, step.end_time) for step in steps if step.step_key == "spheroid__masks")
            assert turns[0][1] <= turns[1][0] + 1

            family = psutil.Process(one.process.pid).children()
            one.process.kill()
            wait_until(lambda: all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in family))
            alone = time.time()
            wait_until(lambda: two.sensor_has_ticked()[0]["timestamp"] > alone, pause=2)
        assert first.run().computed == ()
        plates = [instance.get_dynamic_partitions(f"{prefix}spheroid_plates") for prefix in ("", "second_")]
        assert plates == [["P1"], ["P2"]]
    assert not (first.path / ".dagster/history").exists()


def test_only_loopback_is_private():
    assert [is_loopback(host) for host in ("127.0.0.1", "::1", "localhost", "0.0.0.0", "lab-pc")] == [1, 1, 1, 0, 0]
