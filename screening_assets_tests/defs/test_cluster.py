import os
import shutil
from pathlib import Path

import numpy as np

from screening_assets import Study
from screening_assets.parallel import cores
from screening_assets.planning import cluster
from screening_assets.planning.session import Listener
from screening_assets.simulate.afm_demo import write_demo
from screening_assets_tests.serving import dask_scheduler, dask_worker
from screening_assets_tests.studies import add_plate, all_tables, assert_same_tables, configure, free_port, write_image


def test_threads_keep_the_order_and_few_items_in_flight():
    taken = []
    results = cluster.Cluster().map(lambda x: x * x, (taken.append(x) or x for x in range(10_000)))
    assert [next(results) for _ in range(3)] == [0, 1, 4]
    assert len(taken) <= 3 + 4 * cores()
    results.close()


def test_long_python_work_moves_to_processes(monkeypatch):
    monkeypatch.setattr(cluster, "_WORTH_PROCESSES_S", 0)
    monkeypatch.setattr(cluster, "cores", lambda: 2)
    results = list(cluster.Cluster().map_python(lambda n: (sum(range(n)), os.getpid()), [10**5, 10**5, 3, 4, 5]))
    assert [total for total, _ in results[2:]] == [3, 6, 10]
    assert [pid == os.getpid() for _, pid in results] == [True, True, False, False, False]


def test_two_workers_give_the_tables_of_one_process_even_if_one_is_killed(study, tmp_path):
    plate, rng = add_plate(study, "P1", ["a", "inert"], entry="images"), np.random.default_rng(0)
    for site in range(40):
        write_image(plate / f"B02_s{site + 2}.png", 36, rng)
    settings = write_demo(study.path, size="small", seed=0)
    configure(study, settings)
    alone = Study.open(shutil.copytree(study.path, tmp_path / "alone"))
    assert alone.run().ok

    with dask_scheduler() as (address, _), dask_worker(address) as victim, dask_worker(address):

        class Killer(Listener):
            def working(self, node, done, total):
                if node.recipe.name == "masks" and 0 < done < total:
                    victim.kill()

        configure(study, f'{settings}\n[compute]\ndask_scheduler = "{address}"')
        assert study.run(assay="afm").ok
        assert study.run(listener=Killer()).ok
        assert victim.poll() == -9
    assert_same_tables(study, all_tables(alone))


def test_a_scheduler_that_is_not_there_is_a_settings_error(study, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_S", 0.2)
    add_plate(study, "P1", ["a"])
    configure(study, f'[compute]\ndask_scheduler = "tcp://127.0.0.1:{free_port()}"')
    result = study.run()
    assert result.wrong_settings
    assert "No Dask scheduler answers" in result.failed[0].reason


def test_another_version_on_a_worker_and_a_scheduler_that_dies_both_pass(study, tmp_path, monkeypatch):
    plate, rng = add_plate(study, "P1", ["a"]), np.random.default_rng(0)
    for site in range(2, 200):
        write_image(plate / f"masks/B02_s{site}.png", 36, rng, as_mask=True)
    monkeypatch.setattr("screening_assets.planning.incremental.cores", lambda: 100)
    other = shutil.copytree(Path(cluster.__file__).parents[1], tmp_path / "other/screening_assets")
    with (other / "errors.py").open("a") as source:
        source.write("# Another build of the same version.\n")
    with dask_scheduler() as (address, scheduler):
        configure(study, f'[compute]\ndask_scheduler = "{address}"')
        with dask_worker(address, cwd=other.parent, env=os.environ | {"PYTHONPATH": str(other.parent)}):
            assert "has another version of screening_assets" in study.run().failed[0].reason
        assert study.table("spheroid_masks").empty

        class Killer(Listener):
            def working(self, node, done, total):
                if 0 < done < total:
                    scheduler.kill()

        with dask_worker(address):
            assert f"{address} was lost" in study.run(listener=Killer()).failed[0].reason
    configure(study, "")
    assert study.run().ok


def test_a_gpu_that_is_full_for_a_moment_does_not_fail_the_plate_for_good(study, monkeypatch):
    class ResourceExhaustedError(Exception):
        pass

    def full(*arguments, **options):
        raise ResourceExhaustedError("OOM when allocating tensor with shape[8,64,768,768]")

    add_plate(study, "P1", ["a"])
    with monkeypatch.context() as patch:
        patch.setattr("screening_assets.assays.imaging.measuring.outline_images", full)
        assert study.run().failed[0].reason.startswith("Out of memory")
    assert study.run().ok
