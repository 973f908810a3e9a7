"""What is due, as runs: one for each plate whose files are to be read, one for each analysis, and the report."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from screening_assets.planning.asset import Recipe
from screening_assets.planning.planner import Node, Planner
from screening_assets.study.plates import SETTLING, Plate
from screening_assets.study.records import fingerprint

REPORT_JOB = "write_report"
MEASURING = (SETTLING[0], "Its files are being measured.")
_FEW, _MOST_SHARED = 4, 200


@dataclass(frozen=True)
class Request:
    """One run."""

    job: str
    nodes: list[Node]
    plates: Sequence[Plate] = ()
    """Those whose folders it reads."""
    partition: str | None = None

    @property
    def name(self) -> str:
        """Two runs of one name are never asked for at once."""
        return f"{self.job} {self.partition}" if self.partition else self.job

    @property
    def work(self) -> str:
        """A hash of what there is to do. It stays the same if a run achieves nothing."""
        return fingerprint([(node.recipe.path, node.key, node.fingerprint, node.state) for node in self.nodes])


def unmeasured(planner: Planner) -> Iterator[tuple[Plate, list[Node]]]:
    """Each plate whose folder is to be read, with all that can then be done without any other plate."""
    for assay in planner.study.assays:
        recipes = [recipe for recipe in planner.graph.order if (recipe.assay, recipe.scope) == (assay, "plate")]
        for key in planner.counted(assay):
            if any(planner.node(recipe, key).state == "due" for recipe in recipes if recipe.files):
                chain: list[Node] = []
                for node in (planner.node(recipe, key) for recipe in recipes):
                    if node.pending and all(parent in chain for parent in node.waits_for):
                        chain.append(node)
                yield planner.plates[assay][key], chain


def entry_of(plate: Plate) -> str:
    """`plate.entry`, also before the plate's files have been taken in."""
    if plate.away or isinstance(seen := plate.seen, Exception):
        return plate.entry
    return "masks" if seen.masks and not seen.tables else seen.entry


def plate_requests(planner: Planner, busy: Collection[str] = ()) -> list[Request]:
    """A run for each plate. Many that have only a table or a map to read share one, since a run would cost more."""
    requests: list[Request] = []
    quick: dict[str, list[Request]] = defaultdict(list)
    for plate, chain in unmeasured(planner):
        request = Request(f"{plate.assay}_plate", chain, [plate], plate.key)
        is_quick = entry_of(plate) == "table" or all(n.recipe.name == "plate_map" for n in chain if n.recipe.files)
        (quick[f"{plate.assay}_plates"] if is_quick else requests).append(request)
    for job, own in quick.items():
        shared = Request(job, [n for r in own for n in r.nodes], [r.plates[0] for r in own[:_MOST_SHARED]])
        requests += [shared] if len(own) > _FEW or job in busy else own
    return [request for request in requests if request.name not in busy]


def pooled_requests(planner: Planner, misreported: Callable[[Recipe], list[Node]]) -> list[Request]:
    """The analyses or, once they are done, the report. A run is also needed to correct what is `misreported`."""
    requests: list[Request] = []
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


def short_stamp(plate: Plate) -> str:
    """Of a plate's files, short enough that a run's tag can hold those of all its plates."""
    return plate.stamp()[:10]


def hold_unmeasured(planner: Planner, but: Collection[str] = ()) -> None:
    """Leave new files to their plates' own runs, so that no other run waits for them. `but` are stamps to take."""
    for plate, _ in list(unmeasured(planner)):
        if not plate.away and short_stamp(plate) not in but:
            plate.held = MEASURING
    planner.reconsider()
