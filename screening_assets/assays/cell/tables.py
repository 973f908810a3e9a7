"""The cell assay's own tables."""

from screening_assets.assays.results import tables as results
from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import CONDITION, ITEM, LENGTH_UNIT, PLATE, REASON, ROLE, SOURCE

_LENGTH, _AREA = "length_unit", "length_unit²"
_OBJECT = Column("object", "int", "The cell's number in its mask and overlay, or in a supplied table.")
_BOX = (
    Column("box_top", "int", "First image row of the cell.", "px"),
    Column("box_left", "int", "First image column of the cell.", "px"),
    Column("box_bottom", "int", "The image row after the cell's last.", "px"),
    Column("box_right", "int", "The image column after the cell's last.", "px"),
)
_SPACE = Column("unit_space", "text", "The comparator that the row is measured against, with its group and time.")
_SIDE = Column("is_comparator", "bool", "Whether these are the comparator's own wells, each scored against the others.")
_SAMPLE = (*CONDITION, ROLE, _SPACE, _SIDE)
_KIND = Column("kind", "text", "raw, bootstrap, focused, or pseudo_focused for the comparator's own anomaly iDs.")
_PD = (
    PLATE,
    *_SAMPLE,
    _KIND,
    Column("replicate_id", "text", "The well or dish, for a pD of one replicate."),
    Column("draw", "int", "The draw's number, for a pD drawn from the pooled replicates."),
    Column("n", "int", "The cells that the pD summarises, or that it was drawn from."),
)
_PD_COLUMNS = (*_PD, LENGTH_UNIT, REASON)
_PD_VALUES = "mean_<parameter> and sd_<parameter>, in the parameter's unit."
_DISTANCE = Column("distance", "float", "Mahalanobis distance from the unit space: about 1 for a typical control.")
_MODEL = Column("model", "text", "The positive condition that the model learnt.")

MEASUREMENTS = (
    Column("area", "float", "Area, with holes filled.", _AREA),
    Column("perimeter", "float", "Length of the outline through the edge pixels' centres.", _LENGTH),
    Column("length", "float", "Long axis of the ellipse with the same second moments.", _LENGTH),
    Column("width", "float", "Short axis of that ellipse.", _LENGTH),
    Column("length_width_ratio", "float", "Length over width."),
    Column("compactness", "float", "Perimeter² / (4π × area): near 1 for a disc, more for a branched cell."),
    Column("solidity", "float", "Area over the area of the convex hull."),
    Column("inner_radius", "float", "Radius of the largest circle inside the cell.", _LENGTH),
    Column("intensity_mean", "float", "Mean brightness.", "× background"),
    Column("intensity_deviation", "float", "SD of the brightness.", "× background"),
    Column("texture_contrast", "float", "Mean squared difference of neighbouring pixels, on 16 grey levels."),
    Column("texture_correlation", "float", "Correlation of neighbouring pixels."),
    Column("texture_energy", "float", "Uniformity of the pairs of neighbouring grey levels."),
    Column("texture_homogeneity", "float", "How alike neighbouring pixels are: 1 for a flat cell."),
)
FEATURE_NAMES = tuple(column.name for column in MEASUREMENTS)

FEATURES = Table(
    "cell",
    "features",
    "features",
    "Size, shape, brightness and texture of each cell: its individual data (iD).",
    (*ITEM, _OBJECT, *MEASUREMENTS, LENGTH_UNIT, *_BOX),
    per_item=True,
    further="The other numeric features of a supplied table.",
)

UNIT_SPACE = Table(
    "cell",
    "unit_space",
    "unit_space",
    "What is normal for each comparator of a plate: a row per parameter, used or not.",
    (
        PLATE,
        _SPACE,
        Column("parameter", "text", "The parameter."),
        Column("used", "bool", "Whether it enters the distance."),
        Column("log", "bool", "Whether its logarithm is taken, because that is less skewed."),
        Column("centre", "float", "The comparator cells' mean, after any logarithm."),
        Column("scale", "float", "Their SD, after any logarithm."),
        Column("n_cells", "int", "The comparator's usable cells."),
        Column("n_replicates", "int", "The wells or dishes that hold them."),
        REASON,
    ),
)

ANOMALIES = Table(
    "cell",
    "anomalies",
    "anomalies",
    "How unusual each cell is beside its comparator.",
    (
        *ITEM,
        _OBJECT,
        _SPACE,
        _DISTANCE,
        Column("anomaly", "bool", "Whether it is an anomaly iD: among the most distant cells of its condition."),
        Column("far_out", "bool", "Whether it is more distant than 99% of the comparator's cells."),
    ),
    per_item=True,
)

DISTANCES = Table(
    "cell",
    "anomalies",
    "distances",
    "The distribution of distances in each condition of a plate.",
    (
        PLATE,
        *_SAMPLE,
        Column("n", "int", "Cells."),
        *(Column(f"p{p}", "float", f"Percentile {p} of their distances.") for p in (5, 25, 50, 75, 95, 99)),
    ),
)

EXAMPLES = Table(
    "cell",
    "anomalies",
    "examples",
    "Cells to look at: anomalous ones of each condition, and typical ones of each comparator.",
    (PLATE, *_SAMPLE, SOURCE, _OBJECT, _DISTANCE, *_BOX),
)

PLATE_PDS = Table(
    "cell",
    "anomalies",
    "plate_pds",
    "The population data (pDs) of a plate, from which each treatment takes its own.",
    _PD_COLUMNS,
    further=_PD_VALUES,
)

FOCUSED_PDS = Table(
    "cell",
    "focused_pds",
    "focused_pds",
    "A treatment's population data (pDs) and its comparators', which repeat under each treatment that has them.",
    _PD_COLUMNS,
    further=_PD_VALUES,
)

PROFILES = Table(
    "cell",
    "profiles",
    "profiles",
    "Each pD's place among the study's pDs of its kind. Focused and pseudo-focused pDs are analysed together.",
    (
        *_PD,
        Column("pc1", "float", "Score on the first principal component."),
        Column("pc2", "float", "Score on the second."),
        Column("pc1_share", "float", "The share of variance on the first."),
        Column("pc2_share", "float", "The share of variance on the second."),
        Column("cluster", "int", "The cluster in Ward's hierarchical clustering."),
    ),
    further="mean_<parameter> and sd_<parameter>, less the comparator's, in SDs of the comparator's cells.",
)

STABILITY = Table(
    "cell",
    "profiles",
    "stability",
    "How much the pDs of one condition vary: raw ones between replicates, the others between draws.",
    (
        PLATE,
        *_SAMPLE,
        _KIND,
        Column("average_cv", "float", "The coefficient of variation, averaged over the pD's values."),
        Column("p_value", "float", "Welch's test of these CVs against the focused pDs', with Bonferroni's correction."),
    ),
    further="The coefficient of variation of each pD value.",
)

SIGNIFICANCE = Table(
    "cell",
    "profiles",
    "significance",
    "Dunnett's test of each pD value: a treatment's doses against their comparator, with wells as replicates.",
    (
        PLATE,
        *CONDITION,
        ROLE,
        _SPACE,
        Column("kind", "text", "raw, or focused (compared with pseudo-focused)."),
        Column("value", "text", "The pD value, such as mean_area."),
        Column("difference", "float", "The condition less its comparator.", "SDs of the comparator's cells"),
        Column("p_value", "float", "Two-sided, adjusted for the treatment's doses but not for the number of values."),
    ),
)

CLASSIFIER = Table(
    "cell",
    "classifier",
    "classifier",
    "A model for each positive condition, which tells its focused pDs from its comparator's pseudo-focused ones.",
    (
        _MODEL,
        _SPACE,
        Column("n_positive", "int", "The positive's wells."),
        Column("n_comparator", "int", "The comparator's wells."),
        Column("sensitivity", "float", "The share of held-out positive wells that were called positive."),
        Column("specificity", "float", "The share of held-out comparator wells that were not."),
        Column("accuracy", "float", "The mean of the two: 0.5 is chance."),
        Column("n_blind", "int", "Wells of the other positives with this comparator, which the model never saw."),
        Column("blind_accuracy", "float", "The share of those that were called positive."),
        REASON,
    ),
)

PREDICTIONS = Table(
    "cell",
    "classifier",
    "predictions",
    "How much each condition resembles each positive that has the same comparator.",
    (
        _MODEL,
        _SPACE,
        *CONDITION,
        ROLE,
        Column("n", "int", "The condition's wells."),
        Column("called_positive", "float", "The share of them that the model calls positive."),
        Column("progress", "float", "How far the mean cell has moved: 0 is the comparator, 1 the positive."),
        Column("progress_low", "float", "Lower end of its 95% interval."),
        Column("progress_high", "float", "Upper end of its 95% interval."),
    ),
)

_RESPONSE = (
    Column("responding_fraction", "float", "The share of cells in a responding sub-population."),
    Column("responding_low", "float", "Lower end of its 95% interval."),
    Column("responding_high", "float", "Upper end of its 95% interval."),
    Column("moved", "text", "The parameters whose mean rose (↑) or fell (↓), the clearest first."),
    Column("response", "text", "all cells, sub-population, fewer cells or unclear. Null where nothing changed."),
)
_MIXTURE = (
    Column("fraction", "float", "The share of responders, if the condition's cells on this plate are a mixture."),
    Column("fraction_se", "float", "Its standard error."),
    Column("mixture_evidence", "float", "The log likelihood of that mixture, less that of a shift of all cells."),
)
REPLICATES, CONTRASTS = results.replicates("cell", "anomalies"), results.contrasts("cell", "anomalies", *_MIXTURE)
EFFECTS, HITS = results.effects("cell", *_RESPONSE), results.hits("cell", *_RESPONSE)

TABLES = (
    FEATURES,
    UNIT_SPACE,
    ANOMALIES,
    DISTANCES,
    EXAMPLES,
    PLATE_PDS,
    FOCUSED_PDS,
    PROFILES,
    STABILITY,
    SIGNIFICANCE,
    CLASSIFIER,
    PREDICTIONS,
    EFFECTS,
    CONTRASTS,
    HITS,
)
