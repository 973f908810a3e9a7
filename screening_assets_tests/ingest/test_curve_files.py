import gzip
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pytest

from screening_assets.errors import InputError
from screening_assets.ingest.curves import describe_file, read_curves
from screening_assets.mechanics import PROPERTIES, FitOptions, Tip, fit_file
from screening_assets.simulate.afm_demo import CONTROL_CELL
from screening_assets.simulate.force_curves import Protocol, simulate_curve
from screening_assets.simulate.jpk_files import write_jpk_force, write_jpk_map

OPTIONS = FitOptions(tip=Tip("pyramid", 22), spring_constant=0.12)
PROTOCOL = Protocol(rate_hz=128, gap_m=5e-6, height_noise_m=0.5e-9)


@pytest.fixture(scope="module")
def recording():
    return simulate_curve(CONTROL_CELL, PROTOCOL, rng=np.random.default_rng(0))


def columns(recording):
    height, force = (np.concatenate([stage[field] for stage in recording.stages]) for field in (1, 2))
    labels = [stage.kind for stage in recording.stages for _ in stage.force_n]
    return (np.arange(len(force)) + 0.5) / recording.protocol.rate_hz, height, force, labels


def read(path, **options):
    """The file's last curve, and its height and force."""
    for curve in read_curves(path, **options):
        samples = [segment.decode() for segment in curve.segments]
    return curve, np.concatenate([each.height_m for each in samples]), np.concatenate([each.force for each in samples])


def kinds(curve):
    return [segment.kind for segment in curve.segments]


def csv_text(recording, header="time,height,force,segment", row="{:.9g},{:.9g},{:.9g},{}", scales=(1, 1, 1)):
    *numbers, labels = columns(recording)
    scaled = [column * scale for column, scale in zip(numbers, scales, strict=True)]
    return "\n".join([header, *(row.format(*cells) for cells in zip(*scaled, labels, strict=True))]) + "\n"


def jpk_text(
    recording, pause="constant-height", unit="N", calibrated=True, heights="height vDeflection measuredHeight"
):
    lines = ["# TEXT EXPORT"]
    for index, stage in enumerate(recording.stages):
        style = {"approach": "extend", "hold": "pause", "retract": "retract"}[stage.kind]
        lines += [f"# force-settings.z-end-pause-option.type: {pause}", "#", f"# segmentIndex: {index}"]
        lines += [f"# segment: {style}", f"# columns: {heights} time", f"# units: m {unit} m s"]
        lines += [f"# springConstant: {0.12 * calibrated}", f"# sensitivity: {5e-8 * calibrated}", "#"]
        signal = stage.force_n / {"N": 1, "m": 0.12, "V": 6e-9}[unit]
        for number, (height, force) in enumerate(zip(stage.height_m, signal, strict=True)):
            lines.append(f"0.0 {force:.9E} {height:.9E} {(number + 0.5) / recording.protocol.rate_hz}")
        lines.append("")
    return "\n".join(lines) + "\n"


def optics11_text(recording):
    header = "Date\t01/01/2026\nk (N/m)\t0.120\nTip radius (um)\t5.000\nMax load (µN)\t0.001\n\n"
    header += "Time (s)\tLoad (uN)\tIndentation (nm)\tCantilever (nm)\tPiezo (nm)\tAuxiliary"
    return csv_text(recording, header, "{0:.6f}\t{2:.9f}\t0\t0\t{1:.6f}\t0", scales=(1, -1e9, 1e6))


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in change(members).items():
            archive.writestr(name, content)


WRITERS = {
    "a.jpk-force": write_jpk_force,
    "a.jpk-force-map": lambda path, recording: write_jpk_map(path, [recording] * 2),
    "jpk.txt": lambda path, recording: path.write_text(jpk_text(recording)),
    "windows.txt": lambda path, recording: path.write_text(jpk_text(recording), "utf-8-sig", newline="\r\n"),
    "spaces.txt": lambda path, recording: path.write_text(jpk_text(recording).replace("\n", " \n")),
    "jpk.txt.gz": lambda path, recording: path.write_bytes(gzip.compress(jpk_text(recording).encode(), mtime=0)),
    "optics.txt": lambda path, recording: path.write_text(optics11_text(recording).rstrip(), "latin-1"),
    "german.txt": lambda path, recording: path.write_text(optics11_text(recording).replace(".", ","), "latin-1"),
    "a.csv": lambda path, recording: path.write_text(csv_text(recording)),
    "metres.txt": lambda path, recording: path.write_text(jpk_text(recording, unit="m")),
    "volts.txt": lambda path, recording: path.write_text(jpk_text(recording, unit="V"), "utf-16"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_back_what_was_recorded(tmp_path, recording, name):
    WRITERS[name](tmp_path / name, recording)
    curve, height, force = read(tmp_path / name)
    assert kinds(curve) == ["approach", "hold", "retract"]
    assert curve.segments[1].duration_s == pytest.approx(10, abs=0.02)
    np.testing.assert_allclose(height, columns(recording)[1], atol=1e-10)
    np.testing.assert_allclose(force, columns(recording)[2], atol=1e-13)
    described = describe_file(tmp_path / name)[0]
    assert (described["status"], described["holds"], described["samples"]) == ("ok", 1, len(force))


def test_an_optics11_file_brings_its_own_sphere_and_spring_constant(tmp_path):
    protocol = Protocol(tip="sphere", gap_m=5e-6, setpoints_n=(5e-9,))
    (tmp_path / "a.txt").write_text(optics11_text(simulate_curve(CONTROL_CELL, protocol, rng=np.random.default_rng(0))))
    for options in (FitOptions(), FitOptions(tip=Tip("cone", 10), spring_constant=9.0)):
        assert fit_file(tmp_path / "a.txt", options)[0]["e_inf_pa"] == pytest.approx(CONTROL_CELL.e_inf_pa, rel=0.02)


def test_an_optics11_number_with_a_space_in_it_is_not_read_as_two(tmp_path, recording):
    (tmp_path / "a.txt").write_text(optics11_text(recording).replace("\t-1", "\t-1 "))
    assert describe_file(tmp_path / "a.txt")[0]["status"] == "unreadable"


def test_a_damaged_curve_of_a_map_leaves_the_others_in_numeric_order(tmp_path, recording):
    path = tmp_path / "a.jpk-force-map"
    write_jpk_map(path, [recording] * 12)
    broken = {"index/2/segments/1/segment-header.properties": b"", "index/10/segments/1/channels/vDeflection.dat": b""}
    rewrite(path, lambda members: members | broken)
    rows = fit_file(path, OPTIONS)
    assert [(row["curve"], row["status"]) for row in rows] == [
        (index, "unreadable" if index in (2, 10) else "ok") for index in range(12)
    ]


def test_a_missing_spring_constant_is_asked_for_and_then_used(tmp_path, recording):
    zipped, text = tmp_path / "a.jpk-force", tmp_path / "a.txt"
    write_jpk_force(zipped, recording)
    expected = fit_file(zipped, OPTIONS)[0]
    rewrite(zipped, lambda m: {k: v.replace(b"force.defined=true", b"force.defined=false") for k, v in m.items()})
    text.write_text(jpk_text(recording, unit="m", calibrated=False))
    for path in (zipped, text):
        (row,) = fit_file(path, FitOptions(tip=OPTIONS.tip))
        assert (row["status"], np.isnan(row["e_inf_pa"]), row["tau2_s"] > 0) == ("no_calibration", True, True)
        assert "spring_constant" in row["reason"]
        assert fit_file(path, OPTIONS)[0]["e_inf_pa"] == pytest.approx(expected["e_inf_pa"], rel=1e-3)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"pause": "feedback-on"}, "creep"),
        ({"unit": "V", "calibrated": False}, "no_calibration"),
        ({"heights": "aux1 vDeflection height"}, "commanded_height"),
    ],
)
def test_a_text_export_that_cannot_give_moduli_says_why(tmp_path, recording, change, status):
    (tmp_path / "a.txt").write_text(jpk_text(recording, **change))
    assert [row["status"] for row in fit_file(tmp_path / "a.txt", OPTIONS)] == [status]


@pytest.mark.parametrize("unit", ["N", "m", "V"])
def test_the_files_calibration_wins_unless_recalibrate_is_set(tmp_path, recording, unit):
    (tmp_path / "a.txt").write_text(jpk_text(recording, unit=unit))
    write_jpk_force(tmp_path / "a.jpk-force", recording)
    given = {"spring_constant": 0.24, "sensitivity_nm_v": 75}
    for name in ("a.txt", "a.jpk-force"):
        for options, factor in (
            ({}, 1),
            ({"recalibrate": True}, 2 * 1.5),
            ({"recalibrate": True, "sensitivity_nm_v": None}, 2),
        ):
            curve, _, force = read(tmp_path / name, **given | options)
            np.testing.assert_allclose(force, factor * columns(recording)[2], atol=2e-13)
            assert curve.spring_constant_n_m == (0.12 if factor == 1 else 0.24)


def test_volts_with_no_calibration_take_both_settings(tmp_path, recording):
    (tmp_path / "a.txt").write_text(jpk_text(recording, unit="V", calibrated=False))
    _, _, force = read(tmp_path / "a.txt", spring_constant=0.12, sensitivity_nm_v=50)
    np.testing.assert_allclose(force, columns(recording)[2], atol=1e-13)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_csv_in_a_windows_encoding_keeps_its_micrometres(tmp_path, recording, encoding):
    (tmp_path / "a.csv").write_text(csv_text(recording, "time,height (µm),force,segment", scales=(1, 1e6, 1)), encoding)
    np.testing.assert_allclose(read(tmp_path / "a.csv")[1], columns(recording)[1], atol=1e-12)


def restarting(recording):
    rows = [
        f"{(number + 0.5) / PROTOCOL.rate_hz},{height},{force},{stage.kind}"
        for stage in recording.stages
        for number, (height, force) in enumerate(zip(stage.height_m, stage.force_n, strict=True))
    ]
    return "\n".join(["time,height,force,segment", *rows])


SAVED_AS = {
    "windows": lambda r: "\ufeff" + csv_text(r).replace("\n", "\r\n"),
    "old mac": lambda r: csv_text(r).replace("\n", "\r"),
    "german": lambda r: csv_text(r).replace(",", ";").replace(".", ",").replace("e-", "E-"),
    "quoted commas": lambda r: csv_text(r, row='"{:.9g}","{:.9g}","{:.9g}",{}').replace(".", ","),
    "tabs": lambda r: csv_text(r).replace(",", "\t"),
    "spaces": lambda r: csv_text(r).replace(",", " , ").upper(),
    "title and empty rows": lambda r: "Cell 3,,,\n,,,\n" + csv_text(r).replace("hold\n", "hold\n\n", 3) + ",,,\n \n",
    "units": lambda r: csv_text(r, "Time [ms],Z (µm),force_nN,Segment", scales=(1e3, 1e6, 1e9)),
    "unit row": lambda r: csv_text(r, "time,height,force,segment\ns,nm,pN,", scales=(1, 1e9, 1e12)),
    "other columns": lambda r: csv_text(r, "segment,note,force,z,time,", "{3},x,{2:.9g},{1:.9g},{0:.9g},"),
    "rising height": lambda r: csv_text(r, scales=(1, -1, 1)),
    "pause": lambda r: csv_text(r).replace("hold", "pause"),
    "restarting time": restarting,
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_csv_gives_the_same_fit_however_it_was_saved(tmp_path, recording, way):
    (tmp_path / "clean.csv").write_text(csv_text(recording))
    (tmp_path / "saved.csv").write_bytes(SAVED_AS[way](recording).encode())
    (clean,), (saved,) = (fit_file(tmp_path / name, OPTIONS) for name in ("clean.csv", "saved.csv"))
    assert clean["status"] == "ok"
    np.testing.assert_allclose(*([row[name] for name in PROPERTIES] for row in (saved, clean)), rtol=1e-3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda r: csv_text(r, row="{:.9g},{:.2E},{:.2E},{}").encode(), "rounded to steps of 100 nm"),
        (lambda r: csv_text(r, scales=(1, 1e6, 1e9)).encode(), "units in the header"),
        (lambda r: csv_text(r, "time,height,force (V),segment").encode(), "force column is in"),
        (lambda r: csv_text(r, "time,height,force,z").encode(), "two columns"),
        (lambda r: csv_text(r, "time,height,deflection,segment").encode(), "no header row"),
        (lambda r: csv_text(r).replace("hold", "wait").encode(), '"wait"'),
        (lambda r: (csv_text(r) + "99,1e-6,#DIV/0!,retract").encode(), "no number"),
        (lambda r: (csv_text(r) + "#N/A,1e-6,0,retract").encode(), "no number"),
        (lambda r: (csv_text(r) + "1,1e-6,0,retract").encode(), "time does not increase"),
    ],
)
def test_a_csv_that_would_be_misread_is_refused_with_the_cause(tmp_path, recording, content, cause):
    (tmp_path / "a.csv").write_bytes(content(recording))
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize("seed", range(12))
def test_holds_are_found_from_the_height_alone(tmp_path, seed):
    rng = np.random.default_rng(seed)
    protocol = Protocol(
        rate_hz=256,
        hold_s=rng.uniform(1, 8),
        gap_m=rng.uniform(3e-6, 30e-6),
        speed_m_s=rng.uniform(3e-6, 10e-6),
        height_noise_m=rng.uniform(0, 2e-9),
        setpoints_n=(1e-9, 2e-9, 4e-9)[: 1 + seed % 3],
    )
    recording = simulate_curve(CONTROL_CELL, protocol, rng=rng)
    (tmp_path / "a.csv").write_text(csv_text(recording, "t,z,f," + "segment" * (seed % 2), "{:.9g},{:.9g},{:.9g},"))
    curve, _, _ = read(tmp_path / "a.csv")
    assert kinds(curve) == [stage.kind for stage in recording.stages]
    assert [each.samples for each in curve.segments] == pytest.approx([len(s.force_n) for s in recording.stages], abs=2)


@pytest.mark.parametrize("name", WRITERS)
def test_truncated_and_corrupted_copies_give_a_status(tmp_path, recording, name):
    path = tmp_path / name
    WRITERS[name](path, recording)
    content, rng = path.read_bytes(), np.random.default_rng(0)
    for length in [0, 1, 2, 30, *rng.integers(30, len(content) // 15, 10)]:
        path.write_bytes(content[:length])
        assert all(row["status"] != "ok" and row["reason"] for row in fit_file(path, OPTIONS)), length
    for trial in range(60):
        spoilt = np.frombuffer(content, np.uint8).copy()
        start = 0 if trial % 2 else len(spoilt) - 600
        spoilt[rng.integers(start, len(spoilt), 3)] = rng.choice(list(b"0123456789-e\n\x00\xff"), 3)
        path.write_bytes(spoilt[: rng.integers(len(spoilt)) if trial % 5 == 0 else None].tobytes())
        for rows in (fit_file(path, OPTIONS), describe_file(path)):
            assert rows
            assert all((row["status"] == "ok") == (row["reason"] is None) for row in rows)


@pytest.mark.parametrize("value", [b"0", b"-1", b"NaN", b"1e308", b"1e-308", b"99999999999999999999", b""])
def test_any_value_in_a_jpk_header_gives_a_status(tmp_path, recording, value):
    path = tmp_path / "a.jpk-force"
    write_jpk_force(path, recording)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for name in ("shared-data/header.properties", *(f"segments/{i}/segment-header.properties" for i in (0, 1))):
        for line in members[name].splitlines():
            changed = members | {name: members[name].replace(line, line.partition(b"=")[0] + b"=" + value)}
            rewrite(path, lambda _, changed=changed: changed)
            for row in fit_file(path, OPTIONS):
                assert row["reason"] if row["status"] != "ok" else np.isfinite(row["e_inst_pa"])


def test_a_fault_of_the_disk_is_no_status(tmp_path):
    with pytest.raises(FileNotFoundError):
        fit_file(tmp_path / "vanished.jpk-force", OPTIONS)


UNDER_A_MEMORY_CAP = """
import resource, sys, time
from screening_assets.mechanics import FitOptions, fit_file
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300 * 2**20,) * 2)
for path in sys.argv[1:]:
    start = time.process_time()
    print(fit_file(path, FitOptions())[0]["status"], time.process_time() - start < 1)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc")
def test_files_that_unpack_to_gigabytes_are_refused_at_once(tmp_path, recording):
    one, many, text = (tmp_path / name for name in ("one.jpk-force", "many.jpk-force", "a.txt.gz"))
    text.write_bytes(gzip.compress(b"# TEXT EXPORT\n") + gzip.compress(b"0 0 0\n" * 2**22) * 170)
    for path, members, size in ((one, 1, 3 * 2**30), (many, 100, 2**25)):
        write_jpk_force(path, recording)
        with zipfile.ZipFile(path, "a") as archive:
            for number in range(members):
                archive.writestr(f"segments/0/channels/{number}.dat", b"0")
                # Only the directory is consulted before the refusal, and packing real gigabytes takes long.
                archive.filelist[-1].file_size = size
    lying, channel = tmp_path / "lying.jpk-force", "segments/0/channels/vDeflection.dat"
    write_jpk_force(lying, recording)
    rewrite(lying, lambda members: {name: content for name, content in members.items() if name != channel})
    with zipfile.ZipFile(lying, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(channel, "w") as member:
            member.writelines([bytes(2**20)] * 400)
        archive.getinfo(channel).file_size = 4 * len(recording.stages[0].force_n)
    command = [sys.executable, "-c", UNDER_A_MEMORY_CAP, one, many, text, lying]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == "too_large True\n" * 3 + "unreadable True\n"


def test_forces_and_heights_equal_those_of_afmformats(real_data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        afmformats = pytest.importorskip("afmformats")
        compared = []
        for path in [*sorted((real_data / "afm").glob("*/*")), *(real_data / "afm_other" / "asylum").iterdir()]:
            try:
                theirs = [(each["force"], each["height (measured)"]) for each in afmformats.load_data(path)]
            except (Exception, afmformats.errors.AFMFileFormatError, afmformats.errors.MissingMetaDataError):
                continue
            for curve, (force, height) in zip(read_curves(path), theirs, strict=True):
                samples = [segment.decode() for segment in curve.segments]
                np.testing.assert_allclose(np.concatenate([s.force for s in samples]), force, rtol=1e-6, atol=1e-18)
                if curve.format in ("jpk", "asylum"):
                    np.testing.assert_allclose(np.concatenate([s.height_m for s in samples]), height, atol=1e-12)
            compared.append(path.name)
    assert len(compared) >= 30
    assert compared[-1].endswith(".ibw")
