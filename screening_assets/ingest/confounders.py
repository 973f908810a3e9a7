"""Carried columns that split a condition, so that its replicates are not alike."""

import re
from collections.abc import Sequence

import pandas as pd

from screening_assets.ingest.doses import known_unit
from screening_assets.ingest.folders import FOLDER
from screening_assets.ingest.platemaps.columns import fold, meaning
from screening_assets.ingest.tables.features import is_bookkeeping, is_factor

_HARMLESS = re.compile(
    r"(?:bio|tech)?(?:logical|nical)?rep(?:licate|eat)?s?(?:number|no|id)?|notes?|comments?|remarks?|description|"
    r"(?:map|source|src|well|plate)*(?:row|col|column|well|plate|barcode)(?:name|id|number|position)?|"
    r"site|field(?:id)?|channel.*|series|frame|.*position[xyz]|abstime|filelocation|split|reference|order|typedunit"
)
_AMOUNT = re.compile(r"dos[aei]|[ck]on[cz]|mol(?:es?|ar)?(?![a-z])|duration|incubation", re.IGNORECASE)
_MOST_LEVELS = 24


def is_harmless(header: str) -> bool:
    """Whether a column only numbers or annotates rows, so that replicates are expected to differ in it."""
    bare = re.sub(r"^(?:image_)?metadata_", "", header, flags=re.IGNORECASE)
    is_numbering = is_bookkeeping(bare) and not is_factor(bare) and not fold(bare).endswith("id")
    return is_numbering or bool(_HARMLESS.fullmatch(fold(header)))


def _is_amount(header: str) -> bool:
    """Whether a column seems to hold doses or durations, of which each may well occur only once."""
    return bool(known_unit(meaning(header).unit or "") or _AMOUNT.search(header))


def find_confounders(sources: pd.DataFrame, carried: Sequence[str]) -> tuple[str, ...]:
    """The carried columns that vary within a condition and have a few levels, each used again and again."""
    tested = sources[(sources["status"] == "ok") & (sources["role"] != "blank")]
    condition = tested.groupby(["treatment", "dose", "group", "time_h"], dropna=False, sort=False).ngroup()
    unit = tested["well"].where(tested["well"].notna(), tested["file"])
    # Without wells or files, a table's labels were already counted against its rows.
    most_levels = min(_MOST_LEVELS, unit.nunique() / 2 or _MOST_LEVELS)
    found = []
    for header in carried:
        levels = tested[header].astype("string").fillna("").str.casefold()
        # Subfolders are expected to differ between dishes, but not within one.
        within = [condition, *(tested[key] for key in ("well", "dish", "specimen") if header == FOLDER)]
        if is_harmless(header) or not len(tested) or levels.groupby(within, dropna=False).nunique().max() < 2:
            continue
        if is_factor(header) or _is_amount(header) or header == FOLDER or levels.nunique() <= most_levels:
            found.append(header)
    return tuple(found)
