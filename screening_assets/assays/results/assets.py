"""What every assay ends with: `quality`, `dose_response` and `hits`."""

import pandas as pd

from screening_assets.assays.imaging.tables import masks_table
from screening_assets.assays.results import tables as results
from screening_assets.planning.asset import Output, Recipe, asset
from screening_assets.planning.step import Step
from screening_assets.stats.checks import CHECKS
from screening_assets.study.assay import Assay


def result_recipes(declared: Assay, *, fewest_items: int = 0) -> list[Recipe]:
    """The three assets."""
    assay = declared.name
    scored, masks = results.contrasts(assay).asset, ["masks"] * declared.segments

    @asset(assay, "plate", reads=["plate_map", *masks, declared.items.asset, scored], settings=[], checks=CHECKS)
    def quality(step: Step) -> Output:
        """Whether the plate can be believed: its controls, its counts, its focus, and patterns across its wells."""
        from screening_assets import stats

        replicates = step.read(results.replicates(assay))
        verdicts = stats.check_plate(
            step.read(declared.items),
            replicates,
            focus=_blurred(step) if masks else None,
            confounders=step.notes("plate_map")["confounders"],
            min_items=fewest_items,
        )
        failed = list(verdicts.loc[~verdicts["passed"], "check"])
        return Output({results.quality(assay): verdicts}, {"failed": failed}, lambda: _heat_map(replicates))

    @asset(assay, "treatment", reads=["plate_map", scored, "effects"], settings=[])
    def dose_response(step: Step) -> Output:
        """The dose at which the treatment has half its full effect (EC50), or why none can be given."""
        from screening_assets import stats

        fits = stats.fit_dose_response(step.own_rows(results.contrasts(assay)))
        return Output({results.dose_response(assay): fits}, picture=lambda: _curves(step, fits))

    @asset(assay, "study", reads=["effects", *[scored] * (assay == "spheroid")], settings=[])
    def hits(step: Step) -> Output:
        """Which treatments changed the cells, at which dose, corrected for the number of conditions tested."""
        from screening_assets import stats

        called = stats.call_hits(step.read(step.table("effects")))
        tables = {step.table("hits"): called}
        if assay == "spheroid":
            from screening_assets.heteroid import compare_treatments

            tables[step.table("treatment_differences")] = compare_treatments(step.read(step.table("cluster_counts")))
        return Output(tables, {"hits": int(called["hit"].eq(True).sum()), "conditions": len(called)})

    return [quality, dose_response, hits]


def _heat_map(replicates: pd.DataFrame) -> bytes | None:
    from screening_assets.report.figures.plate import plate_heat_map

    panel = plate_heat_map(replicates)
    return panel.png if panel else None


def _curves(step: Step, fits: pd.DataFrame) -> bytes | None:
    if fits["p_value"].isna().all():
        return None
    from screening_assets.report.figures.responses import dose_response_curves
    from screening_assets.report.palette import Palette

    replicates, contrasts = step.read(results.replicates(step.assay)), step.own_rows(results.contrasts(step.assay))
    panel = dose_response_curves(fits, replicates, contrasts, Palette())
    return panel.png if panel else None


def _blurred(step: Step) -> pd.DataFrame:
    from screening_assets.morphology.blur import flag_blurred

    masks = step.read(masks_table(step.assay))
    return masks[["source"]].assign(blurred=flag_blurred(masks["focus"].to_numpy()))
