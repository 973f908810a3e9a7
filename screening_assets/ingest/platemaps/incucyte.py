"""The .PlateMap files of the Incucyte plate map editor."""

from pathlib import Path

from defusedxml import ElementTree

from screening_assets.errors import InputError
from screening_assets.ingest.number_formats import number_text
from screening_assets.ingest.platemaps.sheets import Sheet
from screening_assets.ingest.text import clean, decoding
from screening_assets.ingest.wells import well_at

INCUCYTE = "Incucyte plate map"


def read_incucyte(path: Path, *, name: str) -> Sheet:
    """A row per well: its compounds with their doses, its cell type and its growth conditions."""
    content = path.read_bytes()
    records = []
    with decoding(name, "an Incucyte plate map"):
        for well in ElementTree.fromstring(content).iterfind(".//{*}wells/{*}well"):
            row, column = (str(int(well.attrib[key]) + 1) for key in ("row", "col"))
            record = {"well": well_at(row, column) or f"row {row}, column {column}"}
            n_compounds = 0
            for item in well.iterfind(".//{*}wellItem"):
                reference = item.find("{*}referenceItem")
                label = clean(reference.get("description") or reference.get("displayName", ""))
                if item.get("type") == "Compound":
                    n_compounds += 1
                    dose = item.get("concentration", "")
                    record[f"treatment_{n_compounds}"] = label
                    record[f"dose_{n_compounds}"] = dose and number_text(float(dose.replace(",", ".")))
                    record[f"unit_{n_compounds}"] = item.get("concentrationUnits", "")
                    continue
                column_name = "cell_type" if item.get("type") == "CellType" else "growth_condition"
                record[column_name] = " + ".join(filter(None, (record.get(column_name), label)))
                for ours, theirs in (("passage", "passage"), ("seeding_density", "seedingDensity")):
                    if theirs in item.attrib:
                        record[ours] = item.attrib[theirs]
            records.append(record)
    if not records:
        raise InputError(f"{name} is XML, but lists no wells as an Incucyte plate map does. Save the map as CSV UTF-8.")
    headers = list(dict.fromkeys(["well", "treatment_1", *(header for record in records for header in record)]))
    rows = [[record.get(header, "") for header in headers] for record in records]
    return Sheet(name, headers, rows, [f"entry {n}" for n in range(1, len(rows) + 1)], form=INCUCYTE)
