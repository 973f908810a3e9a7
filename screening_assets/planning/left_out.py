"""Bringing results/ in line with the plan: what the tables leave out, and why."""

import os

from screening_assets.planning.planner import Node, Planner
from screening_assets.planning.plates import ARCHIVED
from screening_assets.planning.renames import RENAMED
from screening_assets.study.reading import EXCLUDED
from screening_assets.study.records import LeftOut


def _failure(node: Node, reason: str) -> LeftOut:
    plate, treatment = (node.name if node.recipe.scope == scope else None for scope in ("plate", "treatment"))
    return LeftOut(node.recipe.assay, plate, treatment, node.recipe.name, "failed", reason)


def failures(planner: Planner) -> list[LeftOut]:
    """Every failed partition, also one whose earlier result still stands."""
    return [
        _failure(node, failure.message)
        for node in planner.all_nodes()
        if (failure := planner.failure(node.recipe, node.key))
        and (node.state == "failed" or failure.time >= planner.retry_before)
    ]


def _misnamed(planner: Planner) -> list[LeftOut]:
    """Settings that name something which is not there, and so silently would do nothing."""
    study = planner.study
    entries = [
        LeftOut(assay, None, None, None, "no_inbox", f"The inbox {inbox} is not there. Mount it, or correct `inbox`.")
        for assay in planner.study.assays
        for inbox in study.inboxes(assay)
        if study.settings.of(assay).inbox and not os.path.isdir(inbox)
    ]
    known = {plate.name.casefold() for plates in planner.plates.values() for plate in plates.values()}
    return entries + [
        LeftOut("", name, None, None, "no_such_plate", f"`exclude` names {name}, but the study has no such plate.")
        for name in dict.fromkeys(name for name, _ in study.settings.withdrawn)
        if name.casefold() not in known
    ]


def left_out(planner: Planner) -> list[LeftOut]:
    """Every failure, every plate that is excluded or not taken yet, and every archived plate."""
    entries = _misnamed(planner)
    for assay in planner.study.assays:
        nodes = [node for recipe in planner.graph.order if recipe.assay == assay for node in planner.nodes(recipe)]
        failed = [node for node in nodes if node.state == "failed"]
        entries += [_failure(node, node.reason) for node in failed]
        explained = {node.key for node in failed if node.recipe.scope == "plate"}
        unfinished = {node.key for node in nodes if node.recipe.files and node.state == "blocked"} - explained
        for key, plate in planner.plates[assay].items():
            if plate.excluded:
                why = ("excluded", EXCLUDED)
            elif new := planner.renamed(assay).get(key):
                why = (RENAMED, f"Its data count once, as {new.name}. Use that name in study.toml and in platemaps/.")
            elif plate.away == ARCHIVED and key in unfinished:
                why = ("incomplete", "Its files left the inbox before they were all measured. Put them back.")
            elif plate.away and (key in unfinished or plate.away == ARCHIVED):
                why = plate.away
            else:
                continue
            entries.append(LeftOut(assay, plate.name, None, None, *why))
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
        if hidden := sorted(key for key in stored if key not in nodes or nodes[key].state in ("failed", "blocked")):
            withheld[recipe.path] = hidden
    store.write_left_out(left_out(planner), withheld)
