import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor

from screening_assets.assays.afm.curve_figures import panels
from screening_assets.report.palette import Palette


def traces(treatments, status="ok"):
    time_s = np.linspace(-1, 10, 40)
    force_n = 1e-9 * np.exp(-np.abs(time_s))
    fit_n = force_n * (0.99 if status == "ok" else np.nan)
    curve = pd.DataFrame({"plate": "P", "status": status, "time_s": time_s, "force_n": force_n, "fit_n": fit_n})
    return pd.concat(
        curve.assign(source=f"{name}/$^$.csv", treatment=name, role="control" if name == "DMSO" else "sample")
        for name in treatments
    )


@pytest.mark.parametrize("drugs", [[None], [r"$\frac$", "b", "c", "d"], [f"drug{number}" for number in range(340)]])
def test_the_controls_are_drawn_however_many_treatments_there_are(drugs):
    palette = Palette(["DMSO"])
    table = pd.concat([traces([*drugs, "DMSO"]), traces(["x"], "no_contact")])
    fitted, left_out = panels({"fit_traces": table}.get, palette)

    def shows_control(panel):
        return (np.asarray(Image.open(io.BytesIO(panel.png))) == ImageColor.getrgb(palette["DMSO"])).all(axis=2).any()

    assert shows_control(fitted)
    assert not shows_control(left_out)


def test_a_study_of_tables_has_no_curve_figures():
    assert not list(panels(lambda _: pd.DataFrame(), Palette()))
