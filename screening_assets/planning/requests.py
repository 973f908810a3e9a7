"""What is due, as runs: one for each plate whose files are to be read, one for each analysis, and the report."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from screening_assets.planning.asset import Recipe
from screening_assets.planning.planner import Node, Planner
from screening_assets.planning.plates import SETTLING, Plate
from screening_assets.study.records import fingerprint

REPORT_JOB = "write_report"
MEASURING = (SETTLING[0], "Its files are being measured.")


@dataclass(frozen=True)
class Request:
    """One run."""

    job: str
    nodes: list[Node]
    plate: Plate | None = None

    @property
    def name(self) -> str:
        """The job and the plate. Two runs of one name are never asked for at once."""
        return f"{self.job} {self.plate.key}" if self.plate else self.job

    @property
    def work(self) -> str:
        """A hash of what there is to do. It stays the same if a run achieves nothing."""
        return fingerprint([(node.recipe.path, node.key, node.fingerprint, node.state) for node in self.nodes])


def plate_requests(planner: Planner) -> list[Request]:
    """Each goes as far down its plate's assets as it can without any other plate."""
    requests = []
    for assay in planner.study.assays:
        recipes = [recipe for recipe in planner.graph.order if (recipe.assay, recipe.scope) == (assay, "plate")]
        for key in planner.counted(assay):
            if not any(planner.node(recipe, key).state == "due" for recipe in recipes if recipe.files):
                continue
            chain: list[Node] = []
            for node in (planner.node(recipe, key) for recipe in recipes):
                if node.pending and all(parent in chain for parent in node.waits_for):
                    chain.append(node)
            requests.append(Request(f"{assay}_plate", chain, planner.plates[assay][key]))
    return requests


def pooled_requests(planner: Planner, misreported: Callable[[Recipe], list[Node]]) -> list[Request]:
    """The analyses or, once they are done, the report. A run is also needed to correct what is `misreported`."""
    requests = []
    for assay in (*planner.study.assays, ""):
        recipes = [recipe for recipe in planner.graph.order if recipe.assay == assay]
        due = [node for recipe in recipes for node in planner.nodes(recipe) if node.state == "due"]
        if not assay and not _has_left_out(planner):
            due = planner.nodes(recipes[0])  # Every run ends by writing it.
        if (assay or not requests) and (nodes := due or [node for recipe in recipes for node in misreported(recipe)]):
            requests.append(Request(f"{assay}_analysis" if assay else REPORT_JOB, nodes))
    return requests


def _has_left_out(planner: Planner) -> bool:
    with suppress(OSError):
        planner.study.store.left_out()
        return (planner.study.store.root / "left_out.json").exists()
    return False


def hold_unmeasured(planner: Planner, but: Collection[str] = ()) -> None:
    """Leave new files to their plates' own runs, so that no other run waits for them. `but` are stamps to take."""
    for request in plate_requests(planner):
        if (plate := request.plate) and not plate.away and plate.stamp() not in but:
            plate.held = MEASURING
    planner.reconsider()
