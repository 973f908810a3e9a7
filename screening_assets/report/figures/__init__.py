"""Each assay's figures, drawn from its tables for both the report and the Dagster UI."""
