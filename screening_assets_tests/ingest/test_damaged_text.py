import random
import re

import pytest

from screening_assets.errors import InputError
from screening_assets_tests.plates import features, layout, write

SAMPLES = {
    "long": "plate,well,drug,dose,unit,role,day,note\nP1,A1,DMSO,0,uM,control,1,\n"
    "P1,A2,x,0.5,uM,,1,a\nP1,B1,x + y,2,nM,,2,b\n",
    "files": "file;drug 1;dose 1;drug 2;dose 2;time\nA1*;DMSO;;;;0\nA2.tif;x;0,5 uM;y;1 nM;24 h\n",
    "grids": "drug,1,2,3\nA,DMSO 0.1%,x,y\nB,x 1 uM + y 2 uM,,\n\nDose (nM),1,2,3\nA,,5,1.25\nB,,,\n",
    "table": "well,file,drug,Timepoint,object,Area (µm²),solidity,batch\n"
    "A1,a.tif,DMSO,1,1,10.5,0.9,a\nA2,b.tif,x,2,1,20,0.8,b\n",
}
PIECES = [
    *',;\t\n"+-.:*[(#|/',
    "",
    "",
    "0",
    "1",
    "A",
    "A1",
    "NA",
    "1e999",
    "nan",
    "²",
    "٣",
    "uM",
    "well",
    "status",
    "Total",
    "\n\n",
]


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_mangled_file_gives_a_layout_or_a_message(tmp_path, kind):
    rng, n_read = random.Random(kind), 0
    write(tmp_path, ["A1.tif", "A2.tif"])
    for _ in range(100):
        words = re.findall(r"\w+|\W", SAMPLES[kind])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(words))
            words[at : at + rng.choice([0, 1, 1, 4])] = [rng.choice([*PIECES, rng.choice(words)])]
        write(tmp_path, {"features.csv" if kind == "table" else "platemap.csv": "".join(words)})
        try:
            sources = layout(tmp_path).sources
            expected = set(features(tmp_path).items["source"]) if kind == "table" else {"A1.tif", "A2.tif"}
        except InputError:
            continue
        n_read += 1
        assert sorted(sources["source"]) == sorted(expected)
    assert n_read > 10
