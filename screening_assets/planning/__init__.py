"""What is due: the asset declarations, fingerprints and the identity of plates. It holds no Dagster and no biology."""
