"""Quality control of one plate.

A check that cries wolf gets ignored. So a statistical one fails only at p < 0.001, corrected for all that it looked
at, and only for an effect of a stated size.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from screening_assets.errors import some
from screening_assets.ingest.wells import ROW_LETTERS
from screening_assets.stats.checks import CHECKS
from screening_assets.stats.contrasts import compare_plate
from screening_assets.stats.design import NO_CONTROLS, comparisons
from screening_assets.stats.grouping import CONDITION, floats, group_rows, largest, members, ratio, total
from screening_assets.stats.positions import (
    Pattern,
    find_pattern,
    on_edge,
    robust_residuals,
    well_positions,
)
from screening_assets.stats.replicates import replicate_ids
from screening_assets.stats.words import counted

ALARM = 0.001
ODD_CONTROL_SD = 4.0
EDGE_SD = 1.0
LINE_SD = 1.5
MOST_FLAGGED = 0.2
MOST_EMPTY = 0.25

_WITHDRAWN = ("excluded", "copy", "renamed", "other_channel", "other_plane")
_ROUTINE = ("border", "on_border", "debris")
"""Every field of cells has these, so they say nothing on the plate."""
_FEWEST_UNREPLICATED = 50
_CONTROL_TAIL_DF = 30
_LISTED = 6

Verdict = tuple[bool, str]


def check_plate(
    items: pd.DataFrame,
    replicates: pd.DataFrame,
    *,
    focus: pd.DataFrame | None = None,
    min_items: int = 0,
    confounders: Sequence[str] = (),
) -> pd.DataFrame:
    """Run every check of `CHECKS` on one plate's annotated items and its replicates.

    `focus` has a row per image, with `source` and `blurred`. A condition needs `min_items` usable items.
    Returns a row per check, with `passed` and a `detail` sentence. A check that does not apply passes and says so.
    """
    plate = items["plate"].iloc[0] if len(items) else None
    items = items[(items["role"] != "blank") & ~items["status"].isin(_WITHDRAWN)]
    tested = (replicates["weight"] > 0) & (replicates["transform"] != "share")
    scores = replicates[tested & (replicates["role"] != "blank") & replicates["score"].notna()]
    verdicts = {
        "controls_present": _controls_present(items),
        "controls_agree": _controls_agree(scores),
        "objects_per_well": _objects_per_well(items, min_items),
        "focus": _focus(items, focus),
        "outlines": _outlines(items),
        "flagged_share": _flagged_share(items),
        "edge_effect": _edge_effect(scores),
        "row_column_effect": _row_column_effect(scores),
        "z_prime": _z_prime(scores),
        "hidden_factors": _hidden_factors(confounders),
    }
    return pd.DataFrame(
        [(plate, name, *verdicts[name]) for name in CHECKS], columns=["plate", "check", "passed", "detail"]
    )


def _some(names: Iterable[object]) -> str:
    return some(sorted({str(name) for name in names}), _LISTED)


def _places(rows: pd.DataFrame) -> np.ndarray:
    return np.where(rows["well"].notna(), rows["well"], rows["file"])


def _controls_present(items: pd.DataFrame) -> Verdict:
    found = comparisons(items)
    ok = (items["status"] == "ok").to_numpy()
    if lacking := [comparison for comparison in found if not ok[comparison.comparator_rows].any()]:
        why = lacking[0].reason or "Nothing usable was measured in the controls."
        if why == NO_CONTROLS and "experiment" in items and items["experiment"].notna().all():
            why += " Those of its experiment's other plates are used, if there are any, but plates differ."
        return False, f"Nothing to compare with for {_some(each.key['treatment'] for each in lacking)}. {why}"
    if not found and not (ok & (items["role"] == "control")).any():
        return False, "Nothing usable on the plate is mapped to a control or a treatment."
    return True, "Every condition has something to be compared with."


def _controls_agree(scores: pd.DataFrame) -> Verdict:
    """Take the most unusual controls out, and test them against the rest as if they were drugs."""
    control = (scores["role"] == "control").to_numpy()
    replicate, first = group_rows(scores, [*CONDITION, "role", "replicate_id"])
    stratum = group_rows(scores, ["group", "time_h"])[0]
    peers = np.where(control, len(scores) + stratum, group_rows(scores, CONDITION)[0])
    oddness = np.zeros(len(scores))
    for rows in members(group_rows(scores, ["readout"])[0], 0):
        oddness[rows] = np.abs(robust_residuals(floats(scores, "score")[rows], peers[rows]))
    oddness = largest(replicate, oddness, len(first))

    kind = group_rows(scores, ["treatment"])[0][first]
    by_well, by_kind = np.zeros((2, len(first)), bool)
    for rows in members(stratum[first], 0):
        rows = rows[control[first][rows]]
        if len(rows) > 1:
            ranked = rows[np.argsort(-oddness[rows], kind="stable")][: max(1, (len(rows) - 1) // 2)]
            by_well[ranked[0]] = by_well[ranked[oddness[ranked] > ODD_CONTROL_SD]] = True
            by_kind[rows] = kind[rows] != np.bincount(kind[rows]).argmax()
    if not by_well.any():
        return True, "Not applicable: there are no two controls to compare."

    names = scores["treatment"].to_numpy()
    wells = np.where(scores["replicate_id"].notna(), names + " " + scores["replicate_id"].fillna(""), names)
    odd = []
    for suspect, label, chances in ((by_well, wells, control.sum()), (by_kind, names, by_kind[replicate].sum())):
        if suspect.any():
            apart = suspect[replicate]
            roles = np.where(apart, "sample", scores["role"])
            # The unit marks the suspects, and keeps them apart from a drug of the same name.
            trial = scores.assign(
                role=roles, treatment=np.where(apart, label, names), unit=np.where(apart, "?", scores["unit"])
            )
            tests = compare_plate(trial.assign(versus=None), baseline=False, libraries=False, tail_df=_CONTROL_TAIL_DF)
            tests["shift"] = (tests["difference"] / tests["scale"]).abs()
            odd.append(
                tests[
                    (tests["unit"] == "?") & (tests["p_value"] * chances < ALARM) & (tests["shift"] >= ODD_CONTROL_SD)
                ]
            )
    if found := [row for tests in odd for row in tests.itertuples()]:
        worst = max(found, key=lambda row: row.shift)
        return False, (
            f"Unlike the other controls: {_some(row.treatment for row in found)}, by up to {worst.shift:.1f} SD in "
            f"{worst.readout}. Look for a swapped or spoiled well, and correct the plate map or `exclude` it."
        )
    return True, f"No control lies clearly and {ODD_CONTROL_SD:g} SD or more from the others."


def _objects_per_well(items: pd.DataFrame, min_items: int) -> Verdict:
    items = items[items["role"].notna() & items["treatment"].notna()]
    if items.empty:
        return True, "Not applicable: nothing is mapped."
    ok = (items["status"] == "ok").to_numpy()
    replicate = replicate_ids(items)
    counts = total(replicate, ok, 0)
    condition, first = group_rows(items, CONDITION)
    typical = f"The median well or dish has {np.median(counts):g}."
    if (short := total(condition, ok, 0) < max(min_items, 1)).any():
        lack = f"Fewer than {min_items} usable objects" if min_items > 1 else "No usable object"
        return False, f"{lack} in a condition of {_some(items['treatment'].to_numpy()[first[short]])}. {typical}"
    if np.mean(counts == 0) > MOST_EMPTY:
        return (
            False,
            f"{np.mean(counts == 0):.0%} have no usable object: {_some(_places(items[counts[replicate] == 0]))}.",
        )
    return True, f"Every condition has enough objects. {typical}"


def _focus(items: pd.DataFrame, focus: pd.DataFrame | None) -> Verdict:
    if focus is None or focus.empty:
        return True, "Not applicable: the plate has no images."
    blurred = items[items["source"].isin(focus.loc[focus["blurred"], "source"])].drop_duplicates("source")
    if len(blurred):
        return False, f"Out of focus: {len(blurred)} of {len(focus)} images, in {_some(_places(blurred))}." + (
            " They are still used: `exclude` them if their outlines are wrong."
            * bool((blurred["status"] == "ok").any())
        )
    return True, "No image is much less sharp than the plate's sharper ones."


def _outlines(items: pd.DataFrame) -> Verdict:
    if files := set(items.loc[items["status"] == "not_outlined", "file"]):
        return False, (
            f"Something was not outlined in {counted(len(files), 'image')}: {_some(files)}. They count for nothing. "
            "Look at their overlays; mend a few with `screening correct`, and train a model on them (docs/training.md)."
        )
    return True, "No image shows something that was not outlined."


def _flagged_share(items: pd.DataFrame) -> Verdict:
    items = items[~items["status"].isin(_ROUTINE)]
    if items.empty:
        return False, "Nothing was measured."
    flagged = (items["status"] != "ok").to_numpy()
    # An unreadable image is one row beside the hundreds of a good one, so each file or well counts alike.
    source = pd.factorize(items["source"])[0]
    share = np.mean(total(source, flagged, 0) / np.bincount(source))
    counts = items.loc[flagged, "status"].value_counts().sort_index()
    causes = f" ({', '.join(f'{status}: {count}' for status, count in counts.items())})" if flagged.any() else ""
    return bool(share <= MOST_FLAGGED), f"{share:.0%} of the data are left out{causes}."


def _patterns(
    scores: pd.DataFrame, factor: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Iterator[tuple[str, Pattern]]:
    """The factor's pattern in each readout, at the first and the last time point."""
    scores = scores[scores["replicate"] == "well"]
    if scores.empty:
        return
    scan = group_rows(scores, ["time_h"])[0]
    scores = scores[(scan == 0) | (scan == scan.max())]
    levels = factor(*well_positions(scores["replicate_id"].to_numpy()))
    condition = group_rows(scores, [*CONDITION, "role"])[0]
    stratum = group_rows(scores, ["group"])[0]
    sample = (scores["role"] == "sample").to_numpy()
    for rows in members(group_rows(scores, ["readout", "time_h"])[0], 0):
        alone = sample[rows] & (np.bincount(condition[rows])[condition[rows]] == 1)
        # Most of a library does nothing, so its unreplicated samples are each other's peers.
        library = scores["treatment"].iloc[rows[alone]].nunique() >= _FEWEST_UNREPLICATED
        peers = np.unique(np.where(alone & library, -1 - stratum[rows], condition[rows]), return_inverse=True)[1]
        if pattern := find_pattern(floats(scores, "score")[rows], peers, levels[rows]):
            yield scores["readout"].iloc[rows[0]], pattern


def _worst(found: list[tuple[str, Pattern]], least_sd: float, chances: int) -> tuple[str, Pattern] | None:
    clear = [entry for entry in found if entry[1].p_value * chances < ALARM and abs(entry[1].shift) >= least_sd]
    return max(clear, key=lambda entry: abs(entry[1].shift), default=None)


def _stands_apart(what: str, readout: str, pattern: Pattern) -> Verdict:
    side = "higher" if pattern.shift > 0 else "lower"
    return False, f"{what} {abs(pattern.shift):.1f} SD {side} in {readout} (p = {pattern.p_value:.1g})."


def _edge_effect(scores: pd.DataFrame) -> Verdict:
    found = list(_patterns(scores, on_edge))
    if not found:
        return True, "Not applicable: too few conditions have both outer and inner wells."
    if worst := _worst(found, EDGE_SD, len(found)):
        return _stands_apart("The outer wells are", *worst)
    return True, f"The outer wells do not differ clearly and by {EDGE_SD:g} SD or more."


def _row_column_effect(scores: pd.DataFrame) -> Verdict:
    by_row, by_column = list(_patterns(scores, lambda row, _: row)), list(_patterns(scores, lambda _, column: column))
    chances = len(by_row) + len(by_column)
    if not chances:
        return True, "Not applicable: the layout cannot tell rows or columns from treatments."
    if worst := _worst(by_row + by_column, LINE_SD, chances):
        level = worst[1].level
        return _stands_apart(f"Row {ROW_LETTERS[level]} is" if worst in by_row else f"Column {level + 1} is", *worst)
    return True, f"No row or column differs clearly and by {LINE_SD:g} SD or more."


def _z_prime(scores: pd.DataFrame) -> Verdict:
    """Zhang, Chung and Oldenburg's Z′ of each positive, on the readout and at the time that separate it best."""
    readout, first = group_rows(scores, ["readout"])
    values = floats(scores, "score")

    def moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n = np.bincount(readout[rows], minlength=len(first))
        mean = ratio(total(readout[rows], values[rows], len(first)), n)
        return mean, np.sqrt(ratio(total(readout[rows], (values[rows] - mean[readout[rows]]) ** 2, len(first)), n - 1))

    best: dict[str, tuple[float, str]] = {}
    for comparison in comparisons(scores):
        if comparison.key["role"] == "positive":
            (mean, sd), (other_mean, other_sd) = moments(comparison.rows), moments(comparison.comparator_rows)
            z_prime = 1 - 3 * ratio(sd + other_sd, np.abs(mean - other_mean))
            if np.isfinite(z_prime).any():
                name, at = comparison.key["treatment"], np.nanargmax(z_prime)
                best[name] = max(best.get(name, (-np.inf, "")), (z_prime[at], scores["readout"].iloc[first[at]]))
    if not best:
        return True, "Not applicable: no positive control and comparator have two replicates each."
    listed = _some(f"{name} {value:.2f} ({on})" for name, (value, on) in best.items())
    return bool(max(best.values())[0] >= 0), f"Z′: {listed}."


def _hidden_factors(confounders: Sequence[str]) -> Verdict:
    if confounders:
        return False, (
            f"Wells of one condition differ in {_some(confounders)}, and are pooled. If that is an experimental "
            "factor, make it part of `group` or `treatment` with `columns` in study.toml."
        )
    return True, "No other column of the plate map divides a condition."
