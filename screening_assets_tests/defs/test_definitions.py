"""The definitions, the sensor and runs launched by hand, all in this process."""

import os
import stat
import threading

import dagster as dg
import pytest

from screening_assets import ComputeResource, SegmentationResource, Study, build_definitions
from screening_assets.assays.imaging import measuring
from screening_assets.assays.registry import catalog, open_study
from screening_assets.defs import automation, resources, steps
from screening_assets.defs.history import open_instance
from screening_assets.defs.names import GPU_POOL
from screening_assets.errors import UsageError
from screening_assets.planning.graph import asset_graph
from screening_assets.planning.locks import study_locks
from screening_assets.planning.planner import Planner
from screening_assets.planning.session import Listener, run_due
from screening_assets_tests.studies import add_plate, configure, hits, wait_until


def key(name):
    return dg.AssetKey(["spheroid", name])


@pytest.fixture
def instance(study):
    with open_instance(open_study(study.path)) as (instance, *_):
        yield instance


def tick(definitions, instance):
    with dg.build_sensor_context(instance_ref=instance.get_ref(), definitions=definitions) as context:
        return definitions.resolve_sensor_def("watch_inboxes").evaluate_tick(context).run_requests


def carry_out(definitions, instance, request):
    return definitions.resolve_job_def(request.job_name).execute_in_process(
        instance=instance,
        partition_key=request.partition_key,
        asset_selection=request.asset_selection,
        tags=request.tags,
        raise_on_error=False,
    )


def launch(definitions, instance, name, partition):
    return definitions.resolve_implicit_global_asset_job_def().execute_in_process(
        instance=instance, partition_key=partition, asset_selection=[key(name)], raise_on_error=False
    )


def latest(instance, name, partition=None):
    wanted = dg.AssetRecordsFilter(key(name), asset_partitions=partition and [partition])
    return instance.fetch_materializations(wanted, limit=1).records[0].asset_materialization


def test_every_asset_is_described_and_partitioned_by_its_kind(study):
    definitions = build_definitions(study, prefix="lab")
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert {"lab/spheroid/embedding", "lab/cell/classifier", "lab/afm/study_som", "lab/report"} <= set(specs)
    assert min(len(spec.description) for spec in specs.values()) > 40
    assert specs["lab/cell/masks"].partitions_def.name == "lab_cell_plates"
    assert specs["lab/afm/effects"].partitions_def.name == "lab_afm_treatments"
    assert specs["lab/cell/hits"].partitions_def is None
    assert ["lab", "cell", "segmentation_model"] in [list(dep.asset_key.path) for dep in specs["lab/cell/masks"].deps]
    assert definitions.resolve_assets_def(["lab", "cell", "masks"]).op.pool == "gpu"
    effects = definitions.resolve_assets_def(["lab", "spheroid", "effects"])
    mapping = effects.get_partition_mapping(dg.AssetKey(["lab", "spheroid", "plate_map"]))
    assert mapping == dg.SpecificPartitionsPartitionMapping([])


def test_a_wrong_schedule_is_named(study):
    configure(study, 'schedule = "nightly"')
    with pytest.raises(UsageError, match="no cron line"):
        build_definitions(study.path)


def test_a_plate_settles_only_when_its_listing_has_stood_still(study):
    def unsettled(now):
        return list(automation.hold_unsettled(Planner(open_study(study.path)), now))

    plate = add_plate(study, "P1", ["a"])
    add_plate(study, "P2", ["a"], seed=1)
    assert unsettled(0) == unsettled(59) == ["P1", "P2"]
    (plate / "masks/E02.png").write_bytes(b"")
    assert unsettled(61) == unsettled(120) == ["P1"]
    assert unsettled(121) == []


def test_the_schedule_takes_a_plate_that_the_sensor_never_saw(study, instance):
    configure(study, "settle_seconds = 0.2")
    add_plate(study, "P1", ["a"], entry="table")
    build_definitions(study).resolve_schedule_def("rescan").job.execute_in_process(instance=instance)
    assert hits(study) == {"a": True}
    assert instance.get_runs_count() == 1


def test_the_bound_resources_do_the_work_on_every_path(study, instance, monkeypatch):
    used, outline = [], measuring.outline_images

    def spy(jobs, **options):
        used.append((options["device"], options["batch_size"]))
        return outline(jobs, **options)

    monkeypatch.setattr(measuring, "outline_images", spy)
    configure(study, "settle_seconds = 0")
    definitions = build_definitions(study, resources={"segmentation": SegmentationResource(device="cpu", batch_size=3)})
    add_plate(study, "P1", ["a"])
    (request,) = tick(definitions, instance)
    add_plate(study, "P2", ["a"], seed=1)
    add_plate(study, "P3", ["a"], seed=2)
    instance.add_dynamic_partitions("spheroid_plates", ["P2", "P3"])
    for run in (
        lambda: carry_out(definitions, instance, request),
        lambda: launch(definitions, instance, "features", "P2"),
    ):
        used.clear()
        assert run().success
        assert set(used) == {("cpu", 3)}
    assert instance.get_runs_count() == 2
    assert instance.get_materialized_partitions(key("masks")) == {"P1", "P2"}

    nowhere = build_definitions(study, resources={"compute": ComputeResource(dask_scheduler="nonsense://")})
    (failure,) = launch(nowhere, instance, "features", "P3").get_step_failure_events()
    assert "No Dask scheduler answers at nonsense://" in failure.step_failure_data.error.message


def test_many_tables_share_a_run_which_takes_only_settled_files_and_colours_each_plate(study, instance):
    configure(study, "settle_seconds = 0")
    plates = [add_plate(study, f"P{seed}", ["a"], entry="table", seed=seed) for seed in range(5)]
    (plates[0] / "platemap.csv").write_text("well,treatment\nB02,a\nB02,b\n")
    definitions = build_definitions(study)
    (request,) = tick(definitions, instance)
    (plates[1] / "features.csv").write_text("well,area\nB02,1")
    assert (request.job_name, carry_out(definitions, instance, request).success) == ("spheroid_plates", False)
    partitions = dg.DynamicPartitionsDefinition(name="spheroid_plates")
    colours = instance.get_status_by_partition(key("plate_map"), ["P0", "P1", "P2"], partitions)
    assert [colour and colour.value for colour in colours.values()] == ["FAILED", None, "MATERIALIZED"]


def test_a_typo_in_the_settings_fails_each_tick_but_plates_are_still_measured(study, instance):
    configure(study, "settle_seconds = 0")
    assert not tick(build_definitions(study), instance)
    configure(study, "settle_seconds = 0\nsead = 1")
    add_plate(study, "P1", ["a"], entry="table")
    definitions = build_definitions(study.path)
    (request,) = tick(definitions, instance)
    assert carry_out(definitions, instance, request).success
    assert instance.get_materialized_partitions(key("features")) == {"P1"}
    with pytest.raises(UsageError, match="Did you mean `seed`"):
        tick(definitions, instance)
    configure(study, "settle_seconds = 0")
    assert [request.job_name for request in tick(definitions, instance)] == ["spheroid_analysis"]


def test_a_plate_that_keeps_killing_the_process_is_set_aside_for_a_while(study, instance, monkeypatch):
    configure(study, "settle_seconds = 0")
    add_plate(study, "P1", ["a"], entry="table")
    (study.path / "results/spheroid/masks").mkdir(parents=True)
    (study.path / "results/spheroid/masks/P1.attempts").write_text("2")
    definitions = build_definitions(study)
    (request,) = tick(definitions, instance)
    assert not carry_out(definitions, instance, request).success
    assert "spheroid_plate" not in [request.job_name for request in tick(definitions, instance)]

    (study.path / "results/spheroid/masks/P1.attempts").write_text("")
    for module in (automation, resources):
        monkeypatch.setattr(module, "RETRY_AFTER_S", 0)
    (request,) = (request for request in tick(definitions, instance) if request.partition_key)
    assert carry_out(definitions, instance, request).success


@pytest.mark.parametrize("pictures", [True])
def test_what_the_ui_shows_of_a_result(study, instance, pictures):
    add_plate(study, "P1", ["Colchicine", "inert"])
    add_plate(study, "![a](b) 2", ["other"], entry="table", seed=1)
    study.run()
    assert "masks/B02.png" in latest(instance, "images", "P1").metadata["files"].value
    assert latest(instance, "hits").metadata["drugs"].value == "Colchicine, other"
    effects = latest(instance, "effects", "colchicine")
    assert effects.metadata["plates"].value.startswith("[P1](/assets/spheroid/")
    assert effects.metadata["plates"].value.endswith("?view=partitions&partition=P1)")
    assert latest(instance, "effects", "other").metadata["plates"].value.startswith(r"[\!\[a\]\(b\) 2](")
    version = asset_graph(catalog()).by_path["spheroid/effects"].version
    assert effects.tags["dagster/code_version"] == str(version)
    read = latest(instance, "plate_map", "P1").tags["dagster/data_version"]
    assert effects.tags["dagster/input_data_version/spheroid/plate_map"] == read
    checks = instance.event_log_storage.get_asset_check_execution_history(dg.AssetCheckKey(key("quality"), "focus"), 9)
    assert {check.evaluation.description.partition(":")[0] for check in checks} == {"P1", "![a] (b) 2"}
    assert not any("\\" in check.evaluation.description for check in checks)

    definitions, picture = build_definitions(study), latest(instance, "masks", "P1").metadata["picture"]
    again = launch(definitions, instance, "masks", "P1")
    assert again.get_asset_materialization_events()[0].materialization.metadata["picture"] == picture
    instance.add_dynamic_partitions("spheroid_treatments", ["Colchicine"])
    (failure,) = launch(definitions, instance, "effects", "Colchicine").get_step_failure_events()
    assert 'Did you mean "colchicine"?' in failure.step_failure_data.error.message


def test_an_idle_run_corrects_a_colour_that_has_gone_wrong(study, instance):
    add_plate(study, "P1", ["a"], entry="table")
    study.run()
    runs = instance.get_runs_count()
    study.run()
    assert instance.get_runs_count() == runs
    instance.report_runless_asset_event(dg.AssetMaterialization(key("hits"), tags={"dagster/data_version": "x"}))
    assert study.run().computed == ()
    assert latest(instance, "hits").metadata["drugs"].value == "a"


def test_only_our_own_dead_runs_and_slots_are_cleared(study, instance):
    slots = instance.event_log_storage
    slots.set_concurrency_slots(GPU_POOL, 2)
    dead, foreign = (instance.add_run(dg.DagsterRun(job, status=dg.DagsterRunStatus.STARTED)) for job in "ab")
    for run in (dead, foreign):
        assert slots.claim_concurrency_slot(GPU_POOL, run.run_id, "masks").is_claimed
    (study_locks(study.path).folder / f".{dead.run_id}.run").touch()
    study.run()
    assert [instance.get_run_by_id(run.run_id).is_finished for run in (dead, foreign)] == [True, False]
    assert slots.get_concurrency_info(GPU_POOL).active_run_ids == {foreign.run_id}


def test_a_long_plate_gives_way_in_the_pool_and_a_table_never_queues(study, instance, monkeypatch):
    monkeypatch.setattr(steps, "TURN_S", 0)
    slots, seen = instance.event_log_storage, []
    slots.set_concurrency_slots(GPU_POOL, 1)
    other = instance.add_run(dg.DagsterRun("other", status=dg.DagsterRunStatus.STARTED)).run_id
    assert slots.claim_concurrency_slot(GPU_POOL, other, "train").is_claimed
    add_plate(study, "P1", ["a"], entry="table")
    add_plate(study, "P2", ["a"], entry="images", seed=1)

    class Rival(Listener):
        def waiting(self, what):
            seen.append(("waits", (study.path / "results/spheroid/images/P2.parquet").exists()))
            slots.free_concurrency_slots_for_run(other)

        def working(self, node, done, total):
            if (node.recipe.name, node.key, done) == ("masks", "P2", 0) and total:
                seen.append(("rival gets in", slots.claim_concurrency_slot(GPU_POOL, other, "train").is_claimed))

    assert study.run(listener=Rival()).ok
    assert seen == [("waits", True), ("rival gets in", False), ("waits", True)]
    selections = {run.tags.get("dagster/partition"): run.asset_selection for run in instance.get_runs()}
    assert [key("masks") in selections[plate] for plate in ("P1", "P2")] == [False, True]
    assert not slots.get_concurrency_info(GPU_POOL).pending_steps


def test_a_second_process_waits_only_for_the_partition_at_work_and_does_not_repeat_it(study):
    add_plate(study, "P1", ["a"], entry="table")
    add_plate(study, "P2", ["b"], entry="table", seed=1)
    waited, second = [], []

    class Second(Listener):
        def waiting(self, what):
            waited.append(what)

    rival = threading.Thread(target=lambda: second.append(run_due(study.path, catalog(), Second())))

    class First(Listener):
        def working(self, node, done, total):
            if (node.recipe.name, node.key) == ("features", "P2") and not rival.ident:
                rival.start()
                wait_until(lambda: waited)

    first = run_due(study.path, catalog(), First())
    rival.join()
    assert waited[0] == "spheroid/features P2"
    assert not first.outcomes.keys() & second[0].outcomes.keys()
    assert hits(study) == {"a": True, "b": True}


def test_a_second_study_may_not_take_the_first_ones_keys(study, tmp_path):
    other = Study.init(tmp_path / "other")
    for each, plate in ((study, "P1"), (other, "P2")):
        add_plate(each, plate, ["a"], entry="table")
    with dg.instance_for_test() as shared:
        tick(build_definitions(study), shared)
        with pytest.raises(UsageError, match="prefix"):
            tick(build_definitions(other), shared)
        tick(build_definitions(other, prefix="b"), shared)
        assert [shared.get_dynamic_partitions(f"{p}spheroid_plates") for p in ("", "b_")] == [["P1"], ["P2"]]


def test_brackets_in_the_path_do_not_drop_the_settings(tmp_path):
    study = Study.init(tmp_path / "screen [2026]")
    (study.path / ".dagster").mkdir()
    (study.path / ".dagster/dagster.yaml").write_text("run_monitoring: {enabled: true}")
    with (
        open_instance(open_study(study.path)) as (instance, _, home),
        dg.DagsterInstance.from_config(str(home)) as same,
    ):
        for each in (instance, same):
            assert (each.telemetry_enabled, each.run_monitoring_enabled) == (False, True)
    assert (study.path / ".dagster/history/runs.db").exists()


def test_a_group_writable_study_stays_so_whatever_the_umask(study):
    add_plate(study, "P1", ["a"], entry="table")
    for path in (study.path, *study.path.rglob("*")):
        path.chmod(path.stat().st_mode | stat.S_IWGRP)
    umask = os.umask(0o077)
    try:
        assert study.run().ok
    finally:
        os.umask(umask)
    made = [path for folder in ("results", ".dagster") for path in (study.path / folder).rglob("*")]
    assert any(path.name == "runs.db" for path in made)
    assert [path for path in made if path.stat().st_mode & 0o060 != 0o060] == []
