"""The part of a study that `screening run` was asked for."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from screening_assets.errors import UsageError
from screening_assets.planning.planner import Planner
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

    def restrict(self, planner: Planner) -> Planner:
        """Hold back the plates that were not asked for. Which hold a treatment is known once their maps are read."""
        _require("assay", self.assays, planner.study.assays)
        assays, names = self._assays(planner), {name.casefold() for name in self.plates}
        plates = [plate for assay in planner.study.assays for plate in planner.plates[assay].values()]
        _require("plate", self.plates, [name for p in plates if p.assay in assays for name in (p.name, p.key)])
        for plate in plates:
            if plate.assay not in assays or (names and not names & {plate.name.casefold(), plate.key.casefold()}):
                plate.held = NOT_ASKED
        planner.only_treatments = {treatment_key(name) for name in self.treatments} or None
        planner.reconsider()
        if planner.only_treatments and not any(map(planner.unread_maps, assays)):
            known = [(a, key, *found) for a in assays for key, found in planner.treatments(a).items()]
            _require("treatment", self.treatments, [name for _, _, name, _ in known])
            holding = {(a, plate) for a, key, _, keys in known if key in planner.only_treatments for plate in keys}
            for p in plates:
                if (p.assay, p.key) not in holding and p.name.casefold() not in planner.references(p.assay):
                    p.held = NOT_ASKED
            planner.reconsider()
        return planner

    def apply_force(self, planner: Planner) -> None:
        """Make due what is to be computed again."""

        def is_forced(assay: str, scope: str, key: str) -> bool:
            if planner.only_treatments:
                return scope == "treatment" and key in planner.only_treatments
            return not planner.plates[assay][key].away if scope == "plate" else not self.plates

        recipes = [recipe for recipe in planner.graph.order if recipe.assay in (*self._assays(planner), "")]
        planner.forced = {(r, key) for r in recipes for key in planner.keys(r) if is_forced(r.assay, r.scope, key)}
        planner.reconsider()

    def _assays(self, planner: Planner) -> set[str]:
        return {assay.casefold() for assay in self.assays} or set(planner.study.assays)


def _require(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    keys = set(map(treatment_key, known))
    for name in names:
        if treatment_key(name) not in keys:
            hint = f' Did you mean "{nearest(name, known)}"?' if known else ""
            raise UsageError(f'The study has no {kind} "{name}".{hint}')
