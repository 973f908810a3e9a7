import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that docs/architecture.md describes."""
    folder = os.environ.get("SCREENING_TEST_DATA")
    if not folder:
        pytest.skip("SCREENING_TEST_DATA is not set")
    return Path(folder)
