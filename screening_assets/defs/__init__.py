"""Everything that concerns Dagster: assets, partitions, resources, checks, the planner and automation."""
