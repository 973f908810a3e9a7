"""Plate maps of any layout, read as what each well or file was treated with."""
