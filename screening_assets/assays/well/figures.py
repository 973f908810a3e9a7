"""The well assay's part of the report. The shared figures show all that it measures."""

from screening_assets.report.results import AssayResults


def methods(results: AssayResults) -> str:
    """How the wells were analysed."""
    profiles = (
        " Profiles of many features were tested by their cross-validated distance from the controls, whitened by the "
        "controls' covariance."
    )
    single = "Measurements of whole wells were compared on the log scale, after subtraction of any blanks."
    return single + profiles * results.has("distances")
