"""What every assay ends with: quality, effects, potency and hits."""
