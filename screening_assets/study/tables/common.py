"""Columns that many tables have."""

from screening_assets.study.schema import Column

PLATE = Column("plate", "text", "The plate folder's name.")
SOURCE = Column("source", "text", "Ties a row to the plate map: its file, or its group of rows in a supplied table.")
FILE = Column("file", "text", "The image, curve or table, relative to the plate folder.")
WELL = Column("well", "text", "The well, written like B03.")
ROLE = Column("role", "text", "control, positive, sample or blank.")
VERSUS = Column("versus", "text", "The comparator, where it is not the controls.")
DISH = Column("dish", "text", "Which items shared a dish or lid, where there are no wells.")
SPECIMEN = Column("specimen", "text", "Marks repeated measurements of one cell or spheroid.")
EXPERIMENT = Column("experiment", "text", "The independent repeat, usually the day. If empty, the plate is its own.")
LENGTH_UNIT = Column("length_unit", "text", "µm or px; empty where a supplied table does not say.")
REASON = Column("reason", "text", "A sentence on why a value is missing or an item was left out.")
STATUS = (Column("status", "text", "ok, or a short code for why the item is left out."), REASON)
CONDITION = (
    Column("treatment", "text", "The drug or perturbation, as the plate map spells it."),
    Column("dose", "float", "The dose. Molar doses are in µM.", "unit"),
    Column("unit", "text", "The dose's unit."),
    Column("group", "text", "A stratum with its own controls, usually the cell line."),
    Column("time_h", "float", "The time point.", "h"),
)
MAP = (FILE, WELL, *CONDITION, ROLE, VERSUS, DISH, SPECIMEN, EXPERIMENT)
ITEM = (PLATE, SOURCE, *STATUS)
