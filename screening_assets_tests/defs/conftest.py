import pytest


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    """These tests are about what is computed and when. Drawing would be most of their time."""
    from dataclasses import replace

    from screening_assets.planning.session import Session

    compute = Session.compute

    def compute_without_picture(*arguments):
        outcome, output = compute(*arguments)
        return outcome, output and replace(output, picture=None)

    monkeypatch.setattr(Session, "compute", compute_without_picture)
    monkeypatch.setattr("screening_assets.report.page.write_report", lambda study: study.report.write_text("stub"))
