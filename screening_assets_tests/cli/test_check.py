import subprocess
import sys

import cv2
import numpy as np
import pytest
import typer

from screening_assets.cli.check import check
from screening_assets.errors import UsageError
from screening_assets_tests.plates import write

PNG = cv2.imencode(".png", np.zeros((8, 9), np.uint8))[1].tobytes()
MAP = "well,compound,dose,versus\nA1,DMSO,,\nA2,[red]x[/red],10 uM,\nB1,y,5 uM,DHT 10 nM\nB3,z,1 uM,\n"


@pytest.fixture
def study(tmp_path):
    images = {
        f"inbox/spheroid/P1/VID1_{well}_1_01d00h00m.png": PNG + well.encode() for well in ("A1", "A2", "A3", "B1")
    }
    return write(tmp_path, images | {"inbox/spheroid/P1/platemap.csv": MAP, "study.toml": ""})


def test_a_plate_is_shown_as_a_grid_with_its_problems(study, capsys):
    write(study, {"inbox/spheroid/P1/scan.oir": "", "inbox/spheroid/P1/VID1_A1_2_01d00h00m.png": PNG[:20]})
    check(study)
    printed = capsys.readouterr().out
    grid = [" ".join(line.split()) for line in printed.splitlines() if line.startswith(("A ", "B "))]
    assert grid == ["A DMSO [red]x[/red] 10 ?", "B y 5 . (z 1)"]
    for said in ("Incucyte", "treatment = compound", "scan.oir", "9 × 8 8-bit", "A03", "without data: B03"):
        assert said in printed
    assert "`versus` names 'DHT 10 nM', which is not on this plate" in printed
    assert "VID1_A1_2_01d00h00m.png cannot be read" in printed


def test_a_fatal_plate_exits_1_after_the_others_are_shown(study, capsys):
    write(study, {"inbox/spheroid/P0/A1.png": PNG, "inbox/spheroid/P0/platemap.csv": "well,drug\nA1,x\nA1,y\n"})
    with pytest.raises(typer.Exit) as stop:
        check(study)
    printed = capsys.readouterr().out
    assert stop.value.exit_code == 1
    assert printed.index("P0/platemap.csv, rows 2 and 3") < printed.index("spheroid/P1")
    write(study, {"study.toml": 'exclude = ["P0"]'})
    check(study)
    assert "Cannot be used: 0" in capsys.readouterr().out


def failing(study, capsys, **options):
    with pytest.raises(typer.Exit) as stop:
        check(study, **options)
    assert stop.value.exit_code == 1
    return capsys.readouterr().out


def test_the_columns_in_use_and_a_missing_control_are_listed(tmp_path, capsys):
    write(tmp_path, {"inbox/cell/T/features.csv": "drug,ObjectNumber,size,shape\nx,1,2,3\nx,2,3,4\n"})
    printed = failing(tmp_path, capsys)
    assert "2: size, shape" in printed
    assert "no controls" in printed


@pytest.mark.parametrize(
    "files",
    [
        {"study.toml": 'exclude = ["P1/A1"]'},
        {"inbox/spheroid/P1/platemap.csv": "well,drug\nA1,\nA2,\n"},
        {f"inbox/spheroid/P1/VID1_{well}_1_01d00h00m.png": well for well in ("A1", "A2", "A3", "B1")},
    ],
    ids=["controls withdrawn", "no treatments", "no readable image"],
)
def test_a_plate_on_which_nothing_can_be_tested_fails(study, capsys, files):
    assert "Nothing on this plate can be tested" in failing(write(study, files), capsys)


@pytest.mark.parametrize("entry", ["P11", "P1/A1.tiff"])
def test_a_mistyped_exclude_fails(study, capsys, entry):
    printed = failing(write(study, {"study.toml": f'exclude = ["{entry}"]'}), capsys)
    assert any("`exclude`" in line and entry in line for line in printed.splitlines() if line.startswith("Error"))


def test_a_model_that_is_not_there_fails(study, capsys):
    assert 'model "mine"' in failing(write(study, {"study.toml": '[spheroid]\nmodel = "mine"'}), capsys)


def test_a_plate_may_use_the_controls_of_its_experiment(study, capsys):
    check(write(study, {"inbox/cell/T/features.csv": "drug,experiment,size\nx,Mon,2\nx,Mon,3\n"}), plate=["T"])
    assert "its experiment's other plates" in capsys.readouterr().out


def test_by_products_are_listed(study, capsys):
    check(write(study, ["inbox/spheroid/P1/SC_BP445_M01_CH01.tif"]))
    assert "Ignored:    SC_BP445_M01_CH01.tif" in capsys.readouterr().out


def test_what_lies_outside_every_plate_is_reported(study, capsys):
    check(
        write(
            study, ["inbox/cell/loose.tif", "inbox/spheroids/P2/a.tif", "platemaps/P9.csv", "platemaps/_template.csv"]
        )
    )
    problems = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Problem")]
    assert len(problems) == 3
    assert all(name in line for name, line in zip(("loose.tif", "spheroids", "P9.csv"), problems, strict=True))


def test_one_plate_can_be_asked_for(study, capsys):
    printed = failing(write(study, {"inbox/afm/day1/DMSO/a.csv": "nonsense"}), capsys, plate=["DAY1"])
    assert "a.csv" in printed and "P1" not in printed
    with pytest.raises(UsageError, match="P7"):
        check(study, plate=["P7"])


def test_it_imports_neither_tensorflow_nor_dagster_and_writes_nothing(study):
    before = sorted(study.rglob("*"))
    code = "import sys; from screening_assets.cli.check import check; check(sys.argv[1]); "
    code += "sys.exit(bool({'tensorflow', 'keras', 'dagster'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code, study], capture_output=True).returncode == 0
    assert sorted(study.rglob("*")) == before
