"""The package that docs/extending.md shows, installed and used from another process."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from screening_assets_tests.studies import add_plate, layout, write_map

ROOT = Path(__file__).parents[2]
USE = """
import json, os
import dagster as dg
from screening_assets import Study, build_definitions
from mylab.definitions import defs

study = Study.open(os.environ["SCREENING_STUDY"])
assert study.run().ok

@dg.asset(
    ins={"one": dg.AssetIn(["spheroid", "plate_map"], metadata={"table": "sources"})},
    partitions_def=dg.DynamicPartitionsDefinition(name="spheroid_plates"),
)
def plates(one):
    return sorted(set(one["plate"]))

job = dg.Definitions.merge(defs, dg.Definitions([plates])).resolve_implicit_global_asset_job_def()
with dg.DagsterInstance.from_config(str(study.path / ".dagster")) as instance:
    whole = job.execute_in_process(instance=instance, asset_selection=[dg.AssetKey("median_area")])
    both = [dg.AssetKey("plates"), dg.AssetKey(["spheroid", "plate_map"])]
    part = job.execute_in_process(instance=instance, asset_selection=both, partition_key="P2")
    logged = instance.get_materialized_partitions(dg.AssetKey(["glow", "effects"]))
hits = dict(study.sql("SELECT treatment, hit FROM glow_hits").to_numpy().tolist())
print(json.dumps([whole.output_for_node("median_area"), part.output_for_node("plates"), hits, sorted(logged)]))
"""


def test_another_package_reads_our_assets_and_adds_an_assay(study, tmp_path):
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    for name, text in [("mylab/__init__.py", ""), *re.findall(r"(?ms)^```\w+\n# (\S+)\n(.*?)^```", page)]:
        (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    install = ["install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, tmp_path / "source"], check=True, capture_output=True)

    tables = [add_plate(study, f"P{n}", ["a"], entry="table", seed=n) / "features.csv" for n in (1, 2)]
    wells, rng = layout(["Dimmerol", "inert"], replicates=5), np.random.default_rng(0)
    write_map(study.path / "inbox/glow/G1/platemap.csv", wells)
    glow = [(well, rng.normal(300 if drug == "Dimmerol" else 1000, 30)) for well, drug in wells]
    pd.DataFrame(glow, columns=["well", "glow"]).to_csv(study.path / "inbox/glow/G1/reading.csv", index=False)

    variables = {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path / "site", ROOT))), "SCREENING_STUDY": str(study.path)}
    done = subprocess.run([sys.executable, "-c", USE], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    medians, plates, hits, logged = json.loads(done.stdout)
    typed = pd.concat(map(pd.read_csv, tables))
    assert medians["a"] == pytest.approx(typed.loc[typed["well"].str.endswith("03"), "area"].median())
    assert (plates, hits, logged) == (["P2"], {"Dimmerol": True, "inert": False}, ["dimmerol", "inert"])
    assert "Dimmerol" in (study.path / "results/report.html").read_text(encoding="utf-8")
