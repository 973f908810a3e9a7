import pytest

from screening_assets_tests.study.lab import Lab


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "study")
