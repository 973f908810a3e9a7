"""The built wheel, away from the checkout."""

import os
import stat
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from screening_assets_tests.serving import served
from screening_assets_tests.studies import add_plate, hits

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_and_serves_with_its_own_weights(study, tmp_path):
    """The environment is new and read-only. It borrows this one's libraries, but not its link to the checkout."""
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    venv.create(environment := tmp_path / "environment")
    python = environment / "bin" / "python"
    install = ["install", "--quiet", "--no-deps", "--no-index", *tmp_path.glob("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", "--python", python, *install], check=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    files = [path for path in packages.rglob("*") if path.is_file()]
    for path in files:
        path.chmod(stat.S_IRUSR)

    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}}
    where = [python, "-c", "import screening_assets; print(screening_assets.__file__)"]
    assert subprocess.check_output(where, text=True, **options).startswith(str(packages))
    for assay in ("spheroid", "cell"):
        assert (
            0 < (packages / f"screening_assets/segmentation/weights/{assay}/weights.safetensors").stat().st_size <= 5e6
        )
    add_plate(study, "P1", ["a", "inert"], entry="images")
    subprocess.run([environment / "bin" / "screening", "run", study.path], check=True, **options)
    assert hits(study) == {"a": True, "inert": False}
    with served(study.path, [environment / "bin" / "screening"], **options) as server:
        assert {"path": ["afm", "hits"]} in [
            n["assetKey"] for n in server.graphql("{assetNodes{assetKey{path}}}")["assetNodes"]
        ]
