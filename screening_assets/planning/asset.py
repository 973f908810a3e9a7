"""The decorator that declares an asset. Fingerprints, saving and metadata follow from the declaration."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from screening_assets.study.plates import Plate
from screening_assets.study.records import Partition
from screening_assets.study.schema import Table

Scope = Literal["plate", "treatment", "study"]


@dataclass(frozen=True)
class Output:
    """What an asset's body returns."""

    tables: Mapping[Table, pd.DataFrame]
    """A declared table or column that is absent is stored empty. A plate's `plate` column is filled in."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Small JSON values, stored with the result and shown in the Dagster UI."""
    picture: Callable[[], bytes | None] | None = None
    """Draws a PNG or JPEG for the Dagster UI."""
    files: Collection[str] = ()
    """The names of the files that the body put in `step.folder`."""
    run_notes: Mapping[str, Any] = field(default_factory=dict)
    """Shown in the UI only: facts about this computation, such as the device, which are no part of the result."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """An asset, as the planner and Dagster both read it."""

    assay: str
    name: str
    scope: Scope
    body: Callable[[Any], Output]
    """Given a `Step`."""
    description: str
    reads: Sequence[str] = ()
    """The assets it reads: a name within the assay, or `<assay>/<name>`."""
    settings: Sequence[str] | None = None
    """The keys of the assay's settings that it uses. Default: the seed and all that concern the analysis."""
    version: int = 1
    """Raise it when the same inputs now give another result."""
    reference: bool = False
    """A study-wide model, fitted on `reference_plates` alone where they are set."""
    files: Sequence[str] = ()
    """`["listed"]` if it reads the plate's raw files, which the asset `files` lists, and is due when they change."""
    offline: Callable[[Plate], bool] = lambda plate: False
    """Whether an asset with `files` can still be computed while this plate's folder is away."""
    watches: Callable[[Any, str], object] = lambda planner, key: None
    """Anything else that a partition's result depends on, as JSON, given the `Planner` and the key."""
    method: Callable[[Any, str], Mapping[str, Any]] = lambda planner, key: {}
    """Of that, what decides its values, such as the model. An archived plate cannot follow a change in it."""
    pools: bool = False
    """Pools absolute values across plates, as a `reference` model does, and so leaves out those that are outdated."""
    shown_after: Sequence[str] = ()
    """Assets above it in the lineage, whose part in the result `watches` describes more exactly."""
    segments: bool = False
    """Runs a network: it gets the segmentation resource and waits for the `gpu` pool."""
    checks: Mapping[str, str] = field(default_factory=dict)
    """The names and descriptions of the quality checks whose verdicts are its rows."""
    writes_file: str = ""
    """A file that it writes straight under results/, without which it is due."""
    tolerant: bool = False
    """Computed even when inputs have failed."""

    @property
    def path(self) -> str:
        """The asset's key."""
        return self.partition("").asset_path

    def partition(self, key: str) -> Partition:
        """One of the asset's results."""
        return Partition(self.assay, self.name, key)

    def qualified(self, names: Sequence[str]) -> list[str]:
        """Asset names as keys."""
        return [name if "/" in name else f"{self.assay}/{name}" for name in names]


def asset(assay: str, scope: Scope, **declared: Any) -> Callable[[Callable[[Any], Output]], Recipe]:
    """Declare the asset `<assay>/<function name>`, described by the docstring. `declared` are fields of `Recipe`."""

    def declare(body: Callable[[Any], Output]) -> Recipe:
        return Recipe(assay, body.__name__, scope, body, inspect.cleandoc(body.__doc__ or ""), **declared)

    return declare
