"""The AFM tables that follow from the fits: maps, clusters, the paper's three tables and fold changes."""

from screening_assets.assays.afm.curve_tables import (
    CURVE,
    CURVE_PROPERTIES,
    HOLD,
    PROPERTIES,
    PROTOCOL,
    SPRING_CONSTANT,
)
from screening_assets.assays.results import tables as results
from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import CONDITION, ITEM, REASON, ROLE

_MEASURED = (*PROPERTIES, *CURVE_PROPERTIES)
_FURTHER = "Other columns of a supplied table that `features` names."
_NODE = Column("node", "int", "A node of the map, counted from 1 along the rows, starting at the bottom left.")
_CLUSTER = Column("cluster", "int", "The k-means cluster of the node. 1 is the softest.")
_PROPERTY = Column("property", "text", "A fitted property. Its name carries its unit.")
_CELL = Column("cell", "int", "The cell's number on its plate. The holds of one file or specimen share it.")
_PLACE = (
    _NODE,
    _CLUSTER,
    Column("distance", "float", "From the cell to its node. Large if the map lacks its like.", "SD"),
)
_NODES = (
    _NODE,
    Column("x", "float", "The node's position. Neighbours are 1 apart."),
    Column("y", "float", "The node's position. Neighbours are 1 apart."),
    Column("n_cells", "int", "Training cells that are nearest to this node."),
    Column("neighbour_distance", "float", "The U-matrix: the mean distance to the neighbours' codebooks.", "SD"),
)
_MAP = (
    Column("n_columns", "int", "Nodes in each row of the grid."),
    Column("n_rows", "int", "Rows of the grid."),
    Column("topology", "text", "hexagonal or rectangular."),
    Column("toroidal", "bool", "Whether opposite edges are joined."),
    Column("scale", "text", "linear or log: what was z-scored."),
    Column("n_cells", "int", "Cells that the map was trained on."),
    Column("quantization_error", "float", "The mean distance from a cell to its node.", "SD"),
    Column("topographic_error", "float", "The share of cells whose two nearest nodes are not neighbours."),
    REASON,
)
_MEAN = (
    _PROPERTY,
    Column("n_cells", "int", "Cells that have this property."),
    Column("mean", "float", "Their arithmetic mean."),
    Column("se", "float", "Its standard error over cells. It ignores dishes, so it is no basis for a test."),
)

STUDY_SOM = Table(
    "afm",
    "study_som",
    "study_som",
    "The study's self-organizing map: a row per node, with its codebook in the properties' own units.",
    (*_NODES, _CLUSTER, *_MEASURED),
    further=_FURTHER,
)
SOM_SUMMARY = Table("afm", "study_som", "som_summary", "The study's map in one row, or why there is none.", _MAP)
SOM_SCALING = Table(
    "afm",
    "study_som",
    "som_scaling",
    "The properties on the study's map, and what turns them into z-scores.",
    (
        _PROPERTY,
        Column("mean", "float", "The training cells' mean, on the map's scale."),
        Column("sd", "float", "Their standard deviation."),
    ),
)
SOM_CODEBOOKS = Table(
    "afm",
    "som_codebooks",
    "som_codebooks",
    "A map of each treatment with the cells it is compared with: a row per node.",
    (CONDITION[0], *_NODES, Column("n_treated", "int", "How many of the node's cells had the treatment."), *_MEASURED),
    further=_FURTHER,
)
CODEBOOK_SUMMARIES = Table(
    "afm",
    "som_codebooks",
    "codebook_summaries",
    "Each treatment's map in one row, or why there is none.",
    (CONDITION[0], *_MAP),
)
CLUSTER_ASSIGNMENTS = Table(
    "afm",
    "cluster_assignments",
    "cluster_assignments",
    "A row per hold, or curve without one, with its cell's place on the study's map.",
    (*ITEM, CURVE, HOLD, _CELL, *_PLACE),
    per_item=True,
)
CELLS = Table(
    "afm",
    "cluster_assignments",
    "cells",
    "A row per cell, with the median of its fits over the pause that its plate shares, and its place on the map.",
    (
        *ITEM,
        _CELL,
        Column("holds", "int", "The cell's usable holds, or curves without one."),
        *_MEASURED,
        *PROTOCOL,
        SPRING_CONSTANT,
        *_PLACE,
    ),
    per_item=True,
    further=_FURTHER,
)
PROPERTIES_BY_TREATMENT = Table(
    "afm",
    "properties_by_treatment",
    "properties_by_treatment",
    "The mean of each property in each condition, over all plates.",
    (*CONDITION, ROLE, *_MEAN),
)
CLUSTERS_BY_TREATMENT = Table(
    "afm",
    "properties_by_treatment",
    "clusters_by_treatment",
    "How each condition's cells are spread over the clusters, over all plates.",
    (
        *CONDITION,
        ROLE,
        _CLUSTER,
        Column("n_cells", "int", "The condition's cells in the cluster."),
        Column("share_of_condition", "float", "Their share of the condition's cells."),
        Column("share_of_cluster", "float", "Their share of the cluster's cells."),
    ),
)
PROPERTIES_BY_CLUSTER = Table(
    "afm",
    "properties_by_treatment",
    "properties_by_cluster",
    "The mean of each property in each cluster, over all plates.",
    (_CLUSTER, *_MEAN),
)
FOLD_CHANGES = Table(
    "afm",
    "effects",
    "fold_changes",
    "Each property of each condition relative to its comparator, with dishes as the replicates.",
    (
        *CONDITION,
        _PROPERTY,
        Column("fold_change", "float", "The ratio of the geometric means."),
        Column("low", "float", "The lower end of its 95% interval."),
        Column("high", "float", "The upper end."),
        Column("n", "int", "The condition's dishes or wells."),
        Column("p_value", "float", "Two-sided, for this property alone, with no correction."),
    ),
)
STIFFNESS_FOLD = (
    Column("e_inst_fold", "float", "The instantaneous modulus relative to the comparator's. Above 1 is stiffer."),
    Column("e_inst_fold_low", "float", "The lower end of its 95% interval."),
    Column("e_inst_fold_high", "float", "The upper end."),
)
EFFECTS = results.effects("afm", *STIFFNESS_FOLD)

TABLES = (
    STUDY_SOM,
    SOM_SUMMARY,
    SOM_SCALING,
    SOM_CODEBOOKS,
    CODEBOOK_SUMMARIES,
    CLUSTER_ASSIGNMENTS,
    CELLS,
    PROPERTIES_BY_TREATMENT,
    CLUSTERS_BY_TREATMENT,
    PROPERTIES_BY_CLUSTER,
    EFFECTS,
    FOLD_CHANGES,
)
