import shutil

import numpy as np
import pandas as pd
import pytest

from screening_assets.api import Study
from screening_assets.errors import UsageError
from screening_assets.mechanics import PROPERTIES
from screening_assets.simulate.afm_demo import draw_cells, write_demo
from screening_assets.simulate.afm_properties import Drug, simulate_properties
from screening_assets_tests.study.lab import Lab

QUICK = "[afm]\nrestarts = 2\ntreatment_restarts = 1\nepochs = 100\n"
DRUGS = [Drug("DMSO", 45, role="control"), Drug("stiffener", 45, (5, 5))]


def add_table(root, plate, fits, columns=PROPERTIES):
    folder = root / "inbox" / "afm" / plate
    folder.mkdir(parents=True)
    fits[["treatment", "dish", *columns]].to_csv(folder / "features.csv", index=False)


def run(root, settings):
    (root / "study.toml").write_text(settings, encoding="utf-8")
    lab = Lab(root, assays=("afm",), analysed=True)
    lab.run()
    return lab


def test_the_demo_gives_back_what_was_planted(tmp_path):
    study = run(tmp_path, write_demo(tmp_path, size="small", seed=0))
    hits = study.table("afm_hits").set_index("treatment")
    assert hits["hit"].to_dict() == {"Estrogen": True, "Resveratrol": True, "Tamoxifen": False}
    assert set(hits["replicate"]) == {"dish"}
    assert study.table("afm_quality").query("not passed")["detail"].tolist() == []

    truth = draw_cells(size="small", seed=0).eval("log_e_inst = log(e_inf_pa + e1_pa + e2_pa)")
    planted = truth.groupby("treatment")["log_e_inst"].mean()
    assert hits["e_inst_fold"].to_dict() == pytest.approx(np.exp(planted - planted.pop("DMSO")).to_dict(), rel=0.05)

    assigned = study.table("afm_cluster_assignments")
    assert len(assigned) == len(truth)
    assert set(assigned.loc[assigned["cluster"] == 4, "treatment"]) == {"Resveratrol"}
    counts = study.table("afm_clusters_by_treatment").groupby("cluster")["n_cells"].sum()
    assert counts.tolist() == study.table("afm_study_som").groupby("cluster")["n_cells"].sum().tolist()
    usable = assigned.query("status == 'ok'")["treatment"].value_counts()
    codebooks = study.table("afm_som_codebooks").groupby("treatment")[["n_treated", "n_cells"]].sum()
    assert codebooks.T.to_dict("list") == {name: [usable[name], usable[name] + usable["DMSO"]] for name in hits.index}


def test_a_new_plate_is_scored_against_the_reference_map(tmp_path):
    add_table(tmp_path, "first", simulate_properties(DRUGS, rng=0))
    settings = QUICK + 'reference_plates = ["first"]\n'
    before = run(tmp_path, settings).table("afm_study_som")
    add_table(tmp_path, "second", simulate_properties([DRUGS[0], Drug("novel", 30, (7, 7))], rng=1))
    study = run(tmp_path, settings)
    pd.testing.assert_frame_equal(study.table("afm_study_som"), before)
    shares = study.table("afm_clusters_by_treatment").set_index(["treatment", "cluster"])["share_of_condition"]
    assert shares["novel", 2] > 0.9 > 0.1 > shares["DMSO", 2]


def test_too_few_cells_for_a_map_still_give_a_hit(tmp_path):
    drugs = [Drug("DMSO", 9, role="control"), Drug("stiffener", 9, (10, 10))]
    add_table(tmp_path, "day", simulate_properties(drugs, rng=0))
    study = run(tmp_path, "")
    assert study.table("afm_hits")["hit"].tolist() == [True]
    for view in ("afm_som_summary", "afm_codebook_summaries", "afm_cluster_assignments"):
        assert set(study.table(view)["reason"]) == {"A map needs 20 usable cells, and there are 18."}


def test_a_supplied_table_may_have_other_columns_than_the_nine(tmp_path):
    fits = simulate_properties([DRUGS[0], Drug("glue", 45)], rng=0)
    fits["adhesion"] = np.random.default_rng(0).normal(np.where(fits["treatment"] == "glue", -9, -1))
    add_table(tmp_path, "day", fits, ["e_inst_pa", "adhesion"])
    study = run(tmp_path, QUICK + 'features = ["e_inst_pa", "adhesion"]\n')
    assert study.table("afm_som_scaling")["property"].tolist() == ["e_inst_pa", "adhesion"]
    assert study.table("afm_hits")[["hit", "readout"]].to_numpy().tolist() == [[True, "adhesion"]]


def test_real_curves_give_fold_changes_or_reasons(real_data, tmp_path):
    plate = tmp_path / "inbox" / "afm" / "coatings"
    files = sorted((real_data / "afm" / "coatings_csv").iterdir())
    folders = {"control": files[:3], "later": files[3:5], "coated": files[6:10]}
    folders["oocyte"] = sorted((real_data / "afm" / "oocyte").iterdir())
    for name, sources in folders.items():
        (plate / name).mkdir(parents=True)
        for source in sources:
            shutil.copyfile(source, plate / name / source.name)
    study = run(tmp_path, '[afm]\ntip = { shape = "pyramid", half_angle_deg = 22 }\nspring_constant = 0.1\n')
    fits = study.table("afm_maxwell_fits")
    assert len(study.table("afm_cluster_assignments")) == len(fits)
    hits = study.table("afm_hits").set_index("treatment")
    assert pd.isna(hits["hit"]["coated"])
    assert "5 µm/s" in hits["reason"]["coated"]
    assert "2 µm/s" in hits["reason"]["coated"]
    logs = np.log(fits.set_index("treatment")["e_inst_pa"]).groupby("treatment").mean()
    assert hits["e_inst_fold"]["later"] == pytest.approx(np.exp(logs["later"] - logs["control"]))
    assert pd.isna(hits["e_inst_fold"]["oocyte"])
    assert "0% of cells measurable" in study.table("afm_treatments").set_index("treatment")["summary"]["oocyte"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("grid = [18, 11]", "even number of rows"),
        ("grid = [900, 900]", "2500 nodes"),
        ('tip = { shape = "sphere" }', "radius_um"),
        ("poisson_ratio = 5", "at most 0.5"),
        ("restarts = 0", "afm.restarts"),
    ],
)
def test_impossible_settings_are_refused(tmp_path, line, message):
    (tmp_path / "study.toml").write_text(f"[afm]\n{line}\n")
    with pytest.raises(UsageError, match=message):
        Study.open(tmp_path)
