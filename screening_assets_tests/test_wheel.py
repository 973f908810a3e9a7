"""The built wheel. The demo that other tests examine is run from it too."""

import subprocess

from screening_assets_tests.serving import served
from screening_assets_tests.studies import add_plate, configure, hits, wait_until


def test_the_wheel_holds_the_package_and_its_weights(installed):
    where = [installed.python, "-c", "import screening_assets; print(screening_assets.__file__)"]
    assert subprocess.check_output(where, text=True, **installed.options).startswith(str(installed.packages))
    for assay in ("spheroid", "cell"):
        weights = installed.packages / f"screening_assets/segmentation/weights/{assay}/weights.safetensors"
        assert 0 < weights.stat().st_size <= 5e6


def test_served_from_the_wheel_a_plate_gives_hits_and_nothing_is_written_to_the_package(installed, study):
    configure(study, "settle_seconds = 0")
    add_plate(study, "P1", ["a", "inert"], entry="images")
    before = installed.files()
    with served(study.path, [installed.screening], **installed.options):
        wait_until((study.path / "results/report.html").exists)
    assert hits(study) == {"a": True, "inert": False}
    assert installed.files() == before
