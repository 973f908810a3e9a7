"""The same data count once: which of an assay's sources are copies, and which plate counts them.

Files are compared by their hashes, pictures also by their pixels, and the wells or images of a supplied table by their
numbers. Blank frames and single numbers are alike by nature, and so are copies only between plates that are mostly so.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.util import hash_pandas_object

from screening_assets.study.arrow import CONTENT_DIGITS, WORK_KEY, to_frame
from screening_assets.study.assay import Assay
from screening_assets.study.integrity import DamagedError, read_parquet
from screening_assets.study.plates import Plate
from screening_assets.study.records import LOST
from screening_assets.study.schema import Table
from screening_assets.study.store import Store, write_parquet
from screening_assets.study.tables.inputs import files_table, sources_table

COPY, RENAMED = "copy", "renamed"
"""The statuses of a source that counts elsewhere. `renamed` is for good: its file is gone, and the other took over."""

_SAME = "The same data count once, as "
_TELLING_NUMBERS = 8
"""So many numbers with decimals do not recur by chance."""
_COLUMNS_COMPARED = 16
_FEWEST_ALIKE = 3
_SCHEMA = pa.schema(
    {
        "source": pa.string(),
        "content": pa.uint64(),
        "pixels": pa.uint64(),
        "place": pa.uint64(),
        "telling": pa.bool_(),
        "unique": pa.bool_(),
        "archived": pa.bool_(),
        "status": pa.string(),
        "reason": pa.string(),
    }
)


class Copy(NamedTuple):
    """Why a source does not count."""

    status: str
    reason: str

    @property
    def plate(self) -> str:
        """The plate that counts it."""
        return self.reason.removeprefix(_SAME).partition("/")[0].rstrip(".")


class Copies:
    """Compares an assay's plates. What it needs of each is cached in one file, so that a run at rest reads no other."""

    def __init__(self, store: Store, assay: Assay) -> None:
        self._store, self._assay = store, assay
        self._path = store.root / assay.name / ".contents"
        self._contents: dict[str, tuple[str, pa.Table]] = {}
        self._changed = False
        with suppress(FileNotFoundError, DamagedError, KeyError, TypeError, ValueError):
            cached = read_parquet(self._path)
            index, rows = json.loads(cached.schema.metadata[b"plates"]), cached.cast(_SCHEMA)
            self._contents = {key: (digest, rows.slice(start, count)) for key, digest, start, count in index}

    def among(self, known: Iterable[Plate]) -> dict[str, dict[str, Copy]]:
        """By plate key and source, all that counts elsewhere. Only what has been measured and mapped is compared."""
        plates = []
        for plate in known:
            records = [plate.record(asset) for asset in ("files", "plate_map", self._assay.items.asset)]
            if all(records) and not plate.excluded:
                plates.append(plate)
                digest = "".join(record.digest + record.stamp for record in (*records, plate.record("masks")) if record)
                if self._contents.get(plate.key, ("",))[0] != digest:
                    described = self._describe(plate)
                    # What could not be read is tried again.
                    self._contents[plate.key] = (
                        ("", _SCHEMA.empty_table()) if described is None else (digest, described)
                    )
                    self._changed = True
        parts = [self._contents[plate.key][1] for plate in plates]
        rows = pa.concat_tables([_SCHEMA.empty_table(), *parts])
        content = _by_pixels(rows["content"].to_numpy(), rows["pixels"].to_numpy())
        plate_of = np.repeat(np.arange(len(plates)), [len(part) for part in parts])
        if not _may_have_copies(rows, content, plate_of):
            return {}
        frame = to_frame(rows).assign(plate=plate_of, content=content)
        found: dict[str, dict[str, Copy]] = defaultdict(dict)
        for at, source, copy in _find_copies(frame, [plate.name for plate in plates]):
            found[plates[at].key][source] = copy
        return dict(found)

    def save(self) -> None:
        """Keep what has been read for the next run."""
        if self._changed:
            parts = [part for _, part in self._contents.values()]
            starts = np.cumsum([0, *map(len, parts)]).tolist()
            index = [
                (key, d, at, len(part)) for (key, (d, part)), at in zip(self._contents.items(), starts, strict=False)
            ]
            write_parquet(pa.concat_tables(parts).replace_schema_metadata({"plates": json.dumps(index)}), self._path)
            self._changed = False

    def _describe(self, plate: Plate) -> pa.Table | None:
        """A row for each source that was measured. None if a table is damaged."""
        store, assay, is_table = self._store, self._assay, plate.entry == "table"
        files = store.try_read(files_table(assay.name), plate.key)
        sources = store.try_read(sources_table(assay.name), plate.key, ["source", "well", "time_h", "status", "reason"])
        items = store.try_read(assay.items, plate.key, None if is_table else ["source", "status", WORK_KEY])
        if files is None or sources is None or items is None:
            return None
        if not sources["status"].isin(["ok", COPY, RENAMED]).any():
            return _SCHEMA.empty_table()
        if is_table:
            # Rows whose table has been replaced, but not read yet, are no longer in the inbox either.
            has_left = files["archived"].any() or plate.is_behind(plate.record(assay.items.asset))
            rows = table_contents(assay.items, items).assign(archived=has_left, pixels=np.uint64(0))
        else:
            masks = next((table for table in assay.tables if table.name == "masks"), None)
            pictures = masks and store.try_read(masks, plate.key, ["pixel_hash", WORK_KEY])
            rows = _file_contents(files, items, pictures, can_be_blank=assay.raw == "images")
        rows = sources.join(rows, on="source", how="inner")
        rows["unique"] = ~rows["content"].duplicated(keep=False)
        place = rows[["well", "time_h"]].astype({"well": str})
        if not (files["part"] != "masks").any():
            elsewhere = place.assign(content=rows["content"])[rows["telling"]].drop_duplicates()["content"]
            if elsewhere[elsewhere.duplicated()].nunique() >= _FEWEST_ALIKE:
                # Masks that recur from well to well are so plain that their being alike tells nothing.
                rows["unique"], rows["telling"] = rows["telling"], False
        nth = place.assign(content=rows["content"]).groupby(["well", "time_h", "content"], dropna=False).cumcount()
        rows["place"] = hash_pandas_object(place.assign(nth=nth), index=False)
        if is_table:
            rows["content"] = np.where(rows["telling"], rows["content"], rows["content"] ^ rows["place"])
        mapped = plate.record("plate_map")
        if mapped and mapped.method is None and store.had_status(assay.name, plate.name, RENAMED):
            # Format 1 noted a renaming only in left_out.json.
            rows.loc[rows["status"] == "ok", ["status", "reason"]] = RENAMED, f"{_SAME}another plate."
        rows["reason"] = rows["reason"].where(rows["status"] == RENAMED, None)
        return pa.Table.from_pandas(rows, _SCHEMA, preserve_index=False, nthreads=1).replace_schema_metadata()


def table_contents(table: Table, items: pd.DataFrame) -> pd.DataFrame:
    """By source: a hash of its numbers in any order, to single precision, and whether they are `telling`."""
    counters = {column.name for column in table.columns if column.kind != "float"}
    floats = [name for name, kind in items.dtypes.items() if name not in counters and kind.kind == "f"]
    filled = (name for name in sorted(floats, key=str.casefold) if items[name].notna().any())
    names = list(islice(filled, _COLUMNS_COMPARED))
    with np.errstate(over="ignore"):
        values = items[names].to_numpy(np.float32)
    codes, sources = pd.factorize(items["source"])
    content = np.zeros(len(sources), np.uint64)
    if names:
        np.add.at(content, codes, hash_pandas_object(pd.DataFrame(values), index=False).to_numpy())
    decimals = np.bincount(codes, (np.isfinite(values) & (values != np.rint(values))).sum(axis=1), len(sources))
    return pd.DataFrame({"content": content, "telling": decimals >= _TELLING_NUMBERS}, index=sources)


def _file_contents(
    files: pd.DataFrame, items: pd.DataFrame, masks: pd.DataFrame | None, *, can_be_blank: bool
) -> pd.DataFrame:
    """By source: the hashes of the file and pixels that its items came from, and whether anything was found."""
    items = items[items["status"] != LOST]
    files, first = files.set_index("source"), items.drop_duplicates("source").set_index("source")
    hashes = files["content_hash"].reindex(first.index).fillna("")
    keys = first[WORK_KEY].fillna("") if WORK_KEY in first else [""] * len(first)
    # After a kill, the inventory may know of a newer file than was measured.
    starts = [(key if ":" in key else known)[:CONTENT_DIGITS] for key, known in zip(keys, hashes, strict=True)]
    rows = pd.DataFrame({"content": pd.util.hash_array(np.array(starts, object))}, index=first.index)
    known = masks.dropna() if masks is not None and {"pixel_hash", WORK_KEY} <= set(masks) else None
    pixels = {} if known is None else {key[:CONTENT_DIGITS]: int(text, 16) for text, key in known.to_numpy()}
    rows["pixels"] = np.array([pixels.get(start, 0) for start in starts], np.uint64)
    rows["telling"] = first.index.isin(items.loc[items["status"] == "ok", "source"]) | (not can_be_blank)
    is_same = hashes.str[:CONTENT_DIGITS].to_numpy() == np.array(starts, object)
    rows["archived"] = ~(is_same & first.index.isin(files.index[~files["archived"].astype(bool)]))
    return rows[np.array(starts, object) != ""]


def _by_pixels(files: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The hashes of files, each replaced by that of its pixels where any plate knows it. 0 is not known."""
    if not pixels.any():
        return files
    hashes, first = np.unique(files[pixels > 0], return_index=True)
    at = np.searchsorted(hashes, files).clip(max=len(hashes) - 1)
    return np.where(hashes[at] == files, pixels[pixels > 0][first][at], files)


def _may_have_copies(rows: pa.Table, content: np.ndarray, plate: np.ndarray) -> bool:
    """A quick test, which most studies fail though they have blank frames or equal numbers."""
    telling, unique = (rows[name].to_numpy() for name in ("telling", "unique"))
    repeated = pd.Index(content).duplicated(keep=False)
    mostly = 2 * np.bincount(plate, unique & repeated) > np.bincount(plate, unique | telling)
    return bool((telling & repeated).any() or mostly.any() or RENAMED in rows["status"].unique().to_pylist())


def _find_copies(rows: pd.DataFrame, names: list[str]) -> Iterable[tuple[int, str, Copy]]:
    """Of equal sources, the one that counts is in the inbox, then on the fuller plate, then has the shorter name."""
    gone = rows["archived"] & (rows["status"] == RENAMED)
    yield from ((row.plate, row.source, Copy(RENAMED, row.reason)) for row in rows[gone].itertuples())

    # An image is no blank if anything was found in it on any plate. Blanks are the same only in the same place.
    telling = rows["content"].isin(rows.loc[rows["telling"], "content"])
    rows = rows.assign(telling=telling, content=np.where(telling, rows["content"], rows["content"] + rows["place"]))
    used = rows["status"].isin(["ok", COPY, RENAMED])
    evidence = rows[rows["telling"] | rows["unique"]].drop_duplicates(["plate", "content"])
    size = rows[used & ~rows["archived"]].groupby("plate")["content"].nunique().to_dict()
    # A file in the inbox that its map leaves out still stands for its archived self.
    rank = np.select([~rows["archived"] & used, ~rows["archived"], rows["status"] == "ok"], [0, 1, 2], 3)
    rows = rows.assign(used=used, rank=rank)[~gone & (used | ~rows["archived"])]
    alike = _mostly_alike(evidence)
    rows = rows[rows["telling"] | rows["plate"].isin({plate for pair in alike for plate in pair})]
    groups = defaultdict(list)
    for row in rows[rows["content"].duplicated(keep=False)].itertuples():
        groups[row.content].append(row)

    def order(row: tuple) -> tuple:
        name, source = names[row.plate], row.source  # type: ignore[attr-defined]
        return row.rank, -size.get(row.plate, 0), len(name), name, len(source), source  # type: ignore[attr-defined]

    for group in groups.values():
        group.sort(key=order)
        for at, row in enumerate(group):
            first = next((o for o in group[:at] if row.telling or frozenset((o.plate, row.plate)) in alike), None)
            if first and row.used:
                # An archived source is given up only once the other plate's map has been stored as counting it.
                for_good = row.archived and first.status not in (COPY, RENAMED)
                reason = f"{_SAME}{names[first.plate]}/{first.source}."
                yield row.plate, row.source, Copy(RENAMED if for_good else COPY, reason)


def _mostly_alike(evidence: pd.DataFrame) -> set[frozenset[int]]:
    """The pairs of plates that share most of the smaller one's sources, of those that could tell plates apart."""
    sizes = evidence["plate"].value_counts().to_dict()
    repeated = evidence[evidence["content"].duplicated(keep=False)]
    holders: dict[int, list[int]] = defaultdict(list)
    for content, plate in zip(repeated["content"].tolist(), repeated["plate"].tolist(), strict=True):
        holders[content].append(plate)
    shared = Counter(pair for plates in holders.values() for pair in combinations(plates, 2))
    return {
        frozenset(pair)
        for pair, count in shared.items()
        if count >= _FEWEST_ALIKE and 2 * count > min(sizes[plate] for plate in pair)
    }
