"""Measurements of outlined objects."""

BOX = ("box_top", "box_left", "box_bottom", "box_right")
"""The columns of an object's bounding box, in pixels. The last two are exclusive."""
