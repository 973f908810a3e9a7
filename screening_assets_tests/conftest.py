import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from screening_assets_tests.wheel import Installation

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture(autouse=True)
def pandas_options():
    """Importing pycytominer turns on copy-on-write, which must not reach the tests that happen to follow."""
    import pandas as pd

    with pd.option_context("mode.copy_on_write", pd.get_option("mode.copy_on_write")):
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that docs/architecture.md describes."""
    folder = os.environ.get("SCREENING_TEST_DATA")
    if not folder:
        pytest.skip("SCREENING_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def program():
    """Finds a program on the PATH or in other folders. Without it a test is skipped, except in CI."""

    def find(name, *folders):
        found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return found

    return find


@pytest.fixture
def study(tmp_path):
    from screening_assets import Study

    return Study.init(tmp_path / "study")


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """A temporary folder that all test processes see."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def installed(shared_folder):
    """The wheel, installed once for all test processes."""
    installation = Installation(shared_folder / "wheel")
    with FileLock(shared_folder / "wheel.lock"):
        if not installation.screening.exists():
            installation.install()
    return installation


@pytest.fixture(scope="session")
def demo_study(shared_folder, installed):
    """The folder of the small demo, run once from the wheel. Tests must not change its results."""
    with FileLock(shared_folder / "demo.lock"):
        if not (shared_folder / "demo.stdout").exists():
            command = [installed.screening, "demo", shared_folder / "demo"]
            done = subprocess.run(command, capture_output=True, text=True, timeout=900, **installed.options)
            assert done.returncode == 0, done.stderr
            (shared_folder / "demo.stdout").write_text(done.stdout, encoding="utf-8")
    return shared_folder / "demo"
