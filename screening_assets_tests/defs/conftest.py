from dataclasses import replace

import pytest

from screening_assets import atomic
from screening_assets.planning.session import Session


@pytest.fixture
def pictures():
    return False


@pytest.fixture(autouse=True)
def without_figures(monkeypatch, pictures):
    """These tests are about what is computed and when. Drawing would be most of their time."""
    compute = Session.compute

    def compute_without_picture(*arguments):
        outcome, output = compute(*arguments)
        return outcome, output and replace(output, picture=None)

    def list_left_out(study):
        atomic.write_bytes(study.report, repr(study.store.left_out()).encode())

    if not pictures:
        monkeypatch.setattr(Session, "compute", compute_without_picture)
    monkeypatch.setattr("screening_assets.report.page.write_report", list_left_out)
