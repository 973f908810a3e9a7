"""Plates that enter as a table of features measured elsewhere."""

from screening_assets.planning.asset import Output
from screening_assets.planning.retry import retrying
from screening_assets.planning.step import Step
from screening_assets.study.schema import Table

SUPPLIED = {"supplied": "The plate came as a table of features, so this step was done elsewhere."}


def supplied_table(step: Step, table: Table) -> Output:
    """The plate's own feature table, as the result of the asset that would have measured it."""
    from screening_assets.ingest.tables.supplied import read_features

    options, known = step.study.settings.read_options(step.assay, step.name), step.declared.known_features
    read = retrying(lambda: read_features(step.plate.listing, plate=step.name, options=options, known=known))
    items = read.items.assign(length_unit=read.length_unit)
    declared = {column.name for column in table.columns}
    items = items.drop(columns=[name for name in ("object", "length_unit") if name not in declared])
    return Output({table: items}, SUPPLIED | {"features": list(read.features)})
