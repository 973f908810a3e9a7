"""Self-organizing maps (Kohonen) on hexagonal or rectangular grids, toroidal or planar."""

from screening_assets.parallel import Mapper, map_in_threads
from screening_assets.som.batch import train_batch
from screening_assets.som.clusters import MOST_CLUSTERS, cluster_codebook
from screening_assets.som.grid import Grid, Topology
from screening_assets.som.measures import nearest_nodes, quantization_error, topographic_error, u_matrix
from screening_assets.som.online import train_online
from screening_assets.som.training import Map, Training, fit_map, radius_schedule

__all__ = [
    "MOST_CLUSTERS",
    "Grid",
    "Map",
    "Mapper",
    "Topology",
    "Training",
    "cluster_codebook",
    "fit_map",
    "map_in_threads",
    "nearest_nodes",
    "quantization_error",
    "radius_schedule",
    "topographic_error",
    "train_batch",
    "train_online",
    "u_matrix",
]
