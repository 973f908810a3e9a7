"""SQL over the results: an in-memory DuckDB with a view per table."""

import re
from dataclasses import asdict, fields

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from screening_assets.errors import UsageError
from screening_assets.study.arrow import WORK_KEY, declared_schema, to_frame
from screening_assets.study.assay import Catalog
from screening_assets.study.folder import StudyFolder
from screening_assets.study.reading import EXCLUDED, MAP_COLUMNS, NOT_MAPPED
from screening_assets.study.records import LeftOut
from screening_assets.study.schema import Table
from screening_assets.study.settings.base import nearest
from screening_assets.study.store import Store
from screening_assets.study.tables.inputs import sources_table

LEFT_OUT = "left_out"


def view_names(catalog: Catalog) -> list[str]:
    """Every view."""
    return [*catalog.tables, LEFT_OUT]


def query(study: StudyFolder, sql: str) -> pd.DataFrame:
    """The result of a query. Only the views that it names are set up, or all if it names none."""
    views = view_names(study.catalog)
    words = set(re.findall(r"\w+", sql.lower()))
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        try:
            for name in [name for name in views if name in words] or views:
                _create_view(connection, study, name)
            result = connection.sql(sql)
            return pd.DataFrame() if result is None else to_frame(result.to_arrow_table())
        except duckdb.Error as error:
            raise UsageError(f"The query failed. {error}") from error


def view(study: StudyFolder, name: str) -> pd.DataFrame:
    """A whole view, in the order of its partitions and rows."""
    if name not in (views := view_names(study.catalog)):
        raise UsageError(f'There is no table "{name}". Did you mean "{nearest(name, views)}"?')
    return query(study, f"SELECT * FROM {name}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _dataset(store: Store, table: Table, keys: list[str]) -> ds.Dataset:
    paths = [str(store.path(table, key)) for key in keys]
    schema = declared_schema(table)
    if table.further:
        taken = {name.casefold() for name in schema.names}
        for fragment in ds.dataset(paths, format="parquet").get_fragments():
            for field in fragment.physical_schema:
                if field.name != WORK_KEY and field.name.casefold() not in taken:
                    taken.add(field.name.casefold())
                    schema = schema.append(field)
    return ds.dataset(paths, schema=schema, format="parquet")


def _create_view(connection: duckdb.DuckDBPyConnection, study: StudyFolder, name: str) -> None:
    store = study.store
    if name == LEFT_OUT:
        schema = pa.schema([(field.name, pa.string()) for field in fields(LeftOut)])
        connection.register(name, pa.Table.from_pylist([asdict(entry) for entry in store.left_out()], schema))
        return
    table = study.catalog.tables[name]
    if not table.per_item:
        connection.register(name, _dataset(store, table, store.keys(table)))
        return
    keys = sorted(set(store.keys(table)).intersection(store.keys(sources_table(table.assay))))
    items, sources = _dataset(store, table, keys), _dataset(store, sources_table(table.assay), keys)
    own = [
        column for column in items.schema.names if column not in ("plate", "source", "status", "reason", *MAP_COLUMNS)
    ]
    taken = {column.casefold() for column in (*own, *declared_schema(sources_table(table.assay)).names)}
    carried = [column for column in sources.schema.names if column.casefold() not in taken]
    status, reason = ("i.status", "i.reason") if "status" in items.schema.names else ("'ok'", "NULL")
    connection.register(f"_{name}_rows", items)
    connection.register(f"_{name}_map", sources)
    columns = [
        "i.plate",
        *(f"s.{_quoted(column)}" for column in MAP_COLUMNS),
        f"""CASE WHEN s.excluded THEN 'excluded' WHEN {status} IS DISTINCT FROM 'ok' THEN {status}
            ELSE coalesce(s.status, 'unmapped') END AS status""",
        f"""CASE WHEN s.excluded THEN '{EXCLUDED}' WHEN {status} IS DISTINCT FROM 'ok' THEN {reason}
            WHEN s.source IS NULL THEN '{NOT_MAPPED}' ELSE coalesce(s.reason, {reason}) END AS reason""",
        *(f"i.{_quoted(column)}" for column in own),
        *(f"s.{_quoted(column)}" for column in carried),
        "i.source",
    ]
    connection.execute(
        f"""CREATE VIEW {name} AS SELECT {", ".join(columns)}
        FROM (SELECT *, row_number() OVER () AS _row FROM _{name}_rows) i
        LEFT JOIN _{name}_map s ON i.plate = s.plate AND i.source = s.source ORDER BY i._row"""
    )
