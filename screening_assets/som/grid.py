"""The lattice of a map's nodes, laid out and numbered as in R's kohonen."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

Topology = Literal["hexagonal", "rectangular"]

MAX_NODES = 2500
"""Distances between nodes are held as a square matrix."""
_AUTOMATIC_NODES = 300
_LONGEST_SIDE_RATIO = 3.0


@dataclass(frozen=True)
class Grid:
    """Nodes are numbered from 0 along each row. In a hexagonal grid, the even rows are shifted half a node right."""

    columns: int
    rows: int
    topology: Topology = "hexagonal"
    toroidal: bool = True

    def __post_init__(self) -> None:
        if self.topology not in ("hexagonal", "rectangular"):
            raise ValueError(f"A grid is hexagonal or rectangular, not {self.topology!r}.")
        if min(self.columns, self.rows) < 1 or not 2 <= self.size <= MAX_NODES:
            raise ValueError(f"A grid has 2 to {MAX_NODES} nodes, not {self.columns} × {self.rows}.")
        if self.hexagonal and self.toroidal and self.rows % 2:
            raise ValueError(f"A hexagonal grid closes into a torus only with an even number of rows, not {self.rows}.")

    @classmethod
    def for_data(cls, data: np.ndarray, *, topology: Topology = "hexagonal", toroidal: bool = True) -> Self:
        """About 6√n nodes, as the paper has, with sides in the ratio of the first two principal components' SDs.

        There are at most 300 nodes, and at most one for every two distinct rows once there are eight of those.
        """
        distinct = len(np.unique(data, axis=0))
        nodes = max(4, min(6.15 * math.sqrt(len(data)), _AUTOMATIC_NODES, distinct / 2))
        second, first = np.append(0, np.linalg.eigvalsh(np.atleast_2d(np.cov(data, rowvar=False))))[-2:]
        ratio = math.sqrt(first / max(second, first / _LONGEST_SIDE_RATIO**2)) if first > 0 else 1.0
        rows = 2 * max(1, min(round(math.sqrt(nodes * ratio) / 2), int(nodes / 4)))
        return cls(int(nodes / rows), rows, topology, toroidal)

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.columns * self.rows

    @property
    def hexagonal(self) -> bool:
        """Whether each node has six neighbours rather than four."""
        return self.topology == "hexagonal"

    @property
    def row_pitch(self) -> float:
        """The distance between rows. Neighbours are always 1 apart."""
        return math.sqrt(3) / 2 if self.hexagonal else 1.0

    @cached_property
    def positions(self) -> np.ndarray:
        """x and y of each node."""
        row, column = np.divmod(np.arange(self.size), self.columns)
        return np.column_stack([column + 0.5 * self.hexagonal * (row % 2 == 0), row * self.row_pitch])

    def shortest(self, offset: np.ndarray, *, axis: int) -> np.ndarray:
        """The length of an offset in x (axis 0) or y (axis 1), taken around the torus where that is shorter."""
        length = np.abs(offset)
        period = self.rows * self.row_pitch if axis else self.columns
        return np.minimum(length, period - length) if self.toroidal else length

    @cached_property
    def distances(self) -> np.ndarray:
        """The distance on the grid between every two nodes."""
        dx, dy = (self.shortest(np.subtract.outer(at, at), axis=axis) for axis, at in enumerate(self.positions.T))
        return np.hypot(dx, dy)

    @cached_property
    def adjacent(self) -> np.ndarray:
        """Whether two nodes share an edge."""
        return np.isclose(self.distances, 1)

    def __getstate__(self) -> dict[str, object]:
        """Leave the cached matrices behind when a grid is sent to a worker."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
