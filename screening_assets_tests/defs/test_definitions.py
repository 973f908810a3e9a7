import time

import dagster as dg
import pytest

from screening_assets.assays.registry import open_study
from screening_assets.defs import automation
from screening_assets.defs.materialize import asset_definitions
from screening_assets.errors import UsageError
from screening_assets.planning.planner import Planner
from screening_assets_tests.studies import add_plate, configure

PARTITIONS = {
    "plate": "plate_map images masks features cluster_assignments unit_space anomalies curves maxwell_fits quality",
    "treatment": "focused_pds som_codebooks effects dose_response",
}


def test_every_asset_is_described_and_partitioned_by_its_kind(study, monkeypatch):
    monkeypatch.setenv("SCREENING_STUDY", str(study.path))
    definitions = automation.definitions()
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert {"spheroid/embedding", "cell/classifier", "afm/study_som", "report"} <= set(specs)
    for path, spec in specs.items():
        assay, _, name = path.partition("/")
        kinds = [f"{assay}_{kind}s" for kind, names in PARTITIONS.items() if name in names.split()]
        assert [spec.partitions_def.name] == kinds if kinds else spec.partitions_def is None
        assert len(spec.description) > 40
    assert dg.AssetKey(["cell", "segmentation_model"]) in {dep.asset_key for dep in specs["cell/masks"].deps}
    assert definitions.resolve_assets_def(["cell", "masks"]).op.pool == "gpu"


def test_the_edge_from_plates_to_treatments_blocks_nothing():
    effects = asset_definitions().resolve_assets_def(["spheroid", "effects"])
    mapping = effects.get_partition_mapping(dg.AssetKey(["spheroid", "cluster_assignments"]))
    assert mapping == dg.SpecificPartitionsPartitionMapping([])


def test_a_wrong_schedule_is_named(study, monkeypatch):
    monkeypatch.setenv("SCREENING_STUDY", str(study.path))
    configure(study, 'schedule = "nightly"')
    with pytest.raises(UsageError, match="no cron line"):
        automation.definitions()


def test_a_plate_settles_only_when_its_listing_has_stood_still(study):
    def unsettled(now):
        return [plate.name for plate in automation.hold_unsettled(Planner(open_study(study.path)), now)]

    plate = add_plate(study, "P1", ["a"])
    add_plate(study, "P2", ["a"])
    assert unsettled(0) == unsettled(59) == ["P1", "P2"]
    (plate / "masks/E02.png").write_bytes(b"")
    assert unsettled(61) == unsettled(120) == ["P1"]
    assert unsettled(121) == []


def test_the_schedule_takes_a_plate_that_the_sensor_never_saw(study, monkeypatch):
    monkeypatch.setenv("SCREENING_STUDY", str(study.path))
    configure(study, "settle_seconds = 0.2")
    add_plate(study, "P1", ["a"])
    definitions = automation.definitions()
    with dg.instance_for_test() as instance:
        context = dg.build_schedule_context(instance, repository_def=definitions.get_repository_def())
        (request,) = definitions.resolve_schedule_def("rescan").evaluate_tick(context).run_requests
        definitions.resolve_job_def("update_study").execute_in_process(request.run_config, instance=instance)
    assert list(study.table("spheroid_hits")["hit"]) == [True]


def test_a_plate_that_keeps_killing_the_process_is_set_aside_when_unattended(study, monkeypatch):
    monkeypatch.setenv("SCREENING_STUDY", str(study.path))
    configure(study, "settle_seconds = 0")
    add_plate(study, "P1", ["a"])
    add_plate(study, "P2", ["b"])
    (study.path / "results/spheroid/masks").mkdir(parents=True)
    (study.path / "results/spheroid/masks/P1.attempts").write_text("2")
    with dg.instance_for_test() as instance:
        automation.definitions().resolve_job_def("update_study").execute_in_process(instance=instance)
        assert list(study.table("spheroid_hits")["treatment"]) == ["b"]
        for later, due in ((0, False), (automation.RETRY_AFTER_S + 1, True)):
            planner = Planner(open_study(study.path))
            automation.hold_unsettled(planner, time.time() + later)
            assert automation.work_to_do(planner, instance) == due
