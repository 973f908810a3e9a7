"""Bringing results/ in line with the plan: what the tables leave out, and why."""

from screening_assets.planning.planner import Node, Planner
from screening_assets.study import notices
from screening_assets.study.checks import misnamed
from screening_assets.study.methods import without_release
from screening_assets.study.records import LeftOut
from screening_assets.study.superseded import set_aside_damaged


def _failure(node: Node, reason: str) -> LeftOut:
    plate, treatment = (node.name if node.recipe.scope == scope else None for scope in ("plate", "treatment"))
    return LeftOut(node.recipe.assay, plate, treatment, node.recipe.name, "failed", reason)


def failures(planner: Planner) -> list[LeftOut]:
    """Every failed partition, also one whose earlier result still stands, and every folder that is refused."""
    return [
        _failure(node, failure.message)
        for node in planner.all_nodes()
        if (failure := planner.failure(node.recipe, node.key))
        and (node.state == "failed" or failure.time >= planner.retry_before)
    ] + [
        LeftOut(plate.assay, plate.name, None, "files", notices.REFUSED, question)
        for plates in planner.plates.values()
        for plate in plates.values()
        if not (plate.excluded or plate.away) and (question := plate.note("files", "question"))
    ]


def left_out(planner: Planner) -> list[LeftOut]:
    """Every failure, and every plate that is excluded, not taken yet, archived, outdated, damaged or a copy."""
    entries = misnamed(planner.study, {(p.assay, p.key): p.name for ps in planner.plates.values() for p in ps.values()})
    for assay in planner.study.assays:
        recipes = [recipe for recipe in planner.graph.order if recipe.assay == assay]
        counted = set(planner.counted(assay))
        nodes = [node for recipe in recipes for node in planner.nodes(recipe)]
        entries += [_failure(node, node.reason) for node in nodes if node.state == "failed"]
        for key, plate in planner.plates[assay].items():
            own = [planner.node(recipe, key) for recipe in recipes if recipe.files and key in counted]
            found = notices.about(plate, {n.recipe.name: n.state for n in own}, [k for n in own for k in n.outdated])
            entries += [LeftOut(assay, plate.name, None, None, *why) for why in found]
        entries += [
            LeftOut(assay, None, node.name, None, "not_run", node.reason)
            for node in nodes
            if planner.only_treatments and node.recipe.name == "effects" and node.state == "blocked"
        ]
    return entries


def reconcile(planner: Planner) -> None:
    """Hide the results that no longer stand, and delete those of treatments that no plate holds.

    A plate's results are only ever hidden: its raw files may be gone.
    """
    store = planner.study.store
    withheld = {}
    for recipe in planner.graph.order:
        nodes = {node.key: node for node in planner.nodes(recipe)}
        stored = store.stored_keys(recipe.assay, recipe.name)
        if recipe.scope == "treatment" and not planner.unread_maps(recipe.assay):
            for key in stored - nodes.keys():
                store.delete(recipe.partition(key))
            stored &= nodes.keys()
        for node in nodes.values():
            if node.state == "current" and planner.failure(recipe, node.key):
                store.forget_failure(recipe.partition(node.key))
            if node.state == "current" and recipe.files and node.record and node.record.method is None:
                store.adopt(recipe.partition(node.key), without_release(node.method))
        if hidden := sorted(key for key in stored if key not in nodes or nodes[key].state in ("failed", "blocked")):
            withheld[recipe.path] = hidden
    store.write_left_out(left_out(planner), withheld)
    set_aside_damaged(store)
    store.finish()
    for contents in planner.contents.values():
        contents.save()
