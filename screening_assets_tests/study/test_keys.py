import random
import re

from screening_assets.study.keys import slug, treatment_key


def test_keys_are_safe_and_tell_different_treatments_apart():
    rng = random.Random(0)
    pieces = [*"aAbB01-_ ./\\|,[]'\"<>=*µμß\n薬", "..", "con", "--", "x" * 40]
    names = {"".join(rng.choices(pieces, k=rng.randint(1, 5))) for _ in range(20_000)}
    meanings = {}
    for name in names:
        key = treatment_key(name)
        assert re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", key)
        assert key != "con"
        assert meanings.setdefault(key, name.casefold().split()) == name.casefold().split()


def test_plain_names_stay_readable():
    assert (slug("P001"), treatment_key("Rhosin "), treatment_key("RHOSIN")) == ("P001", "rhosin", "rhosin")
    assert treatment_key("5-FU/LV 10 µM").startswith("5-fu-lv-10-um--")
