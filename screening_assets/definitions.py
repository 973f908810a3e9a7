"""The Dagster code location, for the study that SCREENING_STUDY names (default: data/)."""

from screening_assets.defs.automation import definitions

defs = definitions()
