"""The well assay on public data with published answers: `python -m benchmarks.well_accuracy DATA WORK [NAME ...]`.

DATA is the folder that docs/architecture.md describes. Each set becomes a study under WORK, and is run.
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from screening_assets import Study, stats
from screening_assets.assays.comparisons.profiles import replicate_medians
from screening_assets.assays.registry import catalog
from screening_assets.planning.session import run_due
from screening_assets.simulate.well_tables import simulate_matrix
from screening_assets.stats.growth import fit_gr
from screening_assets.stats.library import median_polish
from screening_assets.stats.positions import well_positions
from screening_assets.stats.profiles import condition_profiles
from screening_assets.stats.similarity import nearest_conditions
from screening_assets.stats.synergy import estimate_synergy


def run_plates(root: Path, data: pd.DataFrame, plate_map: pd.DataFrame | None = None, settings: str = "") -> Study:
    """A study with a folder for each plate of a table, brought up to date."""
    study = Study.init(root)
    (root / "study.toml").write_text(f"[well]\n{settings}\n", encoding="utf-8")
    for name, table in (("data.csv", data), ("platemap.csv", plate_map)):
        for plate, rows in () if table is None else table.groupby("plate"):
            (folder := root / "inbox" / "well" / str(plate)).mkdir(exist_ok=True)
            if not (folder / name).exists():
                rows.to_csv(folder / name, index=False)
    run_due(root, catalog())
    return study


def hts007(data: Path, root: Path) -> None:
    """GR against the GR authors' tool, at the scan of each plate that it used."""
    study = run_plates(root, pd.read_csv(data / "data.csv.gz"), pd.read_csv(data / "platemap.csv"))
    wells = pd.read_csv(data / "reference_wells.csv.gz").rename(columns={"well": "replicate_id"})
    rates = study.table("well_growth").merge(wells[["plate", "replicate_id", "t_h", "GRvalue"]])
    rates = rates[(rates["time_h"] - rates["t_h"]).abs() < 1]
    print(f"GR of {len(rates)} of {len(wells)} wells, within {(rates['gr'] - rates['GRvalue']).abs().max():.1g}")
    reference = pd.read_csv(data / "reference.csv").rename(columns={"cell_line": "group"})
    reference = reference[np.isfinite(reference["GR50"])]
    stored = study.sql("SELECT * FROM well_dose_response WHERE measurement = 'cell count'").drop_duplicates(
        ["treatment", "group", "time_h"]
    )
    nearest = stored.merge(rates.groupby("group", as_index=False)["t_h"].median())
    nearest = nearest.loc[
        (nearest["time_h"] - nearest["t_h"]).abs().groupby([nearest["treatment"], nearest["group"]]).idxmin()
    ]
    for what, fits in (("the same scans", fit_gr(rates.assign(time_h=72.0))), ("the nearest stored scan", nearest)):
        ratios = reference.merge(fits, how="left").eval("gr50 / GR50")
        close = ratios.dropna().between(0.5, 2).mean()
        print(f"GR50 from {what}: given for {ratios.notna().mean():.0%} of {len(ratios)}, {close:.0%} within twofold")


def checkerboard(data: Path, root: Path) -> None:
    """Bliss and HSA against SynergyFinder, and the intervals on simulated independent drugs."""
    wells = pd.read_csv(data / "data.csv.gz")
    wells["plate"] = wells["block_id"].astype(str) + "_" + wells["plate"].astype(str)
    found = run_plates(root, wells, settings='columns = { group = "block_id" }').table("well_synergy")
    found = found.assign(block_id=found["group"].astype(int), conc1=found["dose_a"], conc2=found["dose_b"])
    left = 100 - pd.read_csv(data / "reference.csv").set_index(["block_id", "conc1", "conc2"])["inhibition"]
    none = np.zeros(len(found))
    untreated, a, b, both = (
        left[pd.MultiIndex.from_arrays([found["block_id"], *doses])].to_numpy()
        for doses in ((none, none), (found["conc1"], none), (none, found["conc2"]), (found["conc1"], found["conc2"]))
    )
    # Without a rescaling of ours, the two share the file's own 100%.
    pooled = wells.rename(columns={"block_id": "group", "response": "size"})
    combined = pooled["conc1"] * pooled["conc2"] > 0
    pooled = pooled.assign(
        treatment=np.select([combined, pooled["conc1"] > 0], ["A + B", "A"], "B"),
        dose=pooled["conc1"].where(pooled["conc1"] > 0, pooled["conc2"]),
        combination=pooled.apply(lambda row: f"A {row.conc1:g} + B {row.conc2:g}", axis=1).where(combined),
        role=np.where(pooled["conc1"] + pooled["conc2"] > 0, "sample", "control"),
        experiment=pooled["plate"],
    ).assign(unit=None, replicate_id=None, time_h=np.nan, measurement="response")
    same = estimate_synergy(pooled.assign(size=pooled["size"].where(pooled["role"] == "sample", 100)))
    same = same.merge(
        pd.read_csv(data / "reference.csv"),
        left_on=["group", "dose_a", "dose_b"],
        right_on=["block_id", "conc1", "conc2"],
    )
    for model, theirs, expected in (("bliss", "Bliss", a * b / untreated), ("hsa", "HSA", np.minimum(a, b))):
        exact = (same[f"{model}_excess"] - same[f"{theirs}_synergy"]).abs().max()
        gap = np.abs(found[f"{model}_excess"] - 100 * (expected - both) / untreated)
        print(f"{theirs}, {len(same)} pairs on the same 100% level: within {exact:.1g} points")
        print(f"  on each plate's own controls against the matrix's: median {gap.median():.2f}, most {gap.max():.2f}")
    rng = np.random.default_rng(7)
    for design in (
        {"experiments": 1, "wells": 3},
        {"experiments": 1, "wells": 2, "controls": 2},
        {"experiments": 2},
        {"experiments": 3, "wells": 1, "controls": 1},
        {"experiments": 3, "potency_sd": 0.4, "condition_sd": 0.1},
    ):
        null = estimate_synergy(pd.concat([simulate_matrix(rng, **design).assign(group=str(i)) for i in range(200)]))
        print(f"{design}: the interval excludes 0 in {null.eval('bliss_low > 0 or bliss_high < 0').mean():.1%}")


def bbbc021(data: Path, root: Path) -> None:
    """Hits, and whether the nearest other compound shares the mechanism."""
    plate_map = pd.read_csv(data / "platemap.csv")
    study = run_plates(root, pd.read_csv(data / "data.csv.gz"), plate_map)
    hits, wells = study.table("well_hits"), study.table("well_measurements")
    print(f"{hits['hit'].eq(True).sum()} of {len(hits)} conditions are hits")
    mechanism = plate_map.groupby("treatment")["moa"].first()
    features = [name for name in wells if name.startswith(("Cells_", "Nuclei_", "Cytoplasm_"))]
    every = nearest_conditions(condition_profiles(replicate_medians(wells, features)), most=len(hits))
    every["same"] = every["treatment"].map(mechanism) == every["other"].map(mechanism)
    scores = every.groupby(["treatment", "dose"], as_index=False)["same"].agg(
        nearest="first", precision=lambda same: (same.cumsum() / np.arange(1, len(same) + 1))[same].mean()
    )
    tuned = scores["treatment"].map(mechanism).isin(sorted(set(mechanism) - {"DMSO"})[::2])
    for what, rows in (("all", scores), ("the half tuned on", scores[tuned]), ("the other half", scores[~tuned])):
        print(f"{what}: {len(rows)} conditions, {rows['nearest'].mean():.1%}, mAP {rows['precision'].mean():.3f}")
    stored = study.sql("SELECT * FROM well_similarity WHERE rank = 1")
    print(f"well_similarity: {(stored['treatment'].map(mechanism) == stored['other'].map(mechanism)).mean():.1%}")
    named = (
        study.table("well_treatments").set_index("treatment")["summary"].str.extract(r"most like (.+)\.")[0].dropna()
    )
    print(
        f"{len(named)} summaries name a drug, {(named.map(mechanism) == mechanism[named.index]).sum()} of its mechanism"
    )


def kcviab(data: Path, root: Path) -> None:
    """Median polish against R's, on the raw values and on the scores that are tested."""
    values, plate_map = pd.read_csv(data / "data.csv.gz"), pd.read_csv(data / "platemap.csv")
    # The reference fits the samples that have no name too, and leaves out the wells that the authors flagged.
    unnamed = plate_map["treatment"].isna() & (plate_map["role"] == "sample")
    plate_map.loc[unnamed, "treatment"] = plate_map["library_plate"].astype(str) + "-" + plate_map["well"]
    plate_map.loc[plate_map["flagged"], "role"] = "other"
    study = run_plates(root, values, plate_map, 'roles = { other = "blank" }')
    reference = pd.read_csv(data / "reference.csv.gz").merge(values).query("in_fit").dropna(subset="residual")
    replicates = study.table("well_replicates")
    replicates = replicates.assign(well=replicates["replicate_id"], tested=stats.adjust_scores(replicates))
    gaps = []
    for _, rows in reference.merge(replicates[["plate", "well", "tested"]]).groupby("plate"):
        raw = median_polish(
            rows["value"].to_numpy(float), *well_positions(rows["well"].to_numpy()), rows["in_fit"].to_numpy()
        )
        centred = rows["tested"] - rows["tested"].median()
        b_scores = centred / (1.4826 * centred.abs().median())
        mad = (rows["residual"] / rows["b_score"]).median()
        gaps.append(((raw - rows["residual"]).abs().max() / mad, (b_scores - rows["b_score_log2"]).abs().max()))
    print("Residuals within {:.2%} of a MAD, and the tested log scores within {:.2%}".format(*np.max(gaps, axis=0)))
    _count_hits(study)


def uniform(data: Path, root: Path) -> None:
    """Plates of vehicle alone, as a library of inert compounds on duplicate plates."""
    values = pd.read_csv(data / "data.csv.gz")
    pair = pd.Series(pd.factorize(values["plate"])[0] // 2).astype(str)
    _count_hits(run_plates(root, values, values[["plate", "well"]].assign(treatment="L" + pair + "-" + values["well"])))


def incucyte(data: Path, root: Path) -> None:
    """An export as saved, with its own map."""
    study = Study.init(root)
    (folder := root / "inbox" / "well" / "plate").mkdir(exist_ok=True)
    for file in (data / "confluence.txt", data.parents[1] / "platemaps" / "incucyte.PlateMap"):
        shutil.copyfile(file, folder / file.name)
    run_due(root, catalog())
    print(f"{study.table('well_growth')['gr'].count()} GR values")
    print(study.table("well_treatments")[["treatment", "group", "ec50", "ic50", "gr50", "summary"]].to_string())


def _count_hits(study: Study) -> None:
    hits = study.sql("SELECT * FROM well_treatments WHERE role = 'sample'")
    print(f"{hits['p_value'].count()} of {len(hits)} samples tested; {hits['hit'].eq(True).mean():.2%} are hits")


CHECKS: dict[str, Callable[[Path, Path], None]] = {
    check.__name__: check for check in (incucyte, checkerboard, bbbc021, hts007, kcviab, uniform)
}

if __name__ == "__main__":
    for name in sys.argv[3:] or CHECKS:
        print(f"## {name}", flush=True)
        CHECKS[name](Path(sys.argv[1]) / "well" / name, Path(sys.argv[2]).resolve() / name)
