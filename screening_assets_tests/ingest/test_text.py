import random

import pytest

from screening_assets.errors import InputError
from screening_assets.ingest.text import decode

CELLS = ["DMSO", "Taxol 5 µM", "Area (µm²)", "37°C", "Lösung", "±", "0.1%", "", "", "–", "5 µg/mL", "(+)-JQ1", "×"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_tables_full_of_symbols_come_back_as_they_were_saved(encoding):
    rng = random.Random(encoding)
    for _ in range(150):
        cells = rng.sample(CELLS + (["TNFα", "β-Gal"] if "utf" in encoding else []), rng.randint(2, 6))
        delimiter, width = rng.choice(",;\t"), rng.randint(2, 13)
        text = "\r\n".join(delimiter.join(rng.choices(cells, k=width)) for _ in range(rng.choice([1, 3, 40])))
        assert decode(text.encode(encoding), name="map") == text


def test_bytes_that_are_no_text_get_a_message():
    with pytest.raises(InputError, match="map is not text"):
        decode(b"\x81\x8d\xff", name="map")
