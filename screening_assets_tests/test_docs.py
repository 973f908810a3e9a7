"""The manual's commands, examples and links work."""

import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

from screening_assets import cli
from screening_assets.assays.registry import catalog
from screening_assets_tests.studies import write_image, write_plate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    fenced = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"))
    return [text for kind, text in fenced if re.fullmatch(language, kind)]


def commands(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", "")
    lines = (shlex.split(line, comments=True) for line in script.splitlines())
    return [words[: words.index(">")] if ">" in words else words for words in lines if words]


def run(words):
    if words[0] == "cp":
        shutil.copytree(*words[2:])
    else:
        assert not cli.app(words[1:], standalone_mode=False)


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs/reference.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run: python docs/reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_settings_and_options_exist(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
    for block in blocks(page, "toml"):
        given = tomllib.loads(block)
        catalog().settings.model_validate(
            given if given.keys() <= catalog().settings.model_fields.keys() else {"cell": given}
        )
    known = typer.main.get_command(cli.app).commands
    for name, rest in re.findall(r"(?m)(?:^|`|bin/)screening (\w+)([^`#\n]*)", page.read_text(encoding="utf-8")):
        assert set(re.findall(r"--[\w-]+", rest)) <= {option for p in known[name].params for option in p.opts}


def test_the_first_plate_from_start_to_export(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_plate(tmp_path / "export", ["Rhosin"], entry="images")
    for page in ("first-plate", "inputs", "report"):
        for words in commands(f"docs/{page}.md"):
            run(words)
    assert "1 of 1 treatment is a hit" in capsys.readouterr().out
    exec(blocks("docs/first-plate.md", "python")[0], names := {})
    assert list(names["hits"]["treatment"]) == ["Rhosin"]
    assert len(pd.read_csv("outlines/features.csv")) == 6
    assert Path("results.xlsx").exists()


def test_the_queries_on_the_demo(demo_study, monkeypatch, capsys):
    monkeypatch.chdir(demo_study.parent)
    for words in commands("docs/tables.md"):
        run(words)
    assert "Etoposide" in capsys.readouterr().out


def test_the_training_commands(tmp_path, monkeypatch):
    """With two steps for a thousand. Cross-validating the paper's networks is too long even so."""
    monkeypatch.chdir(tmp_path)
    for number in range(4):
        for folder in ("images", "masks"):
            rng = np.random.default_rng(number)
            write_image(tmp_path / f"labelled/{folder}/{number}.png", 14 + number, rng, as_mask=folder == "masks")
    for words in commands("docs/training.md"):
        if words[0] == "screening" and "--architecture" not in words:
            run([word.replace("spheroid", "cell") for word in words] + ["--steps", "2"] * (words[1] == "train"))
    assert Path("my_study/models/ours/card.json").exists()


@pytest.mark.parametrize("page", ["spheroid", "cell", "afm"])
def test_each_methods_example_gives_hits(page):
    exec("\n".join(blocks(f"docs/{page}.md", "python")), names := {})
    assert names["hits"]["hit"].any()
