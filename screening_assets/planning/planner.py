"""What is current and what is due, found by comparing wanted fingerprints with those in results/."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from screening_assets.ingest.listing import Listing
from screening_assets.planning.asset import Recipe
from screening_assets.planning.graph import Graph, asset_graph
from screening_assets.planning.retry import retrying
from screening_assets.study.copies import Copies, Copy
from screening_assets.study.folder import PlateFolder, StudyFolder
from screening_assets.study.keys import STUDY
from screening_assets.study.methods import without_release
from screening_assets.study.plates import Plate, find_plates
from screening_assets.study.records import Failure, Partition, Record, fingerprint

State = Literal["current", "due", "waiting", "failed", "blocked"]
"""`waiting`: an input is due, so this may be too. `blocked`: an input failed or does not exist."""


@dataclass(eq=False)
class Node:
    """One partition of one asset, and where it stands."""

    recipe: Recipe
    key: str
    name: str
    record: Record | None
    state: State = "current"
    reason: str = ""
    fingerprint: str = ""
    stamp: str = ""
    """Of the raw files that it reads."""
    inputs: dict[Recipe, list["Node"]] = field(default_factory=dict)
    """The usable partitions of each asset that it reads."""
    waits_for: list["Node"] = field(default_factory=list)
    fault: str = ""
    """Set where the inputs are known to be unfit, so that computing fails with this message."""
    method: dict[str, Any] = field(default_factory=dict)
    outdated: dict[str, Any] = field(default_factory=dict)
    """What it was measured with and cannot change, for want of raw files, where that differs from `method`."""

    @property
    def pending(self) -> bool:
        """Whether a run has, or may have, something to do here."""
        return self.state in ("due", "waiting")

    def become(self, state: State, reason: str = "") -> "Node":
        """Set the verdict."""
        self.state, self.reason = state, reason
        return self


class Planner:
    """A view of one study that is worked out lazily, and kept up to date by whoever computes.

    Failures of the system or the settings from before `retry_before` are due again; with `retry_all`, any are.
    """

    def __init__(
        self,
        study: StudyFolder,
        *,
        retry_before: float = -math.inf,
        retry_all: bool = False,
        graph: Graph | None = None,
    ) -> None:
        self.study = study
        self.graph = graph or asset_graph(study.catalog)
        self.retry_before = retry_before
        self.retry_all = retry_all
        self.unattended = False
        self.forced: set[tuple[Recipe, str]] = set()
        self.only_treatments: set[str] | None = None
        """If set, other treatments are kept up to date but not started."""
        self._records: dict[Partition, Record | None] = {}
        self.plates = {
            assay: find_plates(study, assay, partial(self._record, assay), _list_files) for assay in study.assays
        }
        self.contents = {name: Copies(study.store, assay) for name, assay in study.assays.items()}
        self._failures = {r: study.store.failures(r.assay, r.name) for r in self.graph.order}
        self._nodes: dict[Recipe, dict[str, Node]] = {recipe: {} for recipe in self.graph.order}
        self._treatments: dict[str, tuple[dict[str, tuple[str, list[str]]], list[Node]]] = {}
        self._copies: dict[str, dict[str, dict[str, Copy]]] = {}
        self._outdated: dict[str, set[str]] = {}
        self._settings: dict[tuple[Recipe, str | None], str] = {}

    def keys(self, recipe: Recipe) -> list[str]:
        """The partitions that an asset should have."""
        if recipe.scope == "treatment":
            return list(self.treatments(recipe.assay))
        if not recipe.assay:
            return [STUDY] if any(self.plates.values()) else []
        plates = self.counted(recipe.assay)
        return plates if recipe.scope == "plate" else [STUDY] * bool(plates)

    def counted(self, assay: str) -> list[str]:
        """The keys of the plates that are neither excluded nor there again under another name."""
        return [key for key, plate in self.plates[assay].items() if not (plate.excluded or plate.renamed)]

    def copies(self, assay: str) -> dict[str, dict[str, Copy]]:
        """By plate key and source, the data that count elsewhere."""
        if assay not in self._copies:
            self._copies[assay] = self.contents[assay].among(self.plates[assay].values())
        return self._copies[assay]

    def outdated(self, assay: str) -> set[str]:
        """The keys of the plates that could not follow a changed method. If none could, those unlike the first."""
        if assay not in self._outdated:
            measuring = [recipe for recipe in self.graph.order if recipe.assay == assay and recipe.files]
            nodes = {key: [self.node(recipe, key) for recipe in measuring] for key in self.counted(assay)}
            used = {
                key: [old for node in own if (old := without_release(node.outdated))]
                for key, own in nodes.items()
                if own[-1].state not in ("failed", "blocked") and not self.plates[assay][key].note("plate_map", "copy")
            }
            standard = min(used.values(), key=len, default=[])
            self._outdated[assay] = {key for key, old in used.items() if old != standard}
        return self._outdated[assay]

    def treatments(self, assay: str) -> dict[str, tuple[str, list[str]]]:
        """By key: each treatment's name and the keys of the plates that hold it."""
        return self._survey(assay)[0]

    def unread_maps(self, assay: str) -> list[Node]:
        """The plate maps that are due, before which the list of treatments is provisional."""
        return self._survey(assay)[1]

    def _survey(self, assay: str) -> tuple[dict[str, tuple[str, list[str]]], list[Node]]:
        if assay not in self._treatments:
            maps = self.nodes(self.graph.by_path[f"{assay}/plate_map"])
            found: dict[str, tuple[str, list[str]]] = {}
            for node in maps:
                if node.record and node.state != "failed":
                    for key, name in node.record.notes["treatments"].items():
                        found.setdefault(key, (name, []))[1].append(node.key)
            by_plates = dict(sorted(found.items(), key=lambda item: (item[1][1], item[0])))
            self._treatments[assay] = by_plates, [node for node in maps if node.pending]
        return self._treatments[assay]

    def nodes(self, recipe: Recipe) -> list[Node]:
        """Every partition of an asset."""
        return [self.node(recipe, key) for key in self.keys(recipe)]

    def all_nodes(self) -> Iterator[Node]:
        """Every partition of the study, each after its inputs."""
        for recipe in self.graph.order:
            yield from self.nodes(recipe)

    def node(self, recipe: Recipe, key: str) -> Node:
        """One partition, whose key is among `keys(recipe)`."""
        known = self._nodes[recipe]
        if key not in known:
            known[key] = self._judge(recipe, key)
        return known[key]

    def pending_inputs(self, nodes: Iterable[Node]) -> set[Node]:
        """All that must be done before `nodes` can be."""
        found: set[Node] = set()
        layer = set(nodes)
        while layer := {parent for node in layer for parent in node.waits_for} - found:
            found |= layer
        return found

    def failure(self, recipe: Recipe, key: str) -> Failure | None:
        """The last failure of a partition, if it has not been computed since."""
        return self._failures[recipe].get(key)

    def learn(self, node: Node, outcome: Record | Failure) -> None:
        """Take in the result of computing `node`."""
        recipe, key = node.recipe, node.key
        if isinstance(outcome, Record):
            self._records[recipe.partition(key)] = outcome
            self._failures[recipe].pop(key, None)
        elif self.study.store.verifier.news():
            # It met a damaged input, which is now due, and has not failed itself.
            self._records.clear()
            self.study.store.forget_failure(recipe.partition(key))
            self.reconsider()
        else:
            self._failures[recipe][key] = outcome
        self.forced.discard((recipe, key))
        self._nodes[recipe].pop(key, None)
        for descendant in self.graph.descendants[recipe]:
            self._nodes[descendant].clear()
        if recipe.files:
            self._treatments.pop(recipe.assay, None)
            self._outdated.pop(recipe.assay, None)
            before = self._copies.pop(recipe.assay, None)
            # The inventory of a plate that has lost files watches its map, which is downstream of it.
            plate = self.plates[recipe.assay][key]
            if (
                plate.note("files", "archived")
                or plate.excluded
                or (before is not None and self.copies(recipe.assay) != before)
            ):
                self.reconsider()

    def forgive(self, recipe: Recipe, key: str) -> None:
        """Give a failed partition another try."""
        if self._failures[recipe].pop(key, None):
            self.reconsider()

    def reconsider(self) -> None:
        """Judge everything anew, after a change to `forced`, `only_treatments` or a plate's `held`."""
        self._treatments.clear()
        self._outdated.clear()
        for nodes in self._nodes.values():
            nodes.clear()

    def _record(self, assay: str, key: str, asset: str) -> Record | None:
        if (partition := Partition(assay, asset, key)) not in self._records:
            self._records[partition] = self.study.store.record(partition)
        return self._records[partition]

    def _judge(self, recipe: Recipe, key: str) -> Node:
        record, failure = self._record(recipe.assay, key, recipe.name), self.failure(recipe, key)
        plate = self.plates[recipe.assay][key] if recipe.scope == "plate" else None
        name = plate.name if plate else self.treatments(recipe.assay)[key][0] if recipe.scope == "treatment" else key
        node = Node(recipe, key, name, record)
        can_start = self._gather(node)
        if plate and recipe.files and node.state != "waiting":
            method = plate.method(recipe.name, recipe.settings or (), recipe.version) | dict(recipe.method(self, key))
            inputs = [n.record for nodes in node.inputs.values() for n in nodes if n.record] if can_start else None
            prospect = plate.prospect(recipe.name, method, inputs=inputs, offline=recipe.offline(plate))
            must_stand, node.method, node.stamp, node.outdated = prospect
            if must_stand:
                return _as_stored(node, plate, failure)
        if not can_start:
            return node
        if plate and not recipe.files and plate.note("plate_map", "copy"):
            return node.become("blocked", plate.note("plate_map", "example"))
        if recipe.scope == "treatment" and not record and key not in (self.only_treatments or (key,)):
            return node.become("blocked", "It was not among the treatments asked for, and has not been run yet.")
        digests = {r.path: [(n.key, _digest(n, record)) for n in nodes] for r, nodes in node.inputs.items()}
        pooled = {n.key for r, nodes in node.inputs.items() for n in nodes if r.scope == "plate" != recipe.scope}
        outdated = sorted(pooled & self.outdated(recipe.assay) if pooled and recipe.assay else node.outdated)
        used = [self._settings_used(recipe, plate), recipe.watches(self, key), node.stamp, outdated, node.fault]
        if plate and recipe.name != "files" and plate.closed and plate.is_behind(record):
            # To catch up with files that have left is other work than to read them, which may have failed.
            used.append("without its files")
        node.fingerprint = fingerprint([recipe.version, name, digests, *used])
        if (recipe, key) in self.forced:
            return node.become("due", "forced")
        whole = not recipe.writes_file or self.study.store.verifier.size(
            str(self.study.store.root / recipe.writes_file)
        )
        if record and record.fingerprint == node.fingerprint and whole:
            return node
        if failure and failure.fingerprint == node.fingerprint:
            again = failure.time < self.retry_before and (self.retry_all or failure.cause in ("system", "settings"))
            return node.become("due", "failed before") if again else node.become("failed", failure.message)
        return node.become("due", "not computed yet" if not record else "its inputs, settings or files have changed")

    def _gather(self, node: Node) -> bool:
        """Find the node's usable inputs. False if it cannot be computed yet, or at all."""
        recipe = node.recipe
        parents = {parent: self._partitions_read(node, parent) for parent in self.graph.parents[recipe]}
        for parent, nodes in parents.items():
            needed = parent.scope in (recipe.scope, "study") and not recipe.tolerant
            if needed and nodes[0].state in ("failed", "blocked"):
                cause = f"{parent.path} failed: " if nodes[0].state == "failed" else ""
                node.become("blocked", cause + nodes[0].reason)
                return False
        node.waits_for = [n for nodes in parents.values() for n in nodes if n.pending]
        if recipe.assay and "treatment" in (recipe.scope, *(parent.scope for parent in parents)):
            node.waits_for += self.unread_maps(recipe.assay)
        if node.waits_for:
            node.become("waiting", f"waits for {node.waits_for[0].recipe.path}")
            return False
        # A plate or treatment is used whole or not at all.
        why = partial(self._why_unfit, recipe)
        bad = {(r.assay, r.scope, n.key): (n.name, w) for r, nodes in parents.items() for n in nodes if (w := why(n))}
        node.inputs = {
            r: [n for n in nodes if (n.state == "current" if recipe.tolerant else (r.assay, r.scope, n.key) not in bad)]
            for r, nodes in parents.items()
        }
        if recipe.reference:
            node.fault = self._unfit_references(recipe.assay, bad.values())
        elif recipe.scope == "treatment":
            node.fault = _unlike_mixtures(
                node.key, node.inputs.get(self.graph.by_path[f"{recipe.assay}/plate_map"], [])
            )
        if not (recipe.tolerant or node.fault or all(node.inputs.values())):
            node.become("blocked", next((reason for _, reason in bad.values()), "No plate has a treatment to test."))
            return False
        return True

    def _why_unfit(self, recipe: Recipe, parent: Node) -> str:
        if parent.state != "current":
            return parent.reason or parent.state
        if parent.recipe.scope != "plate" or recipe.scope == "plate" or recipe.tolerant:
            return ""
        plate = self.plates[parent.recipe.assay][parent.key]
        if (recipe.pools or recipe.reference) and plate.key in self.outdated(plate.assay):
            return f"{plate.name} is outdated: it was measured with other settings, and its files have left the inbox."
        return plate.note("plate_map", "example") if plate.note("plate_map", "copy") else ""

    def _partitions_read(self, node: Node, parent: Recipe) -> list[Node]:
        recipe = node.recipe
        if recipe.assay and parent.scope in (recipe.scope, "study"):
            return [self.node(parent, node.key if parent.scope == recipe.scope else STUDY)]
        if recipe.scope == "treatment":
            return [self.node(parent, key) for key in self.treatments(recipe.assay)[node.key][1]]
        references = self.references(recipe.assay) if recipe.reference else None
        plates = self.plates.get(recipe.assay, {})
        keys = [key for key in self.keys(parent) if not references or plates[key].name.casefold() in references]
        return [self.node(parent, key) for key in keys]

    def references(self, assay: str) -> dict[str, str]:
        """The reference plates, by their case-folded names."""
        return {
            name.casefold(): name for name in getattr(self.study.settings.of(assay), "reference_plates", None) or ()
        }

    def _unfit_references(self, assay: str, bad: Iterable[tuple[str, str]]) -> str:
        references = self.references(assay)
        known = {self.plates[assay][key].name.casefold() for key in self.counted(assay)}
        problems = {
            name: "It is excluded, renamed or absent." for folded, name in references.items() if folded not in known
        }
        problems |= dict(bad if references else ())
        return " ".join(
            f"The reference plate {name} cannot be used. {why} Mend it, or take it out of `reference_plates`."
            for name, why in problems.items()
        )

    def _settings_used(self, recipe: Recipe, plate: Plate | None) -> str:
        if not recipe.assay:
            return ""
        section = self.study.settings.of(recipe.assay)
        variant = plate.name if plate and section.plates else None
        if (recipe, variant) not in self._settings:
            section = section.for_plate(variant) if variant else section
            keys = {"seed", *section.analysis_keys()} if recipe.settings is None else set(recipe.settings)
            used = self.study.settings.model_dump(include=keys) | section.model_dump(mode="json", include=keys)
            tables = self.study.catalog.tables_of(recipe.assay, recipe.name)
            self._settings[recipe, variant] = fingerprint([used, [[c.name for c in t.columns] for t in tables]])
        return self._settings[recipe, variant]


def _list_files(folder: PlateFolder) -> Listing:
    return retrying(folder.listing)


def _as_stored(node: Node, plate: Plate, failure: Failure | None) -> Node:
    record = node.record
    if failure and failure.cause in ("input", "fault") and (plate.held or not record):
        return node.become("failed", failure.message)
    if record and plate.is_usable(node.recipe.name):
        return node.become("current")
    return node.become("blocked", plate.away[1] if plate.away and plate.folder else "Its files left the inbox.")


def _digest(parent: Node, own: Record | None) -> str:
    """Whether a file is in the inbox matters only to a result that lacks it. What it holds is in the stamp."""
    is_ignored = parent.recipe.name == "files" and not (own and (own.lost or own.makeshift))
    return parent.record.digest if parent.record and not is_ignored else ""


def _unlike_mixtures(treatment: str, maps: Iterable[Node]) -> str:
    seen: dict[str, tuple[str, str]] = {}
    for node in maps:
        for dose, mixture in (node.record.notes.get("mixtures", {}) if node.record else {}).get(treatment, {}).items():
            plate, first = seen.setdefault(dose, (node.name, mixture))
            if first.casefold() != mixture.casefold():
                return (
                    f'"{first}" on {plate} and "{mixture}" on {node.name} would count as one condition. '
                    "Give the fixed compound another name in one of the two maps."
                )
    return ""
