"""The command line, as a user meets it."""

import io
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest

from screening_assets import cli
from screening_assets_tests.studies import add_plate, configure, write_image

IMPORTS = """import atexit, sys
atexit.register(lambda: print("IMPORTED", sorted({"tensorflow", "keras", "umap"} & set(sys.modules))))
from screening_assets.cli import main
main()"""


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["screening", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    return call


def test_init_changes_nothing_that_exists(tmp_path, command):
    (tmp_path / "study.toml").write_text("seed = 5")
    assert command("init", tmp_path)[0] == 0
    assert (tmp_path / "study.toml").read_text() == "seed = 5"
    assert (tmp_path / "inbox" / "afm").is_dir()


def test_exit_statuses_and_where_text_goes(study, command):
    add_plate(study, "P1", ["[red]a"], entry="table")
    status, out, _ = command("run", study.path)
    assert (status, "[red]a" in out, "report.html" in out) == (0, True, True)
    status, out, _ = command("sql", study.path, "SELECT treatment, hit FROM spheroid_hits", "--csv")
    assert pd.read_csv(io.StringIO(out)).to_numpy().tolist() == [["[red]a", True]]

    (add_plate(study, "P2", ["b"]) / "platemap.csv").write_text("well,treatment\nB02,a\nB02,b\n")
    assert "P2: not computed yet" in command("status", study.path)[1]
    status, out, err = command("run", study.path)
    assert (status, "[red]a" in out, "P2" in err, "B02" in err) == (1, True, True, True)
    assert "B02" in command("status", study.path)[1]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_console_that_is_not_utf8_loses_nothing(study, command, monkeypatch, encoding):
    add_plate(study, "P1", ["TNF-α"], entry="table")
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    assert command("run", study.path)[0] == 0
    assert rb"TNF-\u03b1" in console.buffer.getvalue()


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ("sead = 1", ["run", "{}"], "Did you mean `seed`?"),
        ("", ["run", "{}/nowhere"], "screening init"),
        ("", ["run", "{}", "--assay", "sphero"], 'Did you mean "spheroid"?'),
        ("", ["sql", "{}", "SELECT * FROM cell_hit"], "cell_hits"),
        ("", ["demo", "{}"], "Name a new folder"),
        ("", ["segment", "cell", "{}", "{}/out"], "holds no images"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(study, command, settings, arguments, message):
    configure(study, settings)
    status, out, err = command(*(argument.replace("{}", str(study.path)) for argument in arguments))
    assert (status, out, message in err, "Traceback" in err) == (2, "", True, False)


def test_segment_writes_masks_overlays_and_features(tmp_path, command):
    rng = np.random.default_rng(0)
    for name, radius in (("a.png", 30), ("a.bmp", 40), ("day 2/b.png", 35)):
        write_image(tmp_path / "in" / name, radius, rng)
    (tmp_path / "in/cut.png").write_bytes((tmp_path / "in/a.png").read_bytes()[:500])
    status, _, err = command("segment", "spheroid", tmp_path / "in", tmp_path / "out")
    assert (status, "cut.png" in err) == (0, True)
    features = pd.read_csv(tmp_path / "out/features.csv", encoding="utf-8-sig").set_index("file")
    assert features.loc["cut.png", "status"] == "unreadable"
    assert features.loc["day 2/b.png", "major_axis_length"] == pytest.approx(70, rel=0.06)
    mask = cv2.imread(str(tmp_path / "out/masks/day 2/b.png"), cv2.IMREAD_UNCHANGED)
    assert (mask.dtype, mask.shape, mask.max()) == (np.uint16, (128, 160), 1)
    assert len(list((tmp_path / "out/overlays").rglob("*.jpg"))) == 3


@pytest.mark.parametrize("arguments", [["--help"], ["check", "{}"], ["status", "{}"], ["sql", "{}", "FROM cell_hits"]])
def test_quick_commands_import_neither_tensorflow_nor_umap(demo_study, arguments):
    arguments = [argument.replace("{}", str(demo_study)) for argument in arguments]
    done = subprocess.run([sys.executable, "-c", IMPORTS, *arguments], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("IMPORTED []\n")
