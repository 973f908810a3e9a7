"""The built wheel, installed away from the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]


class Installation:
    """A new, read-only environment. It borrows this one's libraries, but not its link to the checkout."""

    def __init__(self, folder):
        self.folder, self.environment = folder, folder / "environment"
        self.python, self.screening = (self.environment / "bin" / name for name in ("python", "screening"))
        # The superuser can write to read-only folders, so caches are sent elsewhere, as they would be for others.
        caches = {"NUMBA_CACHE_DIR": str(folder / "kernels"), "PYTHONDONTWRITEBYTECODE": "1"}
        self.options = {"cwd": folder, "env": os.environ | caches}

    @property
    def packages(self):
        (packages,) = self.environment.glob("lib/*/site-packages")
        return packages

    def files(self):
        return {str(path): path.stat().st_mtime_ns for path in self.packages.rglob("*") if path.is_file()}

    def install(self):
        build = ["build", "-t", "wheel", "-d", self.folder]
        subprocess.run([sys.executable, "-m", "hatchling", *build], cwd=ROOT, check=True)
        venv.create(self.environment)
        install = ["install", "--quiet", "--no-deps", "--no-index", *self.folder.glob("*.whl")]
        subprocess.run([sys.executable, "-m", "pip", "--python", self.python, *install], check=True)
        (self.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        for path in self.files():
            os.chmod(path, 0o444)
