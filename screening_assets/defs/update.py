"""`screening run`: bringing a study, or the part of it that was asked for, up to date."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from screening_assets.assays.registry import catalog
from screening_assets.defs.history import open_instance, recover
from screening_assets.defs.materialize import bring_up_to_date
from screening_assets.defs.mirror import mirror
from screening_assets.errors import UsageError
from screening_assets.planning.planner import Planner
from screening_assets.planning.session import Listener, Session, open_session
from screening_assets.study.folder import StudyFolder
from screening_assets.study.keys import treatment_key
from screening_assets.study.settings.base import nearest

NOT_ASKED = ("not_run", "It was not among the plates asked for, and has not been run yet.")


@dataclass(frozen=True)
class Selection:
    """Which plate folders a run looks at. Everything computed from stored results is kept up to date regardless."""

    assays: Collection[str] = ()
    plates: Collection[str] = ()
    treatments: Collection[str] = ()
    force: bool = False
    retry_failed: bool = False


def update(root: Path, selection: Selection, listener: Listener) -> Session:
    """Compute what is due, under the study's lock."""

    def plan(study: StudyFolder) -> Planner:
        return Planner(study, retry_before=time.time(), retry_all=selection.retry_failed)

    with open_session(root, catalog(), plan, listener) as session, open_instance(session.study) as instance:
        recover(instance)
        _select(session, instance, selection)
        finish(session, instance)
        return session


def finish(session: Session, instance: dg.DagsterInstance) -> None:
    """Compute all that the session's planner finds due, and have Dagster's log say so."""
    bring_up_to_date(session, instance, session.planner.all_nodes)
    mirror(session.planner, instance)


def _select(session: Session, instance: dg.DagsterInstance, selection: Selection) -> None:
    planner = session.planner
    _require("assay", selection.assays, planner.study.assays)
    assays = {assay.casefold() for assay in selection.assays} or set(planner.study.assays)
    plates = [plate for assay in planner.study.assays for plate in planner.plates[assay].values()]
    _require("plate", selection.plates, [name for p in plates if p.assay in assays for name in (p.name, p.key)])
    names = {name.casefold() for name in selection.plates}
    for plate in plates:
        if plate.assay not in assays or (names and not names & {plate.name.casefold(), plate.key.casefold()}):
            plate.held = NOT_ASKED
    if selection.treatments:
        planner.only_treatments = {treatment_key(name) for name in selection.treatments}
        bring_up_to_date(session, instance, lambda: [node for assay in assays for node in planner.unread_maps(assay)])
        known = [(a, key, *found) for a in assays for key, found in planner.treatments(a).items()]
        _require("treatment", selection.treatments, [name for _, _, name, _ in known])
        holding = {(a, plate) for a, key, _, keys in known if key in planner.only_treatments for plate in keys}
        for plate in plates:
            references = planner.references(plate.assay)
            if (plate.assay, plate.key) not in holding and plate.name.casefold() not in references:
                plate.held = NOT_ASKED
    if selection.force:
        planner.reconsider()
        planner.forced = {
            (recipe, key)
            for recipe in planner.graph.order
            if recipe.assay in (*assays, "")
            for key in planner.keys(recipe)
            if _is_forced(planner, selection, recipe.assay, recipe.scope, key)
        }
    planner.reconsider()


def _is_forced(planner: Planner, selection: Selection, assay: str, scope: str, key: str) -> bool:
    if planner.only_treatments:
        return scope == "treatment" and key in planner.only_treatments
    return not planner.plates[assay][key].away if scope == "plate" else not selection.plates


def _require(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    keys = set(map(treatment_key, known))
    for name in names:
        if treatment_key(name) not in keys:
            hint = f' Did you mean "{nearest(name, known)}"?' if known else ""
            raise UsageError(f'The study has no {kind} "{name}".{hint}')
