"""The figures that every assay has, and the parts from which assays build their own."""
