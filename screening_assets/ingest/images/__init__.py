"""Microscope images and masks: their names, metadata and pixels."""
