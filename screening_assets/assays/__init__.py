"""The assays, a folder each, and what they share."""
