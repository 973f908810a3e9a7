"""Moved to study/plates.py."""

from screening_assets.study.plates import SETTLING, Plate

__all__ = ["SETTLING", "Plate"]
