"""The Dagster code location, for the study that SCREENING_STUDY names (default: data/)."""

import os

import dagster as dg

from screening_assets.defs.automation import build_definitions

defs = dg.Definitions.merge(
    build_definitions(os.environ.get("SCREENING_STUDY", "data"), prefix=os.environ.get("SCREENING_PREFIX", "")),
    dg.Definitions(executor=dg.in_process_executor),
)
