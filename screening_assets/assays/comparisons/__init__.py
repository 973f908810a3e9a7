"""What every assay compares: growth over time, two drugs together, and drugs with each other."""
