"""The hit test, the EC50 fit, a treatment's picture and the exports, each beside the usual library for the job."""

import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import brentq, curve_fit
from scipy.stats import f
from screening_assets.report.figures.treatment import treatment_picture
from screening_assets.report.panel import new_figure, to_panel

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


def _ec50(items: pd.DataFrame) -> Ratio:
    contrasts = stats.compare_plate(stats.summarise_replicates(items, READOUTS[:1]))
    series = contrasts.assign(group=contrasts["plate"])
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

    ours = best_time(lambda: stats.fit_dose_response(series))
    peer = best_time(lambda: [profile(*plate) for plate in plates])
    return Ratio("An EC50 with its profile interval", ours / len(plates), "scipy curve_fit", peer / len(plates), 2)


def _picture(items: pd.DataFrame) -> Ratio:
    effects = stats.combine_plates(stats.compare_plate(stats.summarise_replicates(items, READOUTS[:1])))

    def bars() -> None:
        figure, axes = new_figure(size=(5, 2.3))
        axes.barh(effects["dose"].astype(str), effects["effect"])
        to_panel(figure, "", "")

    return Ratio(
        "A treatment's picture", best_time(lambda: treatment_picture(effects)), "matplotlib", best_time(bars), 2
    )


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
    yield _ec50(series)
    yield _picture(series)
    with tempfile.TemporaryDirectory() as folder:
        yield from _exports(screen[:10_000], Path(folder))
