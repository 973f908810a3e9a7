"""The cell assay through the platform, from files to hits."""

import shutil

import cv2
import numpy as np
import pandas as pd
import pytest

from screening_assets import Study
from screening_assets.simulate import cell_demo
from screening_assets.simulate.cell_images import render_cells
from screening_assets.simulate.cell_shapes import Phenotype, arrange_cells
from screening_assets.simulate.cell_tables import Condition, Noise, controls, simulate_plate


def plate_folder(study, name):
    folder = study.path / "inbox" / "cell" / name
    folder.mkdir(parents=True)
    return folder


def supply(study, name, conditions, *, change=lambda cells: cells, **noise):
    cells = simulate_plate(
        conditions, rng=np.random.default_rng(0), noise=Noise(**{"cells": 60, "features": 3} | noise)
    )
    cells = cells.filter(regex=r"^(well|treatment|role|f\d+)$")
    change(cells).to_csv(plate_folder(study, name) / "features.csv", index=False)


def hits_of(study):
    result = study.run()
    assert result.ok, result.failed
    return study.table("cell_hits").set_index("treatment")


def test_the_demo_finds_the_rescue_its_dose_and_nothing_in_the_inert_drug(demo_study):
    study = Study.open(demo_study)
    hits = study.table("cell_hits")
    assert hits[hits.treatment == "DHT"].hit.tolist() == [True] * 3
    assert hits[hits.treatment == cell_demo.INERT].hit.tolist() == [False]
    rescued = hits[(hits.treatment == cell_demo.DRUG) & (hits.dose >= cell_demo.EC50_UM)]
    assert rescued.hit.tolist() == [True] * 3
    assert rescued.moved.str.contains("length_width_ratio ↑").all()

    models = study.table("cell_classifier")
    assert models[["accuracy", "blind_accuracy"]].to_numpy().tolist() == [[1, 1], [1, 1]]
    predictions = study.table("cell_predictions")
    towards = predictions[
        predictions.model.str.startswith(cell_demo.HEALTHY) & (predictions.treatment == cell_demo.DRUG)
    ]
    np.testing.assert_allclose(towards.progress, towards.dose.map(cell_demo.rescued_share), atol=0.1)
    curve = study.table("cell_dose_response").set_index(["treatment", "readout"]).sort_index()
    assert 0.5 < curve.ec50[cell_demo.DRUG, "effect"].item() / cell_demo.EC50_UM < 2


def test_from_images_shrinking_and_killing_are_hits_but_exposure_and_blur_are_not(study):
    folder, rng = plate_folder(study, "P1"), np.random.default_rng(0)
    treatments = ["DMSO"] * 4 + ["brighter", "shrinks", "kills", "blurred once"] * 3
    wells = [f"{'BC'[i % 2]}{i // 2 + 2:02}" for i in range(len(treatments))]
    for well, treatment in zip(wells, treatments, strict=True):
        cells = [Phenotype(19 if treatment == "shrinks" else 26)] * (treatment != "kills") * rng.poisson(35)
        image = render_cells(arrange_cells(rng, (320, 320), cells), rng=rng)
        image = cv2.GaussianBlur(image, (0, 0), 8) if well == wells[-1] else image
        cv2.imwrite(str(folder / f"run_{well}.png"), (image * 20_000).astype(np.uint16) << (treatment == "brighter"))
    pd.DataFrame({"well": wells, "treatment": treatments}).to_csv(folder / "platemap.csv", index=False)

    hits = hits_of(study)
    assert hits.hit.to_dict() == {"shrinks": True, "kills": True, "brighter": False, "blurred once": False}
    assert "area ↓" in hits.moved["shrinks"]
    assert hits.readout["kills"] == "cell_count"
    statuses = study.table("cell_anomalies").groupby("well").status.agg(set)
    assert (statuses[wells[-1]], statuses[wells[-2]]) == ({"blurred"}, {"empty"})


@pytest.mark.parametrize(
    ("conditions", "noise", "reason"),
    [
        ([Condition("drug")], {}, "no controls"),
        ([controls(1), Condition("drug", 1, role="positive")], {"cells": 1}, "no replicates"),
    ],
)
def test_a_study_that_allows_no_test_finishes_and_says_why(study, conditions, noise, reason):
    supply(study, "P1", conditions, **noise)
    hits = hits_of(study)
    assert hits.hit.isna().tolist() == [True]
    assert reason in hits.reason["drug"].lower()


def test_odd_plates_do_not_disturb_a_good_one(study):
    strong = Condition("$drug_1$ <b>", responders=1, shift=4, role="positive")
    supply(study, "good", [controls(4), strong], change=lambda cells: cells.rename(columns={"f2": "distance"}))
    supply(study, "only controls", [controls(2)])
    supply(study, "one feature", [controls(1), Condition("B", 1, 1, role="positive")], features=1)
    supply(study, "constant", [controls(3), Condition("C")], change=lambda cells: cells.assign(f0=1, f1=2, f2=3))
    supply(study, "few cells", [controls(3), Condition("D", survival=0.05)])
    hits = hits_of(study)
    assert hits.hit[strong.treatment]
    assert "distance ↑" in hits.moved[strong.treatment]
    assert (hits.hit["C"], hits.p_value["C"]) == (False, 1)
    assert "9 cells" in study.table("cell_focused_pds").query("treatment == 'D'").reason.iloc[0]
    assert not study.table("cell_quality").set_index(["plate", "check"]).passed["few cells", "objects_per_well"]


def test_real_cells_with_no_treated_replicates_make_no_false_hits(study, real_data):
    folder = plate_folder(study, "EX_01")
    shutil.copy(real_data / "cell/datarail/cells.parquet", folder / "features.parquet")
    shutil.copy(real_data / "cell/datarail/platemap.csv", folder)
    hits = hits_of(study)
    # No drug well here differs from the controls by more than they do from each other, in thousands of cells.
    assert hits.hit.tolist() == [False] * 7
    assert hits.reason.str.contains("dish_variance").all()
    assert len(study.table("cell_anomalies")) == 21_233
