"""SQL over the results: an in-memory DuckDB with a view per table."""

import re
from dataclasses import asdict, fields

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from screening_assets.errors import UsageError
from screening_assets.study.arrow import WORK_KEY, Spellings, declared_schema, to_frame
from screening_assets.study.assay import Catalog
from screening_assets.study.folder import StudyFolder
from screening_assets.study.reading import EXCLUDED, MAP_COLUMNS, NOT_MAPPED, beside_ours, object_column
from screening_assets.study.records import LeftOut
from screening_assets.study.schema import Table
from screening_assets.study.settings.base import nearest
from screening_assets.study.store import Store
from screening_assets.study.tables.inputs import sources_table

LEFT_OUT = "left_out"
_PARQUET = ds.ParquetFileFormat(
    default_fragment_scan_options=ds.ParquetFragmentScanOptions(page_checksum_verification=True)
)


def view_names(catalog: Catalog) -> list[str]:
    """Every view."""
    return [*catalog.tables, LEFT_OUT]


def query(study: StudyFolder, sql: str) -> pd.DataFrame:
    """The result of a query. Only the views that it names are set up, or all if it names none."""
    views = view_names(study.catalog)
    words = set(re.findall(r"\w+", sql.lower()))
    named = [name for name in views if name in words] or views
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        try:
            for name in named:
                _create_view(connection, study, name)
            result = connection.sql(sql)
            return pd.DataFrame() if result is None else to_frame(result.to_arrow_table())
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if not isinstance(error, duckdb.ParserException | duckdb.BinderException | duckdb.CatalogException):
                _name_damage(study, named)
            raise UsageError(f"The query failed. {error}") from error


def _name_damage(study: StudyFolder, views: list[str]) -> None:
    """Raise the error of the first damaged file behind these views, if there is one."""
    for table in (study.catalog.tables[name] for name in views if name != LEFT_OUT):
        for each in (table, sources_table(table.assay)):
            for key in study.store.keys(each):
                study.store.arrow(each, key)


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
        stored = (f for part in ds.dataset(paths, format=_PARQUET).get_fragments() for f in part.physical_schema)
        declared = {WORK_KEY, *schema.names}
        schema = pa.schema([*schema, *dict.fromkeys(field for field in stored if field.name not in declared)])
        if len({name.casefold() for name in schema.names}) < len(schema.names):
            return ds.dataset(_unified(store, table, keys))
    return ds.dataset(paths, schema=schema, format=_PARQUET)


def _unified(store: Store, table: Table, keys: list[str]) -> pa.Table:
    """The partitions of a table whose plates give one column different spellings, or both numbers and text."""
    spellings = Spellings()
    parts = [store.arrow(table, key) for key in keys]
    parts = [part.select([name for name in part.column_names if name != WORK_KEY]) for part in parts]
    parts = [part.rename_columns(spellings.of(part.column_names)) for part in parts]
    texts = {field.name for part in parts for field in part.schema if field.type == pa.string()}
    parts = [
        part.cast(pa.schema([field.with_type(pa.string()) if field.name in texts else field for field in part.schema]))
        for part in parts
    ]
    return pa.concat_tables(parts, promote_options="default")


def _create_view(connection: duckdb.DuckDBPyConnection, study: StudyFolder, name: str) -> None:
    store = study.store
    if name == LEFT_OUT:
        schema = pa.schema([(field.name, pa.string()) for field in fields(LeftOut)])
        connection.register(name, pa.Table.from_pylist([asdict(entry) for entry in store.left_out()], schema))
        return
    table = store.where_stored(study.catalog.tables[name])
    if not table.per_item:
        connection.register(name, _dataset(store, table, store.keys(table)))
        return
    keys = sorted(set(store.keys(table)).intersection(store.keys(sources_table(table.assay))))
    items, sources = _dataset(store, table, keys), _dataset(store, sources_table(table.assay), keys)
    own = [
        column for column in items.schema.names if column not in ("plate", "source", "status", "reason", *MAP_COLUMNS)
    ]
    declared = declared_schema(sources_table(table.assay)).names
    carried = beside_ours((column for column in sources.schema.names if column not in declared), (*own, *declared))
    excluded = "s.excluded"
    if number := object_column(own):
        excluded += f" OR list_contains(string_split(s.excluded_objects, ' '), CAST(i.{number} AS VARCHAR))"
    status, reason = ("i.status", "i.reason") if "status" in items.schema.names else ("'ok'", "NULL")
    connection.register(f"_{name}_rows", items)
    connection.register(f"_{name}_map", sources)
    columns = [
        "i.plate",
        *(f"s.{_quoted(column)}" for column in MAP_COLUMNS),
        f"""CASE WHEN {excluded} THEN 'excluded' WHEN {status} IS DISTINCT FROM 'ok' THEN {status}
            ELSE coalesce(s.status, 'unmapped') END AS status""",
        f"""CASE WHEN {excluded} THEN '{EXCLUDED}' WHEN {status} IS DISTINCT FROM 'ok' THEN {reason}
            WHEN s.source IS NULL THEN '{NOT_MAPPED}' ELSE coalesce(s.reason, {reason}) END AS reason""",
        *(f"i.{_quoted(column)}" for column in own),
        *(f"s.{_quoted(column)} AS {_quoted(shown)}" for column, shown in carried.items()),
        "i.source",
    ]
    connection.execute(
        f"""CREATE VIEW {name} AS SELECT {", ".join(columns)}
        FROM (SELECT *, row_number() OVER () AS _row FROM _{name}_rows) i
        LEFT JOIN _{name}_map s ON i.plate = s.plate AND i.source = s.source ORDER BY i._row"""
    )
