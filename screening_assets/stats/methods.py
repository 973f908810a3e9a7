"""The statistics paragraph of a paper's methods, from what the model did."""

import numpy as np
import pandas as pd

from screening_assets.stats.design import CONTROLS, LIBRARY_TREATMENTS, NO_CONTROLS, SAMPLES
from screening_assets.stats.effects import TREND_SHARE
from screening_assets.stats.grouping import group_codes, group_rows
from screening_assets.stats.library import POLISHED
from screening_assets.stats.words import counted


def describe_methods(variances: pd.DataFrame, contrasts: pd.DataFrame) -> str:
    """What was done to one assay's data, from its tables `model` and `contrasts`. Empty if nothing was compared."""
    if variances.empty or contrasts.empty:
        return ""
    rows = contrasts[contrasts["role"] != "blank"]
    tested = variances[variances["weight"] > 0].drop_duplicates("readout")
    names = tested["measurement"].where(tested["measurement"].notna(), tested["readout"].str.replace("_", " "))
    logs = rows.loc[(rows["transform"] == "log") & rows["readout"].isin(tested["readout"]), "readout"]
    scores = ", ".join(name + " (log)" * log for name, log in zip(names, tested["readout"].isin(logs), strict=True))
    experiment = group_rows(
        rows, ["experiment"], np.where(rows["experiment"].isna(), group_rows(rows, ["plate"])[0], 0)
    )[0]
    condition = group_rows(rows, ["treatment", "dose", "unit", "group"])[0]
    per_condition = np.bincount(condition[group_codes(condition, experiment)[1]])
    once = (per_condition[condition] == 1)[rows["role"] != "control"].any()
    repeated, within = variances["experiment_df"] > 0, variances["replicate_df"] > 0
    doses = rows[rows["dose"] > 0].groupby(["treatment", "group"], dropna=False)["dose"].nunique().max()
    library, borrowed = rows["library"].dropna(), (rows["reason"] == NO_CONTROLS) & rows["experiment"].notna()
    sentences = {
        f"The replicate was the {' or the '.join(sorted(set(rows['replicate']), reverse=True))}, in "
        f"{counted(len(set(experiment)), 'experiment')} on {counted(rows['plate'].nunique(), 'plate')}. Each "
        f"replicate's score ({scores}) was analysed, for each group and time, by the linear mixed model "
        "score ~ condition + plate + (1 | experiment:condition), fitted by the analysis of variance of a randomised "
        "block design, with replicates of few items weighing less.": True,
        "Scores were taken as changes from the same well or specimen before treatment.": rows["since_baseline"].any(),
        "Each condition was compared with the controls of its own plates.": (rows["comparator"] == CONTROLS).any(),
        "Where the plate map names a comparator, that took the controls' place.": not (
            rows["comparator"].isin((CONTROLS, SAMPLES)).all()
        ),
        "A plate without controls used any of its experiment's other plates, with the variance between plates in the "
        "error; where that was unknown, no test was made.": borrowed.any(),
        f"On plates of {LIBRARY_TREATMENTS} or more treatments the median sample was the reference, and the robust "
        "variance of the samples was the null variance (Efron 2004).": len(library),
        "There, row and column effects were removed by median polish (B-score), unless the layout followed rows or "
        "columns.": (library == POLISHED).any(),
        "Conditions in several experiments had two-sided t-tests against the experiment × condition mean square"
        + ", and were never more significant than against the residual one" * bool((repeated & within).any())
        + ".": repeated.any(),
        "Where that had one degree of freedom, it was moderated (Smyth 2004) by a prior of two that experiments differ "
        "half as much as replicates.": ((variances["experiment_df"] == 1) & within).any(),
        "Conditions in one experiment had two-sided t-tests against the residual mean square, which speak of that "
        "experiment alone.": within.any() and once,
        "Mean squares were pooled over the comparator, the treatment's own doses and the conditions that did not "
        "respond. A condition with a far larger variance had Welch's test, or an intersection-union test of its least "
        "changed replicate, and degrees of freedom were capped to allow for heavy tails.": (repeated | within).any(),
        "A group or time without replicates took the mean square of the others.": (
            ~(repeated | within | variances["assumed"]) & variances["bulk_sd"].isna()
        ).any()
        and (repeated | within).any(),
        f"Where nothing was replicated, {100 * rows['dish_variance'].max():g}% of the variance was assumed to lie "
        "between replicates.": variances["assumed"].any(),
        "The share of lost items was also held to Fisher's exact test (mid-p).": (
            (rows["transform"] == "share") & (rows["weight"] > 0) & (rows["score"] < 1)
        ).any(),
        "Scores were combined by the weighted Simes test.": len(tested) > 1,
        f"A treatment's test combined, by the weighted Simes test, the linear trend over its doses' ranks (weight "
        f"{TREND_SHARE:g}) with its single doses.": doses > 1,
        "Its times were combined by the Simes test.": rows.loc[~rows["at_baseline"].astype(bool), "time_h"].nunique()
        > 1,
        "Hits have a Benjamini-Hochberg q of at most 0.05, across the assay's treatments or, for single conditions, "
        "across those. Changes are given with 95% intervals.": True,
        "Potencies come from four-parameter logistic curves of the ratio to control, fitted by least squares on the "
        "tested scale, with a profile interval for the EC50 and the delta method for the IC50.": doses >= 4,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)
