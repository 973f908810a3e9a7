"""Fuzz our own parsers: damaged input must give a result or an `InputError`, never a traceback or a hang.

    pip install atheris
    python -m benchmarks.fuzz maps FOLDER -max_total_time=600

The targets are maps, tables, wells and curves. FOLDER keeps the corpus and any input that failed. Further arguments go
to libFuzzer. Each distinct failure is reported once, and the search goes on.
"""

import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["screening_assets.ingest"], enable_loader_override=False):
    from screening_assets.errors import InputError
    from screening_assets.ingest.curves import describe_file
    from screening_assets.ingest.layout import read_layout
    from screening_assets.ingest.listing import Kind, list_plate
    from screening_assets.ingest.options import ReadOptions
    from screening_assets.ingest.tables.supplied import read_features

_HANG_S = 5
_ECHO = "Destination Well,Destination Concentration,Units,Sample Name,Transfer Volume,Actual Volume,Transfer Status"
_PUSH = [(step / 100, -min(step, 20) * 1e-7, max(min(step, 20) - 10, 0) * 1e-9) for step in range(40)]
_SEEDS = {
    "maps": [
        "plate,well,drug,dose,unit,role,day,note\nP1,A1,DMSO,0,uM,control,1,\nP1,A2:B3,x + y,0.5,nM,,1,a\n",
        "file;drug 1;dose 1;drug 2;dose 2;time\nA1*;DMSO;;;;0\nA2.png;x;0,5 µM;y;1 nM;24 h\n",
        "drug,1,2,3\nA,DMSO 0.1%,x,y\nB,x 1 uM + y 2 uM,,\n\nDose (nM),1,2,3\nA,,5,1.25\nB,,,\n",
        f"Run ID,1\n[DETAILS]\n{_ECHO}\nA1,,,DMSO,25,25,\nA2,5E-06,M,x,25,25,\nB1,1,uM,x,25,0,Failed\n",
        "Plate,Dispensed well,Fluid name,Dispensed concentration,Units\n1,A1,DMSO normalization,,\n1,A2,x,1,nM\n",
    ],
    "tables": [
        "well,file,drug,Timepoint,object,Area (µm²),solidity\nA1,a.tif,DMSO,1,1,10.5,0.9\nA2,b.tif,x,2,1,20,0.8\n",
        "Title\n\nrow;column;drug;dose;area;perimeter\n;;;uM;px;px\n1;1;DMSO;0;1,5;3\n1;2;x;2;2,5;NA\nTotal;;;;4;3\n",
        "ImageNumber\tMetadata_Well\tObjectNumber\tAreaShape_Area\tdrug\n1\tA01\t1\t5\tDMSO\n1\tA01\t2\t6\tDMSO\n",
    ],
    "wells": [
        "well,drug,dose,time_h,viability\nA1,DMSO,0,0,100\nA1,DMSO,0,24,180\nA2,x,1,0,98\nA2,x,1,24,OVER\n",
        "Luminescence\n,1,2,3\nA,10,20,30\nB,11,21,31\n\nAbsorbance\n,1,2,3\nA,0.1,0.2,0.3\nB,0.4,0.5,0.6\n",
        "Vessel Name: a\nMetric: Confluence (%)\n\nDate Time\tElapsed\tA1\tA2\n1/1/26\t0\t5\t6\n2/1/26\t24\t9\t7\n",
    ],
    "curves": [
        "time (s),height (m),force (N)\n" + "".join(f"{t},{z:.3e},{f:.3e}\n" for t, z, f in _PUSH),
        "k (N/m)\t0.5\nTip radius (um)\t3\n\nTime (s)\tLoad (uN)\tIndentation (nm)\tCantilever (nm)\tPiezo (nm)\n"
        + "".join(f"{t}\t{f * 1e6:.4f}\t0\t0\t{-z * 1e9:.0f}\n" for t, z, f in _PUSH),
    ],
}


def _layout(folder: Path, kind: Kind) -> None:
    read_layout(list_plate(folder, kind=kind), plate="P1", options=ReadOptions(), known=None, outside_map=None)


def _map(folder: Path, content: bytes) -> None:
    (folder / "A1.png").touch()
    (folder / "A2.png").touch()
    (folder / "platemap.csv").write_bytes(content)
    _layout(folder, "images")


def _table(folder: Path, content: bytes) -> None:
    (folder / "features.csv").write_bytes(content)
    read_features(list_plate(folder, kind="images"), plate="P1", options=ReadOptions(), known=None)
    _layout(folder, "images")


def _wells(folder: Path, content: bytes) -> None:
    (folder / "reader.csv").write_bytes(content)
    _layout(folder, "wells")


def _curve(folder: Path, content: bytes) -> None:
    (folder / "cell.000").write_bytes(content)
    describe_file(folder / "cell.000")


_TARGETS: dict[str, Callable[[Path, bytes], None]] = {"maps": _map, "tables": _table, "wells": _wells, "curves": _curve}


def main(target: str, kept: Path, *arguments: str) -> None:
    (corpus := kept / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(_SEEDS[target]):
        (corpus / f"seed{number}").write_text(seed, encoding="utf-8")
    scratch = tempfile.TemporaryDirectory(dir=kept)
    failures: set[str] = set()
    warnings.simplefilter("error", RuntimeWarning)

    def report(where: str, content: bytes, detail: str) -> None:
        if where not in failures:
            failures.add(where)
            (kept / f"failure-{where}").write_bytes(content)
            print(f"FAILURE {where}: {detail}", flush=True)

    def attempt(content: bytes) -> None:
        start = time.process_time()
        try:
            _TARGETS[target](Path(scratch.name), content)
        except InputError:
            pass
        except Exception as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "ingest" in frame.filename]
            report(f"{Path(frames[-1].filename).stem}-{frames[-1].lineno}", content, repr(error)[:200])
        if (spent := time.process_time() - start) > _HANG_S:
            report("slow", content, f"{spent:.0f} CPU seconds")

    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={kept}/", "-print_final_stats=1", *arguments], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
