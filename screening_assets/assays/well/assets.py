"""From files of numbers to each well's scores."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from screening_assets.assays.results import tables as results
from screening_assets.assays.results.assets import result_recipes, scored_tables
from screening_assets.assays.supplied import supplied_table
from screening_assets.assays.well import ASSAY, tables
from screening_assets.planning.asset import Output, asset
from screening_assets.planning.step import Step
from screening_assets.study.settings.study import READ_KEYS

_CHOICES = ["size", "report", "subtract_blanks"]


@asset("well", "plate", reads=["files"], settings=READ_KEYS, files=["listed"])
def measurements(step: Step) -> Output:
    """The numbers of each well at each time: from a table, a plate reader's grid or an Incucyte's export."""
    read = supplied_table(step, tables.MEASUREMENTS)
    return Output(read.tables, {"features": read.notes["features"]})


@asset("well", "study", reads=["measurements", "plate_map"], settings=_CHOICES)
def scales(step: Step) -> Output:
    """The scale on which each measurement is tested and, for profiles, each well's distance from the controls."""
    from screening_assets.assays.comparisons.profiles import replicate_medians
    from screening_assets.assays.well import scores
    from screening_assets.stats.profiles import Profiles, profile_distances, stack_profiles

    features = {plate: step.notes("measurements", plate)["features"] for plate in step.names("measurements")}
    scores.check_names(list(dict.fromkeys(name for names in features.values() for name in names)), step.settings)
    spelling: dict[str, str] = {}
    relative: dict[str, list[np.ndarray]] = defaultdict(list)

    def profiles() -> Iterator[Profiles]:
        for plate, names in features.items():
            wells, chosen = step.read(tables.MEASUREMENTS, plate), scores.choose_columns(names, step.settings)
            for name in chosen.names:
                net = scores.net_values(
                    wells, name, subtract_blanks=step.settings.subtract_blanks and name == chosen.size
                )
                relative[spelling.setdefault(name.casefold(), name)].append(scores.relative_values(wells, net)[0])
            if chosen.is_profile:
                yield replicate_medians(wells, names)

    stacked = stack_profiles(profiles())
    distances = stacked.keys.reindex(columns=["plate", "source"]).assign(distance=profile_distances(stacked))
    chosen = [(name, *scores.choose_scale(np.concatenate(values))) for name, values in relative.items()]
    table = pd.DataFrame(chosen, columns=["readout", "transform", "offset_share"])
    return Output({tables.SCALES: table, tables.DISTANCES: distances})


@asset("well", "plate", reads=["measurements", "plate_map", "scales"], settings=[*_CHOICES, *results.SCORING_KEYS])
def replicates(step: Step) -> Output:
    """Each well's scores, and each condition against its controls on this plate."""
    from screening_assets import stats
    from screening_assets.assays.well import scores

    chosen = scores.choose_columns(step.notes("measurements")["features"], step.settings)
    distances = step.read(tables.DISTANCES)
    own = distances[distances["plate"] == step.name]
    wells, readouts = scores.score_wells(
        step.read(tables.MEASUREMENTS),
        chosen,
        step.read(tables.SCALES),
        dict(zip(own["source"], own["distance"], strict=True)),
        subtract_blanks=step.settings.subtract_blanks,
    )
    return Output(scored_tables(step, stats.summarise_replicates(wells, readouts)), {"size": chosen.size})


RECIPES = [measurements, scales, replicates, *result_recipes(ASSAY)]
