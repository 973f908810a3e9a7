"""Tables of features measured elsewhere."""
