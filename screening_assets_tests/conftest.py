import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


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
def demo_study(tmp_path_factory):
    """The folder of the small demo, run once for all test processes. Tests must not change its results."""
    from screening_assets_tests.studies import screening

    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(base / "demo.lock"):
        if not (base / "demo.stdout").exists():
            done = screening("demo", base / "demo")
            assert done.returncode == 0, done.stderr
            (base / "demo.stdout").write_text(done.stdout, encoding="utf-8")
    return base / "demo"
