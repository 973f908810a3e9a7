"""Whatever people do to their files, and wherever a run is killed: nothing is lost, and nothing counts twice.

Every picture and every well of a table has an area of its own, so the tables themselves show which data count.
STATEFUL_STEPS sets how many steps are taken in all.
"""

import itertools
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from screening_assets import atomic
from screening_assets.study.arrow import WORK_KEY
from screening_assets.study.reading import read_table
from screening_assets_tests.study.lab import Lab, area_of, image_of, mask_of, put

WELLS = ["B02", "B03", "C02", "C03"]
MAP = "well,treatment\nB02,DMSO\nC02,DMSO\nB03,a\nC03,a\n"
NAMES = st.sampled_from(["P1", "P2", "P3", "P1 - Copy", "p1"])
KINDS = st.sampled_from(["masks", "images", "table"])
PICK = st.integers(0, 2**16)
MEASURING = ("files", "plate_map", "images", "masks", "features")
STEPS = int(os.environ.get("STATEFUL_STEPS", 100))
STEPS_PER_STUDY = 20
TAKEN = Counter()


class Killed(BaseException):
    pass


def pick(things, number):
    return sorted(things)[number % len(things)]


def kind_of(plate):
    return "table" if (plate / "features.csv").exists() else "images" if any(plate.glob("*.png")) else "masks"


def read(plate):
    """What a folder holds: a number for each well."""
    if kind_of(plate) == "table":
        rows = pd.read_csv(plate / "features.csv").drop_duplicates("well")
        return {well: int(area) - area_of(0) for well, area in zip(rows["well"], rows["area"], strict=True)}
    return {path.stem: NUMBERS[path.read_bytes()] for path in plate.glob("masks/*.png")}


def write(plate, kind, wells):
    """Make the folder hold these, touching only the files that differ."""
    if kind == "table":
        rows = [
            (w, area_of(n) + k / 8, 0.5 + n / 999, 0.7 + k / 70) for w, n in sorted(wells.items()) for k in (1, 2, 3)
        ]
        table = pd.DataFrame(rows, columns=["well", "area", "circularity", "solidity"]).to_csv(index=False)
        wanted = {plate / "features.csv": table.encode()} if wells else {}
    else:
        wanted = {plate / f"masks/{well}.png": mask_of(number) for well, number in wells.items()}
        wanted |= {plate / f"{well}.png": image_of(number) for well, number in wells.items() if kind == "images"}
    for path in {*plate.rglob("*.png"), *plate.glob("features.csv")} - wanted.keys():
        path.unlink()
    for path, content in wanted.items():
        if not path.exists() or path.read_bytes() != content:
            put(path, content)


NUMBERS = {mask_of(number): number for number in range(200)}


class FileHandling(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.lab = Lab(self.root / "study")
        self.numbers = itertools.count(1)
        self.removed = []
        """Plates and single wells that can come back."""
        self.counted = {}
        """Each number that has counted, and the plate on which it last did."""
        self.overwritten = set()
        """The numbers whose place in some plate was taken by other data."""
        self.places, self.fresh = {}, {}
        self.damaged = self.is_pending = False

    def teardown(self):
        if self.is_pending:
            self.run()
        shutil.rmtree(self.root)

    def plates(self):
        return [plate for plate in self.lab.inbox.iterdir() if read(plate)]

    def is_free(self, name):
        return name.casefold() not in {plate.name.casefold() for plate in self.lab.inbox.iterdir()}

    def then(self, action, after):
        """Follow a change with nothing, a run that is killed, or a whole run."""
        TAKEN[action] += 1
        for plate in self.plates():
            wells = read(plate)
            history = self.places.setdefault(plate.name.casefold(), set())
            kinds = {kind for kind, _, _ in history} | {kind_of(plate)}
            as_a_whole = len(kinds) > 1 or "table" in kinds
            self.overwritten |= {n for _, well, n in history if wells.get(well, None if as_a_whole else n) != n}
            history |= {(kind_of(plate), well, number) for well, number in wells.items()}
        self.is_pending = after != "run"
        if after == "run":
            self.run()
        elif after is not None:
            self.kill(after)

    AFTER = st.one_of(st.just("run"), st.none(), st.integers(0, 14))

    @initialize(first=KINDS, second=KINDS)
    def start(self, first, second):
        self.add_plate("P1", first, False, None)
        self.add_plate("P2", second, False, "run")

    @rule(name=NAMES, kind=KINDS, blank=st.booleans(), after=AFTER)
    def add_plate(self, name, kind, blank, after):
        if self.is_free(name):
            wells = {well: next(self.numbers) for well in WELLS}
            write(self.lab.inbox / name, kind, wells | ({"C03": 0} if blank and kind != "table" else {}))
            put(self.lab.inbox / name / "platemap.csv", MAP)
        self.then("add", after)

    @precondition(plates)
    @rule(which=PICK, well=st.sampled_from(WELLS), after=AFTER)
    def edit_or_add_a_well(self, which, well, after):
        plate = pick(self.plates(), which)
        write(plate, kind_of(plate), read(plate) | {well: next(self.numbers)})
        self.then("edit", after)

    @precondition(plates)
    @rule(which=PICK, name=NAMES, copy=st.booleans(), after=AFTER)
    def rename_or_copy_a_plate(self, which, name, copy, after):
        plate = pick(self.plates(), which)
        if self.is_free(name) or (not copy and name.casefold() == plate.name.casefold()):
            (shutil.copytree if copy else os.rename)(plate, plate.with_name(name))
        self.then("copy plate" if copy else "rename plate", after)

    @precondition(plates)
    @rule(
        which=PICK, other=PICK, wells=st.permutations(WELLS), how=st.sampled_from(["copy", "move", "swap"]), after=AFTER
    )
    def rename_or_copy_a_well(self, which, other, wells, how, after):
        source = pick(self.plates(), which)
        target = pick([plate for plate in self.plates() if kind_of(plate) == kind_of(source)], other)
        kind, held = kind_of(source), {plate: read(plate) for plate in (source, target)}
        first = next(well for well in wells if well in held[source])
        second = next(well for well in reversed(wells) if (target, well) != (source, first))
        displaced, held[target][second] = held[target].get(second), held[source][first]
        if how == "swap" and displaced is not None:
            held[source][first] = displaced
        elif how != "copy":
            del held[source][first]
        for plate, numbers in held.items():
            write(plate, kind, numbers)
        self.then(f"{how} well", after)

    @precondition(plates)
    @rule(which=PICK, wells=st.sets(st.sampled_from(WELLS), min_size=1), after=AFTER)
    def remove_some(self, which, wells, after):
        plate = pick(self.plates(), which)
        kind, held = kind_of(plate), read(plate)
        self.removed.append((plate, kind, held))
        write(plate, kind, {well: number for well, number in held.items() if well not in wells})
        self.then("remove part", after)

    @precondition(plates)
    @rule(which=PICK, notes=st.booleans(), after=AFTER)
    def remove_a_plate(self, which, notes, after):
        plate = pick(self.plates(), which)
        self.removed.append((plate, kind_of(plate), read(plate)))
        shutil.rmtree(plate)
        if notes:
            put(plate / "notes.txt", "Moved to the archive.\nAsk the facility.\n")
        self.then("remove plate", after)

    @precondition(lambda self: self.removed)
    @rule(which=PICK, after=AFTER)
    def bring_back(self, which, after):
        plate, kind, wells = self.removed.pop(which % len(self.removed))
        if plate.exists() or self.is_free(plate.name):
            (plate / "notes.txt").unlink(missing_ok=True)
            write(plate, kind, wells)
            put(plate / "platemap.csv", MAP)
        self.then("return", after)

    @precondition(lambda self: not self.damaged)
    @rule(which=PICK, how=st.sampled_from(["delete", "empty", "cut", "zero"]), after=AFTER)
    def damage(self, which, how, after):
        files = [path for path in self.lab.results.rglob("*") if path.is_file() and "superseded" not in path.parts]
        path = pick([path for path in files if path.suffix in (".parquet", ".png", ".json", ".csv")], which)
        content, third = path.read_bytes(), path.stat().st_size // 3
        if how == "delete":
            path.unlink()
        else:
            damaged = {"empty": b"", "cut": content[:third], "zero": content[:8] + bytes(third) + content[8 + third :]}
            path.write_bytes(damaged[how])
        self.damaged = path
        self.then("damage", after)

    def kill(self, writes):
        """Nothing reaches the disk from some write on, as when the process is killed."""
        allowed, replace = iter(range(writes)), os.replace

        def until_killed(source, target):
            if next(allowed, None) is None:
                raise Killed
            replace(source, target)

        try:
            with patch.object(atomic.os, "replace", until_killed):
                self.lab.run(failing=None)
        except Killed:
            TAKEN["(kills)"] += 1

    def run(self):
        TAKEN["(runs)"] += 1
        self.lab.run(failing=None)
        assert not [failure for failure in self.lab.failed if "Unexpected" in failure.reason]
        rows = read_table(self.lab.open().store, self.lab.catalog.tables["spheroid_features"])
        rows = rows[rows["status"] == "ok"].drop_duplicates(["plate", "source"])
        counted = [(int(area) - area_of(0), plate) for plate, area in zip(rows["plate"], rows["area"], strict=True)]
        assert len(dict(counted)) == len(counted), "something counts twice"

        notices = self.lab.notices()
        statuses = {status for _, status in notices}
        present = {number for plate in self.plates() for number in read(plate).values()} - {0}
        for number in self.counted.keys() - dict(counted).keys():
            is_named_lost = self.damaged and bool({"lost", "incomplete"} & statuses)
            # What the user replaced is kept, unless the damage destroyed that very table first.
            is_set_aside = number in self.superseded() or (self.damaged and self.damaged.parent.name == "features")
            assert is_named_lost or (number in self.overwritten and is_set_aside), f"{number} is lost"
        self.counted, self.damaged = dict(counted), False

        taken = [
            plate
            for plate in self.plates()
            if not any(f.plate.casefold() == plate.name.casefold() for f in self.lab.failed)
        ]
        assert {number for plate in taken for number in read(plate).values()} - {0} <= self.counted.keys()
        if self.counted.keys() <= present and not statuses & {"archived", "refused", "lost", "incomplete"}:
            self.compare_with_a_fresh_run()

    def superseded(self):
        tables = (pd.read_parquet(path) for path in self.lab.results.glob("superseded/**/features.parquet"))
        return {int(area) - area_of(0) for table in tables for area in table["area"].dropna()}

    def compare_with_a_fresh_run(self):
        TAKEN["(comparisons with a fresh run)"] += 1
        inbox = frozenset((plate.name, kind_of(plate), *sorted(read(plate).items())) for plate in self.plates())
        if inbox not in self.fresh:
            shutil.copytree(self.lab.inbox, self.root / "fresh/inbox/spheroid")
            (fresh := Lab(self.root / "fresh")).run(failing=None)
            self.fresh[inbox] = visible_rows(fresh)
            shutil.rmtree(fresh.path)
        ours, theirs = visible_rows(self.lab), self.fresh[inbox]
        for at in ours.keys() | theirs.keys():
            assert ours.get(at) == theirs.get(at), (at, ours.get(at), theirs.get(at))
        assert not self.lab.run(failing=None), "a second run found something to do"


def visible_rows(lab):
    """By table and plate. A plate whose name changed only in case keeps its folder under results/."""
    store, found = lab.open().store, {}
    for table in (table for table in lab.catalog.tables.values() if table.asset in MEASURING):
        for key in store.keys(table):
            rows = store.arrow(table, key).to_pydict()
            paths = {
                name: [path and path.lower() for path in rows[name]] for name in ("mask", "overlay") if name in rows
            }
            found[table.name, key.lower()] = rows | paths | {WORK_KEY: None}
    return found


def test_a_file_that_is_renamed_and_replaced_between_killed_runs_is_kept():
    state = FileHandling()
    state.start(first="table", second="masks")
    state.rename_or_copy_a_well(after=12, how="move", other=0, wells=["B03", "C03", "B02", "C02"], which=1)
    state.rename_or_copy_a_well(after=14, how="move", other=0, wells=["C02", "B03", "C03", "B02"], which=1)
    state.rename_or_copy_a_well(after="run", how="move", other=0, wells=["C03", "C02", "B03", "B02"], which=1)
    assert state.superseded() == {5, 6, 7}
    state.teardown()


def test_nothing_is_lost_and_nothing_counts_twice():
    options = settings(
        max_examples=STEPS // STEPS_PER_STUDY,
        stateful_step_count=STEPS_PER_STUDY,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(int(os.environ.get("STATEFUL_SEED", 0)))(FileHandling), settings=options)
    print(f"{sum(n for action, n in TAKEN.items() if action[0] != '(')} steps: {dict(TAKEN)}")
