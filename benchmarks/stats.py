"""The hit test, the EC50 fit and the exports, each beside the usual library for the job."""

import tempfile
import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import brentq, curve_fit
from scipy.stats import f

from benchmarks.harness import Ratio, best_time
from benchmarks.stats_accuracy import dose_series, others
from screening_assets import stats
from screening_assets.simulate.scores import controls, simulate_scores
from screening_assets.study.csv_file import write_csv
from screening_assets.study.workbook import write_workbook

READOUTS = [stats.Readout(f"s{index}") for index in range(8)]


def _hit_test(items: pd.DataFrame) -> Ratio:
    from statsmodels.formula.api import ols
    from statsmodels.stats.multitest import multipletests

    names = [readout.name for readout in READOUTS]

    def ours() -> None:
        stats.call_hits(stats.combine_plates(stats.compare_plate(stats.summarise_replicates(items, READOUTS))))

    def linear_models() -> None:
        wells = items.groupby(["plate", "well", "treatment"], as_index=False)[names].mean()
        p_values = [ols(f"{name} ~ C(treatment) + C(plate)", wells).fit().pvalues for name in names]
        multipletests(np.min(p_values, axis=0), method="fdr_bh")

    what = "Hits of 368 treatments on 2 plates, 8 readouts"
    return Ratio(what, best_time(ours), "statsmodels OLS", best_time(linear_models, repeats=1), 2)


def _study(treatments: int, plates: int) -> pd.DataFrame:
    """Each treatment in 3 wells on each of 3 plates, beside 6 controls."""
    per_plate = 3 * treatments // plates
    items = simulate_scores([controls(6), *others(per_plate)], rng=np.random.default_rng(0), plates=plates, day_sd=0.3)
    batch = (items["plate"].str[1:].astype(int) // 3).astype(str)
    return items.assign(
        treatment=items["treatment"].where(items["role"] == "control", items["treatment"] + "/" + batch)
    )


def _verdicts(plates: list[pd.DataFrame]) -> pd.DataFrame:
    """From the wells, in one table or in one for each plate, to a verdict and a sentence for each treatment."""
    area = stats.Readout("s0", measurement="area", transform="log", amount=True)
    model = stats.fit_model(pd.concat(stats.compare_plate(stats.summarise_replicates(rows, [area])) for rows in plates))
    hits = stats.call_hits(stats.condition_tests(model))
    fits = stats.fit_curves(stats.dose_points(model), hits)
    return stats.summarise_treatments(stats.treatment_tests(model), hits, stats.measured_changes(model), fits)


def _mixed_model() -> Iterator[Ratio]:
    from statsmodels.formula.api import mixedlm

    small, large = _study(210, 21), _study(2010, 201)

    def reml() -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            mixedlm("s0 ~ C(treatment) + C(plate)", small, groups=small["plate"] + small["treatment"]).fit()

    peer = best_time(reml, repeats=1, warm_up=False)
    yield Ratio("210 treatments on 21 plates", best_time(lambda: _verdicts([small])), "statsmodels MixedLM", peer, 20)
    for how, plates in {
        "in one table": [large],
        "plate by plate": [rows for _, rows in large.groupby("plate")],
    }.items():
        ours = best_time(partial(_verdicts, plates), repeats=1, warm_up=False)
        yield Ratio(f"2,010 treatments on 201 plates, {how}", ours, "the limit", 10, 1)

    def bytes_per_well(items: pd.DataFrame) -> float:
        tracemalloc.start()
        stats.combine_plates(stats.compare_plate(stats.summarise_replicates(items, READOUTS[:1])))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / len(items)

    yield Ratio("Memory a well, on 201 plates", bytes_per_well(large), "on 21", bytes_per_well(small), 0.9, "bytes")


def _ec50(items: pd.DataFrame) -> Ratio:
    model = stats.fit_model(
        stats.compare_plate(stats.summarise_replicates(items.assign(group=items["plate"]), READOUTS[:1]))
    )
    points = stats.dose_points(model)
    plates = [(rows["dose"].fillna(1e-9).to_numpy(), rows["s0"].to_numpy()) for _, rows in items.groupby("plate")]

    def curve(dose: np.ndarray, bottom: float, top: float, hill: float, ec50: float) -> np.ndarray:
        return bottom + (top - bottom) * dose**hill / (dose**hill + ec50**hill)

    def profile(dose: np.ndarray, response: np.ndarray) -> None:
        start = [response.min(), response.max(), 1, 0.5]
        best = curve_fit(curve, dose, response, start)[0]
        df = len(dose) - 4
        limit = np.sum((curve(dose, *best) - response) ** 2) * (1 + f.ppf(0.95, 1, df) / df)

        def excess(ec50: float) -> float:
            rest = curve_fit(lambda x, *free: curve(x, *free, ec50), dose, response, best[:3])[0]
            return np.sum((curve(dose, *rest, ec50) - response) ** 2) - limit

        brentq(excess, best[3] / 4, best[3], rtol=0.01)
        brentq(excess, best[3], best[3] * 4, rtol=0.01)

    ours = best_time(lambda: stats.fit_curves(points, model.estimates))
    peer = best_time(lambda: [profile(*plate) for plate in plates])
    return Ratio("An EC50 with its profile interval", ours / len(plates), "scipy curve_fit", peer / len(plates), 2)


def _exports(items: pd.DataFrame, folder: Path) -> Iterator[Ratio]:
    ours = best_time(lambda: write_csv(items, folder / "ours.csv"))
    yield Ratio(f"{len(items):,} rows to CSV", ours, "pandas", best_time(lambda: items.to_csv(folder / "peer.csv")), 2)
    engine = "xlsxwriter" if find_spec("xlsxwriter") else "openpyxl"
    ours = best_time(lambda: write_workbook([("cells", pa.Table.from_pandas(items))], folder / "ours.xlsx"))
    peer = best_time(lambda: items.to_excel(folder / "peer.xlsx", engine=engine), repeats=1, warm_up=False)
    yield Ratio(f"{len(items):,} rows to Excel", ours, engine, peer, 2)


def run() -> Iterator[Ratio]:
    """Each cost beside its peer's."""
    rng = np.random.default_rng(0)
    screen = simulate_scores([controls(16), *others(368, replicates=1)], rng=rng, plates=2, items=100, scores=8)
    series = simulate_scores(dose_series(0.5, height=20), rng=rng, plates=30)
    if find_spec("statsmodels"):
        yield _hit_test(screen)
        yield from _mixed_model()
    yield _ec50(series)
    with tempfile.TemporaryDirectory() as folder:
        yield from _exports(screen[:10_000], Path(folder))
