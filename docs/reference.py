"""Writes docs/tables.md and docs/settings.md from the declarations: `python docs/reference.py`."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from screening_assets.assays.registry import catalog
from screening_assets.study.schema import Table
from screening_assets.study.settings import AssaySettings, Settings
from screening_assets.study.tables.common import ITEM, MAP

ASSAYS, TABLES = catalog().assays, catalog().tables
TABLES_INTRO = """\
# Tables

Each table is a view in `screening sql`, a name for `Study.table`, and a sheet or file in `screening export`.
`docs/reference.py` writes this page from the declarations in `screening_assets/assays/`.

```sh
screening sql demo "SELECT treatment, dose, effect, q_value FROM spheroid_hits WHERE hit"
```

The view `left_out` (`assay`, `plate`, `treatment`, `asset`, `status`, `reason`) lists what failed, and the plates that
are excluded, archived, renamed or not taken yet.

## Columns of every per-item view

A per-item view has a row for each image, spheroid, cell or curve, joined with its plate map. An item that cannot be
used keeps its row. The map's other columns follow the measurements.
"""
SETTINGS_INTRO = """\
# Settings

Settings live in the study's `study.toml`, saved as UTF-8. Every key has a default except the AFM `tip`. A misspelt key
is an error that names the nearest valid one. `docs/reference.py` writes this page from the declarations in
`screening_assets/study/settings/` and each assay's `settings.py`.

```toml
exclude = ["P007", "P009/B04"]

[spheroid]
pixel_size_um = 1.24
columns = { treatment = "agent", group = ["line", "density"] }

[afm]
tip = { shape = "pyramid", half_angle_deg = 22 }

[afm.plates."2026-11-*"]
tip = { shape = "sphere", radius_um = 5 }
```

Keys marked "per plate" say how a plate is read or measured, and can be overridden for the plates that match a glob, as
above. No other key ever repeats a measurement when it changes. [Inputs](inputs.md) explains the keys for reading files.
"""


def _row(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"


def _table(heading: tuple[str, ...], rows: list[tuple[object, ...]]) -> str:
    return "\n".join([_row(*heading), "|---" * len(heading) + "|", *(_row(*row) for row in rows), ""])


def _columns(columns: object) -> str:
    rows = [(f"`{c.name}`", c.kind, c.unit, c.description) for c in columns]
    return _table(("Column", "Type", "Unit", "Meaning"), rows)


def _tables() -> Iterator[str]:
    yield TABLES_INTRO
    yield _columns((*ITEM, *MAP))
    alike: dict[object, list[Table]] = {}
    for table in TABLES.values():
        alike.setdefault((table.name, table.description, table.columns), []).append(table)
    for title in ("Shared by the assays", *ASSAYS):
        yield f"## {title}\n"
        for group in alike.values():
            table = group[0]
            if (table.assay if len(group) == 1 else "Shared by the assays") == title:
                yield f"### {', '.join(f'`{each.view}`' for each in group)}\n"
                further = f"Further columns: {table.further}" if table.further else ""
                yield " ".join(filter(None, [table.description, "A per-item view." * table.per_item, further])) + "\n"
                yield _columns([column for column in table.columns if not (table.per_item and column in ITEM)])


def _keys(model: type[BaseModel], fields: dict[str, FieldInfo]) -> str:
    rows = []
    for name, field in fields.items():
        default = "" if field.default in (None, {}, ()) else f"`{json.dumps(field.default, ensure_ascii=False)}`"
        per_plate = " Per plate." * (name in getattr(model, "INPUT_KEYS", ()))
        rows.append((f"`{name}`", default, f"{field.description}{per_plate}"))
    return _table(("Key", "Default", "Meaning"), rows)


def _settings() -> Iterator[str]:
    yield SETTINGS_INTRO
    fields = dict(sorted(catalog().settings.model_fields.items(), key=lambda field: field[0] == "compute"))
    sections = {name: field.annotation for name, field in fields.items() if name in (*ASSAYS, "compute")}
    yield "## Top of the file\n"
    yield _keys(Settings, {name: field for name, field in Settings.model_fields.items() if name not in sections})
    yield "## Every assay's table\n"
    yield _keys(AssaySettings, AssaySettings.model_fields)
    for name, model in sections.items():
        yield f"## `[{name}]`\n"
        yield _keys(model, {key: f for key, f in model.model_fields.items() if key not in AssaySettings.model_fields})


def pages() -> dict[str, str]:
    """The text of each generated page, by file name."""
    return {"tables.md": "\n".join(_tables()), "settings.md": "\n".join(_settings())}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
