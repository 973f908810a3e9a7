"""study.toml: every setting, its default and its check."""

from screening_assets.study.settings.base import AssaySettings, ImageSettings
from screening_assets.study.settings.load import load_settings
from screening_assets.study.settings.study import Settings, settings_model

__all__ = ["AssaySettings", "ImageSettings", "Settings", "load_settings", "settings_model"]
