import re

import pytest

from screening_assets.assays.registry import catalog
from screening_assets.errors import UsageError
from screening_assets.study.settings import load_settings
from screening_assets.study.template import SETTINGS


@pytest.fixture
def load(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "study.toml", catalog().settings)

    return read


def test_the_template_holds_the_defaults_and_valid_examples(load):
    assert load(SETTINGS).model_dump() == catalog().settings().model_dump()
    assert load(re.sub(r"(?m)^# (\w+ = )", r"\1", SETTINGS)).spheroid.pixel_size_um == 1.24


def test_a_file_saved_on_windows_gives_the_same_settings(load):
    text = 'controls = ["Lösung"]\n[spheroid]\npixel_size_um = 1.5\n'
    assert load(text.replace("\n", "\r\n"), "utf-8-sig") == load(text)


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (
            "[spheroid]\npixel_size = 1",
            "utf-8",
            "`spheroid.pixel_size` is not a setting. Did you mean `pixel_size_um`?",
        ),
        ("[sferoid]", "utf-8", "Did you mean `spheroid`?"),
        ("[afm]\nseed = 1", "utf-8", "at the top of the file"),
        ("pixel_size_um = 1", "utf-8", "belongs under [spheroid] or [cell]"),
        ('[afm]\ntip = { shape = "cone", half_angle = 9 }', "utf-8", "Did you mean `half_angle_deg`?"),
        ('[afm.plates."a*"]\npoison_ratio = 0.4', "utf-8", "Did you mean `poisson_ratio`?"),
        ('[afm.plates."a*"]\ndish_variance = 0.4', "utf-8", "applies to the whole assay"),
        ('[cell]\ncolumns = { treatmnet = "x" }', "utf-8", "Did you mean `treatment`?"),
        ("[cell]\npixel_size_um = -1", "utf-8", "greater than 0"),
        ("[cell]\npixel_size_um = 1,24", "utf-8", "decimal point"),
        ("[cell]\npattern = '('", "utf-8", "not a regular expression"),
        ('[cell]\ninbox = "D:\\plates"', "utf-8", "single quotes"),
        ("controls = [“DMSO”]", "utf-8", "straight quotes"),
        ('controls = ["Lösung"]', "cp1252", "UTF-8"),
        ("seed = 1", "utf-16", "UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(load, text, encoding, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(text, encoding)


def test_overrides_apply_to_matching_plates_only(load):
    cell = load('[cell]\npixel_size_um = 1\nchannel = 2\n[cell.plates."2026-*"]\npixel_size_um = 2').cell
    assert (cell.for_plate("2026-11").pixel_size_um, cell.for_plate("2026-11").channel) == (2, 2)
    assert cell.for_plate("2025-11").pixel_size_um == 1
