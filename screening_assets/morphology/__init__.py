"""Measurements of outlined objects."""
