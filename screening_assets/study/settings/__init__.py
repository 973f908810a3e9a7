"""study.toml: every setting, its default and its check."""

from screening_assets.study.schema import ASSAYS
from screening_assets.study.settings.base import AssaySettings, ImageSettings
from screening_assets.study.settings.load import load_settings
from screening_assets.study.settings.study import Settings

__all__ = ["ASSAYS", "AssaySettings", "ImageSettings", "Settings", "load_settings"]
