"""What `screening init` writes."""

from collections.abc import Iterable
from pathlib import Path

from screening_assets import atomic
from screening_assets.errors import UsageError

SETTINGS = """\
# Put each plate in a folder of its own, with its platemap.csv (see platemaps/_template.csv), under one of:
#   inbox/spheroid   images of spheroids or organoids, their masks, or a table with a row for each
#   inbox/cell       label-free images of single cells, their masks, or a table with a row for each
#   inbox/afm        AFM force curves, or a table of the moduli fitted to them
#   inbox/well       numbers for whole wells: a plate reader's grid, an Incucyte export, Cell Painting profiles
# `screening check` shows how they are understood, and `screening run` writes results/report.html.
#
# Every setting has a default, except the AFM tip. To change one, remove the # before it.

# seed = 0
# controls = ["DMSO", "vehicle", "control", "ctrl", "ctl", "negative", "untreated"]
# exclude = ["P007", "P009/B04"]       # withdrawn plates, wells or files
# settle_seconds = 60                  # `screening serve` takes a plate once it has been still this long
# schedule = "0 2 * * *"               # the full rescan, as a cron line

[spheroid]
# inbox = ['/mnt/incucyte/export']     # default: inbox/spheroid
# pixel_size_um = 1.24                 # default: from the images' metadata, else lengths are in pixels
# objects = "each"                     # for fields with many organoids; default: the largest object
# model = "hanging_drop"               # a folder under models/; default: the bundled network
# reference_plates = ["P001", "P002"]  # fit the clusters on these alone
# folders = ["treatment", "dish"]      # what each level of subfolders means, where there is no plate map
# columns = { treatment = "agent" }    # our column = your plate map's
# defaults = { unit = "uM" }           # for absent columns and blank cells

[cell]
# pixel_size_um = 0.62

[afm]
# tip = { shape = "pyramid", half_angle_deg = 22 }   # or cone; or sphere or punch, with radius_um
# poisson_ratio = 0.5
# spring_constant = 0.1                # N/m, for files that carry none

[well]
# size = "cell_count"                  # which of several columns growth, IC50 and synergy are about
# columns = { group = "line" }         # a column that has its own controls

[compute]
# device = "auto"                      # or "cpu", "gpu"
# dask_scheduler = "tcp://head:8786"   # default: this machine's cores
"""
PLATE_MAP = """\
well,treatment,dose,unit,role,group
B02,DMSO,0,uM,control,
C02,DMSO,0,uM,control,
D02,DMSO,0,uM,control,
B03,Drug A,10,uM,sample,
C03,Drug A,10,uM,sample,
D03,Drug A,10,uM,sample,
"""


def write_template(root: Path, assays: Iterable[str]) -> None:
    """Add to `root` whatever it lacks of a study's folders and templates."""
    if root.is_file():
        raise UsageError(f"{root} is a file. Name a folder for the study.")
    for folder in (*(f"inbox/{assay}" for assay in assays), "platemaps", "models"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name, text in (("study.toml", SETTINGS), ("platemaps/_template.csv", PLATE_MAP)):
        if not (root / name).exists():
            atomic.write_bytes(root / name, text.encode())
