"""What every assay ends with: `quality`, `model`, `effects`, `dose_response` and `hits`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from screening_assets import stats
from screening_assets.assays.comparisons.assets import comparison_recipes
from screening_assets.assays.imaging.tables import masks_table
from screening_assets.assays.results import compared
from screening_assets.assays.results.extension import Extension, Tables, own_rows, share_of
from screening_assets.assays.results.tables import SCORING_KEYS
from screening_assets.planning.asset import Output, Recipe, asset
from screening_assets.planning.step import Step
from screening_assets.stats.dose_response import FEWEST_DOSES
from screening_assets.study.assay import Assay
from screening_assets.study.reading import concatenate
from screening_assets.study.schema import Table

Readouts = Sequence[stats.Readout] | Callable[[Step, pd.DataFrame], tuple[pd.DataFrame, Sequence[stats.Readout]]]
"""Columns of an assay's items, or a function that adds them to a plate's items and says which they are."""

_HITS_NAMED = 20


def scored_tables(step: Step, replicates: pd.DataFrame) -> dict[Table, pd.DataFrame]:
    """What a plate's last asset stores for the model. The asset must name `SCORING_KEYS` among its settings."""
    contrasts = stats.compare_plate(replicates, **step.settings.model_dump(include=set(SCORING_KEYS)))
    return {step.table("replicates"): replicates, step.table("contrasts"): contrasts}


def result_recipes(
    declared: Assay,
    *,
    readouts: Readouts | None = None,
    fewest_items: int = 0,
    checks: Mapping[str, str] | None = None,
    quality: Sequence[Extension] = (),
    effects: Sequence[Extension] = (),
    dose_response: Sequence[Extension] = (),
    hits: Sequence[Extension] = (),
) -> list[Recipe]:
    """The shared assets, each with the assay's extensions of it.

    With `readouts`, they begin with `replicates`. Otherwise an asset of the assay's own stores `scored_tables`.
    `checks` names and describes the checks that the extensions of `quality` add.
    """
    scored = next(table.asset for table in declared.tables if table.name == "contrasts")
    return [
        *([] if readouts is None else [_replicates(declared, readouts)]),
        _quality(declared, scored, fewest_items, {**stats.CHECKS, **(checks or {})}, quality),
        _model(declared.name, scored),
        *comparison_recipes(declared),
        _effects(declared.name, effects),
        _dose_response(declared.name, [*dose_response, compared.DOSE_RESPONSE]),
        _hits(declared.name, [*hits, compared.HITS], effects_extended=bool(effects)),
    ]


def _needs(extensions: Sequence[Extension], *reads: str) -> dict[str, Any]:
    return {
        "reads": list(dict.fromkeys([*reads, *(name for extension in extensions for name in extension.reads)])),
        "settings": sorted({key for extension in extensions for key in extension.settings}),
    }


def _extended(step: Step, extensions: Sequence[Extension], tables: Tables) -> dict[Table, pd.DataFrame]:
    for extension in extensions:
        tables = {**tables, **extension.compute(step, tables)}
    return {step.table(name): frame for name, frame in tables.items()}


def _replicates(declared: Assay, readouts: Readouts) -> Recipe:
    @asset(declared.name, "plate", reads=["plate_map", declared.items.asset])
    def replicates(step: Step) -> Output:
        """Each well's or dish's scores, and each condition beside the plate's controls."""
        items = step.read(declared.items)
        scored, chosen = readouts(step, items) if callable(readouts) else (items, readouts)
        return Output(scored_tables(step, stats.summarise_replicates(scored, chosen)))

    return replicates


def _quality(
    declared: Assay, scored: str, fewest_items: int, checks: Mapping[str, str], extensions: Sequence[Extension]
) -> Recipe:
    reads = ["plate_map", *["masks"] * declared.segments, declared.measured.asset, scored]

    @asset(declared.name, "plate", checks=checks, version=2, **_needs(extensions, *reads))
    def quality(step: Step) -> Output:
        """Whether the plate can be believed: its controls, its counts, its focus, and patterns across its wells."""
        replicates = step.read(step.table("replicates"))
        verdicts = stats.check_plate(
            step.read(declared.measured),
            replicates,
            focus=_blurred(step) if declared.segments else None,
            confounders=step.notes("plate_map")["confounders"],
            min_items=fewest_items,
        )
        tables = _extended(step, extensions, {"quality": verdicts})
        verdicts = tables[step.table("quality")]
        failed = list(verdicts.loc[~verdicts["passed"].astype(bool), "check"])
        return Output(tables, {"failed": failed}, lambda: _plate_picture(replicates))

    return quality


def _model(assay: str, scored: str) -> Recipe:
    @asset(assay, "study", reads=["plate_map", scored], settings=SCORING_KEYS)
    def model(step: Step) -> Output:
        """One mixed model for all plates: how much wells and experiments vary, and what each condition changed."""
        contrasts = step.read(step.table("contrasts"))
        fitted = stats.fit_model(contrasts.assign(outdated=contrasts["plate"].isin(step.outdated())))
        maps = [step.notes("plate_map", plate) for plate in step.names("plate_map")]
        combinations: dict[str, dict[str, str]] = {}
        for notes in maps:
            for key, doses in notes.get("mixtures", {}).items():
                combinations.setdefault(notes["treatments"][key].casefold(), {}).update(doses)
        replicates = step.read(step.table("replicates"))
        tables = {
            "model": fitted.variances,
            "tests": stats.condition_tests(fitted),
            "treatment_tests": stats.treatment_tests(fitted),
            "readout_effects": stats.readout_effects(fitted),
            "changes": stats.measured_changes(fitted),
            "responses": stats.replicate_responses(replicates, fitted, baseline=step.settings.baseline),
            "dose_points": stats.dose_points(fitted, combinations),
        }
        return Output(_extended(step, (), tables), {"conditions": len(tables["tests"])})

    return model


def _effects(assay: str, extensions: Sequence[Extension]) -> Recipe:
    @asset(assay, "treatment", version=2, **_needs(extensions, "plate_map", "model"))
    def effects(step: Step) -> Output:
        """What the treatment changed at each dose and time, against matched controls, and how sure that is."""
        return Output(_extended(step, extensions, {"effects": own_rows(step, "tests")}))

    return effects


def _dose_response(assay: str, extensions: Sequence[Extension]) -> Recipe:
    @asset(assay, "treatment", version=2, **_needs(extensions, "plate_map", "model", "effects"))
    def dose_response(step: Step) -> Output:
        """The doses at which the treatment has half its full effect (EC50) and halves a measurement (IC50)."""

        def without_curves() -> pd.DataFrame:
            tests = step.read(step.table("tests"))
            return stats.fit_curves(step.read(step.table("dose_points")), tests[~_in_dose_series(tests)])

        # A library has thousands of treatments that only need their reason, which is quicker for all at once.
        fits = share_of(step, "without curves", without_curves)
        if fits.empty:
            fits = stats.fit_curves(own_rows(step, "dose_points"), own_rows(step, "tests"))
        return Output(
            _extended(step, extensions, {"dose_response": fits}), picture=lambda: _treatment_picture(step, fits)
        )

    return dose_response


def _in_dose_series(conditions: pd.DataFrame) -> pd.Series:
    """Whether each condition's treatment has enough doses for a curve."""
    doses = conditions["dose"].groupby(conditions["treatment"].str.casefold())
    return doses.transform("nunique") >= FEWEST_DOSES


def _hits(assay: str, extensions: Sequence[Extension], *, effects_extended: bool) -> Recipe:
    @asset(assay, "study", version=2, **_needs(extensions, "plate_map", "model", "effects", "dose_response"))
    def hits(step: Step) -> Output:
        """Which treatments did anything, what, how much and at what dose, corrected for the number tested."""
        effects, tests, changes = (
            step.read(step.table(name))
            for name in ("effects" if effects_extended else "tests", "treatment_tests", "changes")
        )
        # Only what the model does not hold is read back from the treatments, since a library has a file for each.
        names = {name.casefold(): name for name in step.names("dose_response")}
        effects = effects[effects["treatment"].str.casefold().isin(names)]
        fitted, curves = effects.loc[_in_dose_series(effects), "treatment"].str.casefold(), step.table("dose_response")
        fits = concatenate(curves, (step.read(curves, names[name]) for name in fitted.unique()))
        called = stats.call_hits(effects)
        treatments = stats.summarise_treatments(tests, called, changes, fits, typed_units=_typed_units(step))
        tables = _extended(step, extensions, {"hits": called, "treatments": treatments})
        found = treatments.loc[treatments["hit"].eq(True).fillna(False), "treatment"].unique()
        notes = {"hits": int(called["hit"].eq(True).sum()), "conditions": len(called)}
        return Output(tables, notes | {"strongest treatments": list(found[:_HITS_NAMED])})

    return hits


def _typed_units(step: Step) -> dict[str, str]:
    """The molar unit in which most of each treatment's doses were typed, where that is not the stored one."""
    sources = step.read(step.table("sources"))
    if "typed_unit" not in sources:
        return {}
    units = sources["typed_unit"].where(sources["typed_unit"].notna(), sources["unit"])
    counts = sources[["treatment"]].assign(unit=units)[sources["dose"] > 0].value_counts().sort_index()
    return dict(counts.sort_values(kind="stable").index)


def _plate_picture(replicates: pd.DataFrame) -> bytes | None:
    from screening_assets.report.pictures import plate_picture

    return plate_picture(replicates)


def _treatment_picture(step: Step, fits: pd.DataFrame) -> bytes | None:
    from screening_assets.report.pictures import treatment_picture

    return treatment_picture(own_rows(step, "changes"), fits, step.read(step.table("responses")))


def _blurred(step: Step) -> pd.DataFrame:
    from screening_assets.morphology.blur import flag_blurred

    masks = step.read(masks_table(step.assay))
    return masks[["source"]].assign(blurred=flag_blurred(masks["focus"].to_numpy()))
