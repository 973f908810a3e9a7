"""Writing tables as an Excel workbook (ECMA-376), a column at a time.

Libraries write a cell at a time, which takes minutes for one screen's cells. Text is always stored as a string, so
nothing that a user typed can become a formula.
"""

import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.utils import get_column_letter

SHEET_ROWS = 1_048_576
_CELL_LETTERS = 32_767
_NAME_LETTERS = 31
_CELLS_AT_ONCE = 500_000
_NEEDS_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_CONTENT = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_STYLES = (
    f'<styleSheet {_MAIN}><fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>'
    '<font><b/><sz val="11"/><name val="Calibri"/></font></fonts><fills count="2">'
    '<fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>'
    '<cellXfs count="2"><xf xfId="0"/><xf xfId="0" fontId="1" applyFont="1"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)


def write_workbook(tables: Iterable[tuple[str, pa.Table]], path: Path, *, sheet_rows: int = SHEET_ROWS) -> None:
    """Write a sheet per table. One that is too long for a sheet continues on `name (2)`, `name (3)` and so on."""
    names: list[str] = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name, table in tables:
            for part, start in enumerate(range(0, max(len(table), 1), sheet_rows - 1), 1):
                suffix = f" ({part})" if part > 1 else ""
                names.append(name[: _NAME_LETTERS - len(suffix)] + suffix)
                rows = table.slice(start, sheet_rows - 1)
                large = len(rows) * rows.num_columns * 100 + rows.nbytes > zipfile.ZIP64_LIMIT
                with book.open(f"xl/worksheets/sheet{len(names)}.xml", "w", force_zip64=large) as sheet:
                    sheet.writelines(_sheet(rows))
        for name, content in _index(names).items():
            book.writestr(name, _XML + content)


def _index(names: list[str]) -> dict[str, str]:
    """The parts that tell a reader where the sheets are."""

    def relations(targets: dict[str, str]) -> str:
        listed = (
            f'<Relationship Id="rId{number}" Type="{_RELATION}/{kind}" Target="{target}"/>'
            for number, (target, kind) in enumerate(targets.items(), 1)
        )
        return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(listed)}</Relationships>'

    parts = {f"worksheets/sheet{number + 1}.xml": "worksheet" for number in range(len(names))}
    parts["styles.xml"] = "styles"
    types = "".join(
        f'<Override PartName="/xl/{part}" ContentType="{_CONTENT}.{kind}+xml"/>'
        for part, kind in (parts | {"workbook.xml": "sheet.main"}).items()
    )
    sheets = "".join(f'<sheet name={quoteattr(name)} sheetId="{n}" r:id="rId{n}"/>' for n, name in enumerate(names, 1))
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
        f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{types}</Types>',
        "_rels/.rels": relations({"xl/workbook.xml": "officeDocument"}),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATION}"><bookViews><workbookView/></bookViews>'
        f"<sheets>{sheets}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": relations(parts),
        "xl/styles.xml": _STYLES,
    }


def _sheet(table: pa.Table) -> Iterator[bytes]:
    letters = [get_column_letter(number + 1) for number in range(table.num_columns)]
    widths = "".join(
        f'<col min="{n}" max="{n}" width="{min(max(len(name), 10) + 3, 40)}" customWidth="1"/>'
        for n, name in enumerate(table.column_names, 1)
    )
    header = "".join(f'<c r="{at}1" s="1{_text(name)}' for at, name in zip(letters, table.column_names, strict=True))
    yield (
        f'{_XML}<worksheet {_MAIN}><dimension ref="A1:{letters[-1]}{len(table) + 1}"/><sheetViews>'
        '<sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        f'</sheetView></sheetViews><cols>{widths}</cols><sheetData><row r="1">{header}</row>'
    ).encode()
    step = _CELLS_AT_ONCE // table.num_columns
    for start in range(0, len(table), step):
        batch = table.slice(start, step)
        row = pa.array(np.arange(len(batch)) + start + 2).cast(pa.string())
        cells = [
            pc.binary_join_element_wise(f'<c r="{at}', row, _contents(column.combine_chunks()), "")
            for at, column in zip(letters, batch.columns, strict=True)
        ]
        rows = pc.binary_join_element_wise('<row r="', row, '">', *cells, "</row>", "", null_handling="replace")
        yield pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "")[0].as_buffer().to_pybytes()
    yield b"</sheetData></worksheet>"


def _contents(values: pa.Array) -> pa.Array:
    """Each cell's XML after its reference. Null for an empty cell."""
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, '" t="b"><v>1</v></c>', '" t="b"><v>0</v></c>')
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        numbers = pc.binary_join_element_wise('"><v>', values.cast(pa.string()), "</v></c>", "")
        return pc.if_else(pc.is_finite(values), numbers, '" t="e"><v>#NUM!</v></c>')
    encoded = values.cast(pa.string()).dictionary_encode()
    return pa.array([_text(text) for text in encoded.dictionary.to_pylist()], pa.string()).take(encoded.indices)


def _text(text: str) -> str:
    coded = _NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", text[:_CELL_LETTERS])
    return f'" t="inlineStr"><is><t xml:space="preserve">{escape(coded)}</t></is></c>'
