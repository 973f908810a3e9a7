"""Plate folders written by tests, and their layouts."""

import openpyxl

from screening_assets.ingest.images.items import open_images
from screening_assets.ingest.images.names import describe_images
from screening_assets.ingest.layout import read_layout
from screening_assets.ingest.listing import list_plate
from screening_assets.ingest.options import ReadOptions
from screening_assets.ingest.tables.supplied import read_features

MAP = {"platemap.csv": "well,treatment\nB02,DMSO\nB03,Drug\n"}


def write(folder, files):
    """Write text, bytes or, from a dict of sheets, a workbook. A list of names makes empty files."""
    for name, content in (files if isinstance(files, dict) else dict.fromkeys(files, "")).items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            workbook(content).save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def layout(folder, *, kind="images", plate="P1", known=None, outside_map=None, **options):
    listing = list_plate(folder, kind=kind)
    return read_layout(listing, plate=plate, options=ReadOptions(**options), known=known, outside_map=outside_map)


def measured(folder, *, mapped=True, **options):
    """The sources that would be measured, one for each z-stack. If `mapped`, the plate is given MAP."""
    sources = layout(write(folder, MAP if mapped else {}), **options).sources.query("status == 'ok'")
    listing = open_images(list_plate(folder, kind="images"))
    named = describe_images([file.path for file in listing.data], options=ReadOptions(**options), listing=listing)
    return sources.merge(named[["file", "field"]]).drop_duplicates("field")


def features(folder, *, plate="P1", known=None, **options):
    return read_features(list_plate(folder, kind="images"), plate=plate, options=ReadOptions(**options), known=known)


def rows(frame, *columns):
    """Some columns as tuples, or one as values, with None for what is missing."""
    values = frame[list(columns)].astype(object)
    tuples = list(values.where(values.notna(), None).itertuples(index=False, name=None))
    return tuples if len(columns) > 1 else [value for (value,) in tuples]
