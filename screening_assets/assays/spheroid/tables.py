"""The spheroid assay's own tables."""

from screening_assets.assays.results import tables as results
from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import CONDITION, ITEM, LENGTH_UNIT, PLATE, REASON, ROLE, SOURCE

_OBJECT = Column("object", "int", "The spheroid's number in its mask and overlay, or in a supplied table.")
_LEVEL = Column("level", "int", "1 for the clusters of all spheroids, 2 for the subclusters of non-circular ones.")
_CLUSTER = Column("cluster", "int", "The cluster at that level, numbered from the roundest.")
_LENGTH, _AREA = "length_unit", "length_unit²"

NOT_CLUSTERED = (
    Column("diameter", "float", "Diameter of the disc with the same area.", _LENGTH),
    Column(
        "volume",
        "float",
        "Of the ellipsoid of that area and those proportions, turned about its long axis.",
        "length_unit³",
    ),
    Column(
        "intensity_mean",
        "float",
        "Mean grey over the background's around it: under 1 is darker. Null without an image.",
    ),
    Column("intensity_deviation", "float", "SD of the grey values, on the same scale."),
    Column("texture_contrast", "float", "Co-occurrence contrast: high where neighbouring pixels differ."),
    Column("texture_correlation", "float", "Co-occurrence correlation: high where the texture is coarse."),
    Column("texture_energy", "float", "Co-occurrence energy: high where the grey is uniform."),
    Column("texture_homogeneity", "float", "Co-occurrence homogeneity: high where neighbouring pixels are alike."),
)
"""Beyond the paper's features. They join the clusters only if the setting `features` names them."""
MEASUREMENTS = (
    Column("area", "float", "Area inside the outer contour.", _AREA),
    Column("major_axis_length", "float", "Long axis of the ellipse with the same second moments.", _LENGTH),
    Column("minor_axis_length", "float", "Short axis of that ellipse.", _LENGTH),
    Column("eccentricity", "float", "Of that ellipse: 0 for a circle, near 1 for a line."),
    Column("solidity", "float", "Area over convex area."),
    Column("extent", "float", "Area over the area of the bounding box."),
    Column("perimeter", "float", "Length of the outer contour.", _LENGTH),
    Column("convex_area", "float", "Area of the convex hull.", _AREA),
    Column("circularity", "float", "4π × area / perimeter²: 1 for a disc."),
    Column("aspect_ratio", "float", "Long axis over short axis."),
    Column("actual_area", "float", "Area without the holes.", _AREA),
    Column("actual_equivalent_diameter", "float", "Diameter of the disc with the actual area.", _LENGTH),
    Column("actual_circularity", "float", "4π × actual area / perimeter²."),
    Column("n_holes", "float", "Holes, not counting pinholes."),
    Column("n_colonies", "float", "Separate colonies, not counting specks. The other features describe the largest."),
    Column("total_area", "float", "Area of all the colonies, without holes. It is tested, but not clustered.", _AREA),
    *NOT_CLUSTERED,
)
FEATURE_NAMES = tuple(column.name for column in MEASUREMENTS)

FEATURES = Table(
    "spheroid",
    "features",
    "features",
    "Size and shape of each spheroid.",
    (
        *ITEM,
        _OBJECT,
        *MEASUREMENTS,
        LENGTH_UNIT,
        Column("box_top", "int", "First row of the box that holds all of the spheroid's colonies.", "px"),
        Column("box_left", "int", "First column of that box.", "px"),
        Column("box_bottom", "int", "The row after that box.", "px"),
        Column("box_right", "int", "The column after that box.", "px"),
    ),
    per_item=True,
    further="Other columns of a supplied table that the `features` setting names.",
)

CLUSTER_MODEL = Table(
    "spheroid",
    "cluster_model",
    "cluster_model",
    "The morphological clusters found in the study, a row for each.",
    (
        _LEVEL,
        _CLUSTER,
        Column("n", "int", "Spheroids of this cluster among those that the model was fitted on."),
        Column("circularity", "float", "Their median circularity."),
        Column("solidity", "float", "Their median solidity."),
        Column("n_colonies", "float", "Their median number of colonies."),
        Column("noncircular", "bool", "Whether the cluster goes on to level 2."),
        Column("silhouette", "float", "Mean silhouette: near 1 for a distinct cluster, near 0 for an overlapping one."),
        Column("consistency", "float", "How often its spheroids got their majority label, over the repeated splits."),
        Column("neighbours", "int", "The k of the nearest-neighbour graph that gave the clusters."),
        Column("resolution", "float", "The Leiden resolution that gave them."),
        REASON,
    ),
)
CLUSTER_SEARCH = Table(
    "spheroid",
    "cluster_model",
    "cluster_search",
    "Every graph and resolution that was tried, averaged over the training halves.",
    (
        _LEVEL,
        Column("neighbours", "int", "The k of the nearest-neighbour graph."),
        Column("resolution", "float", "The Leiden resolution."),
        Column("n_clusters", "int", "The median number of clusters found."),
        Column("silhouette", "float", "Their mean silhouette."),
    ),
)
CLUSTER_SCALING = Table(
    "spheroid",
    "cluster_model",
    "cluster_scaling",
    "The features that each level is clustered on, and how they are standardised.",
    (
        _LEVEL,
        Column("feature", "text", "The feature. Sizes, counts and the aspect ratio are taken as logarithms."),
        Column("centre", "float", "The mean that is subtracted."),
        Column("scale", "float", "The pooled standard deviation that divides it."),
        LENGTH_UNIT,
    ),
)
CLUSTER_CONTROLS = Table(
    "spheroid",
    "cluster_model",
    "cluster_controls",
    "The study's controls, against which a plate's offset is measured.",
    (
        *(column for column in CONDITION if column.name in ("group", "time_h")),
        Column("quantile", "float", "A quantile of the controls' distribution within a plate."),
    ),
    further="That quantile of each feature, on the scale that is clustered.",
)
CLUSTER_MEMBERS = Table(
    "spheroid",
    "cluster_model",
    "cluster_members",
    "The spheroids that the model was fitted on. Others take the cluster of their nearest neighbours here.",
    (
        _LEVEL,
        _CLUSTER,
        PLATE,
        SOURCE,
        _OBJECT,
        Column("silhouette", "float", "How much nearer it is to its own cluster than to the next, from -1 to 1."),
        Column("consistency", "float", "How often it got its majority label when it was in the test half."),
        Column("typical_rank", "int", "1 for the spheroid nearest its cluster's centre, 2 for the next, and so on."),
    ),
    further="The standardised features.",
)
EMBEDDING = Table(
    "spheroid",
    "embedding",
    "embedding",
    "A UMAP of the spheroids that the model was fitted on. It is for display only.",
    (
        _LEVEL,
        _CLUSTER,
        PLATE,
        SOURCE,
        _OBJECT,
        Column("umap_1", "float", "First coordinate."),
        Column("umap_2", "float", "Second coordinate."),
    ),
)
CLUSTER_ASSIGNMENTS = Table(
    "spheroid",
    "cluster_assignments",
    "cluster_assignments",
    "Each spheroid's morphological cluster.",
    (
        *ITEM,
        _OBJECT,
        Column("cluster", "int", "The level-1 cluster: 1 is the roundest."),
        Column("subcluster", "int", "The level-2 cluster, for spheroids of a non-circular cluster."),
    ),
    per_item=True,
)
_COMPARATOR = Column("comparator", "text", "What the condition is compared with: the controls, or its `versus`.")
_COUNTS = (
    Column("count", "int", "Spheroids in the cluster. A specimen counts once."),
    Column("n", "int", "Spheroids in any cluster of that level."),
)
CLUSTER_COUNTS = Table(
    "spheroid",
    "cluster_assignments",
    "cluster_counts",
    "How many spheroids of each condition, and of its comparator, fell in each cluster on one plate.",
    (
        PLATE,
        *CONDITION,
        ROLE,
        _LEVEL,
        _CLUSTER,
        *_COUNTS,
        Column("design_effect", "float", "The factor by which sharing wells or dishes raises the count's variance."),
        _COMPARATOR,
        Column("comparator_count", "int", "The comparator's spheroids in the cluster."),
        Column("comparator_n", "int", "Its spheroids in any cluster of that level."),
        Column("comparator_design_effect", "float", "Its design effect."),
        REASON,
    ),
)

_COMPARISON = (
    Column("difference", "float", "The proportion minus the comparator's, on the plates that hold both."),
    Column("difference_low", "float", "Lower end of the difference's 95% interval."),
    Column("difference_high", "float", "Upper end of that interval."),
    Column("p_value", "float", "Of no difference: an exact test within plates, allowing for shared wells and dishes."),
)
PROPORTIONS = Table(
    "spheroid",
    "effects",
    "proportions",
    "The share of each condition's spheroids in each cluster, and its difference from the matched controls.",
    (
        *CONDITION,
        ROLE,
        _LEVEL,
        _CLUSTER,
        *_COUNTS,
        Column("proportion", "float", "count / n."),
        Column("proportion_low", "float", "Lower end of its 95% interval."),
        Column("proportion_high", "float", "Upper end of that interval."),
        _COMPARATOR,
        Column("comparator_proportion", "float", "The comparator's, on the plates that hold both."),
        *_COMPARISON,
        REASON,
    ),
)
TREATMENT_DIFFERENCES = Table(
    "spheroid",
    "hits",
    "treatment_differences",
    "How the cluster proportions of different treatments differ from each other.",
    (
        *CONDITION,
        Column("other_treatment", "text", "The comparator. Empty, in a large screen, for all other treatments pooled."),
        Column("other_dose", "float", "Its dose.", "other_unit"),
        Column("other_unit", "text", "Its dose's unit."),
        _LEVEL,
        _CLUSTER,
        *_COMPARISON,
        Column("q_value", "float", "Benjamini-Hochberg, over this table."),
    ),
)

_SHARES = (
    Column("roundest_share", "float", "The share of the condition's spheroids that are in cluster 1."),
    Column("comparator_roundest_share", "float", "That share in its comparator."),
)
EFFECTS = results.effects("spheroid", *_SHARES)
HITS = results.hits("spheroid", *_SHARES)

TABLES = (
    FEATURES,
    CLUSTER_MODEL,
    CLUSTER_SEARCH,
    CLUSTER_SCALING,
    CLUSTER_CONTROLS,
    CLUSTER_MEMBERS,
    EMBEDDING,
    CLUSTER_ASSIGNMENTS,
    CLUSTER_COUNTS,
    EFFECTS,
    PROPORTIONS,
    HITS,
    TREATMENT_DIFFERENCES,
)
