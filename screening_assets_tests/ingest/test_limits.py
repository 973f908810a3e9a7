import io
import json
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from screening_assets_tests.microscopes import WRITERS, scan
from screening_assets_tests.plates import workbook

SIDE = 100_000
ENTITIES = '<!ENTITY e0 "aaaaaaaaaa">' + "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 11))
UNDER_A_CAP = """
import json, resource, sys, time
from pathlib import Path
import openpyxl
from screening_assets.ingest.images.formats import leica, ngff, nikon, pictures, tiff, zeiss
from screening_assets.errors import InputError
from screening_assets.ingest.images import pixels as images
from screening_assets.ingest.platemaps import maps
from screening_assets.ingest.images import masks
from screening_assets.ingest.tables import files as tablefiles
from screening_assets.ingest import options

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 900 * 2**20,) * 2)
readers = {
    "image": [images.read_header, images.read_image, masks.read_mask],
    "map": [lambda path: maps.read_map(path, plate="P1", options=options.ReadOptions())],
    "table": [lambda path: tablefiles.read_table(path, name=path.name, plate="P1")],
}
results = []
for path in Path(sys.argv[1]).iterdir():
    for read in readers[path.name.partition("_")[0]]:
        start, message = time.process_time(), "accepted"
        try:
            read(path)
        except InputError as error:
            message = str(error)
        results.append((path.name, message, time.process_time() - start))
print(json.dumps(results))
"""


def claiming(kind):
    stream = io.BytesIO()
    Image.new("L", (8, 8)).save(stream, kind)
    content = bytearray(stream.getvalue())
    if kind == "PNG":
        content[16:24] = struct.pack(">II", SIDE, SIDE)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    elif kind == "BMP":
        content[18:26] = struct.pack("<II", SIDE, SIDE)
    else:
        at = content.index(b"\xff\xc0") + 5
        content[at : at + 4] = struct.pack(">HH", 65_000, 65_000)
    return content


def repacked(path, change):
    stream = io.BytesIO()
    workbook({"Map": [["well", "treatment"], ["A1", "x"]]}).save(stream)
    with zipfile.ZipFile(stream) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)) if "sheet1" in name else source.read(name))


def write_absurd_stacks(folder):
    small = scan(1, 2)
    for name, text in {
        "ome": '<?xml version="1.0"?><OME><Image><Pixels SizeX="8" SizeY="8" SizeT="2000000000"/></Image></OME>',
        "ome_channels": '<?xml version="1.0"?><OME><Image><Pixels SizeC="2000000000" SizeT="0"/></Image></OME>',
        "imagej": "ImageJ=1.53\nimages=2000000000\nframes=2000000000\n",
    }.items():
        tifffile.imwrite(folder / f"image_{name}.tif", np.zeros((8, 8), np.uint8), description=text, metadata=None)
    for name, write in WRITERS.items():
        if "ome" not in name:
            write(folder / f"image_{name}", small, ["B02"], ["GFP", "BF"])
    for suffix, (old, new) in {
        "nd2": ("uiWidth\0".encode("utf-16-le") + b"8\0\0\0", "uiWidth\0".encode("utf-16-le") + b"8\0\0\x70"),
        "czi": (struct.pack("<4siifi", b"X", 0, 56, 0, 56), struct.pack("<4siifi", b"X", 0, 2**30, 0, 2**30)),
        "lif": [
            f'Elements="{n}" Origin="0"{end}'.encode("utf-16-le")
            for n, end in (("2", ' Length="86400"'), ("9" * 5, ' Length="8"'))
        ],
        "zarr/B/02/0/0/.zarray": (b'"shape": [\n    2,', b'"shape": [2000000000,'),
    }.items():
        content = (path := folder / f"image_scan.{suffix}").read_bytes()
        assert old in content, suffix
        path.write_bytes(content.replace(old, new))


def write_bombs(folder):
    for kind in ("PNG", "BMP", "JPEG"):
        (folder / f"image_huge.{kind}").write_bytes(claiming(kind))
    tifffile.imwrite(folder / "image_huge.tif", np.zeros((8, 8), np.uint8), metadata=None)
    with tifffile.TiffFile(folder / "image_huge.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(SIDE)
    ome = f'<?xml version="1.0"?><!DOCTYPE OME [{ENTITIES}]><OME>&e10;</OME>'
    tifffile.imwrite(folder / "image_entities.tif", np.zeros((8, 8), np.uint8), description=ome, metadata=None)
    write_absurd_stacks(folder)
    (folder / "map_entities.PlateMap").write_text(f"<!DOCTYPE plateMap [{ENTITIES}]><plateMap>&e10;</plateMap>")
    (folder / "map_long.csv").write_text("well,treatment\n" + "A1,x\n" * 500_001)
    for kind, size in (("map", 2**30), ("table", 5 * 2**30)):
        with (folder / f"{kind}_large.csv").open("wb") as sparse:
            sparse.truncate(size)
        repacked(
            folder / f"{kind}_entities.xlsx",
            lambda xml: f"<!DOCTYPE w [{ENTITIES}]>".encode() + xml.replace(b"<v>", b"<v>&e10;"),
        )
        repacked(folder / f"{kind}_packed.xlsx", lambda xml: xml)
        content = bytearray((folder / f"{kind}_packed.xlsx").read_bytes())
        at = content.rindex(b"PK\x01\x02") + 24
        content[at : at + 4] = struct.pack("<I", 3 * 2**30)
        (folder / f"{kind}_packed.xlsx").write_bytes(content)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_inputs_past_a_limit_are_refused_at_once_under_a_memory_cap(tmp_path):
    write_bombs(tmp_path)
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, tmp_path], capture_output=True, text=True, check=True)
    results = json.loads(done.stdout)
    assert len(results) == 44
    for name, message, cpu_seconds in results:
        assert ("entities" if "entities" in name else "the limit is") in message.removeprefix(name).lower(), name
        assert cpu_seconds < 1, name
