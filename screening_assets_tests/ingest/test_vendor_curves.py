import struct

import numpy as np
import pytest

from screening_assets.errors import InputError
from screening_assets.ingest.curves import describe_file, read_curves
from screening_assets.mechanics import FitOptions, Tip, fit_curves
from screening_assets.simulate.force_curves import Cell, Protocol, simulate_curve

OPTIONS = FitOptions(tip=Tip("pyramid", 22))
K, NM_V, STEP_NM = 0.12, 25.0, 5000 / 512


def recorded(modulus_pa=2000, hold_s=0):
    cell = Cell(modulus_pa, 0, modulus_pa * bool(hold_s), 1, 0.5)
    return simulate_curve(cell, Protocol(hold_s=hold_s, rate_hz=512, gap_m=3e-6), rng=np.random.default_rng(0)).stages


def nanoscope_header(samples, *, blocks="", mode="Force", loop="Enabled"):
    ramp_v = samples * STEP_NM / 10
    return (
        f"\\*Force file list\n\\*Scanner list\n\\@Sens. Zsens: V 10.00000 nm/V\n\\*Ciao scan list\n"
        f"\\Operating mode: {mode}\n\\@Sens. DeflSens: V {NM_V} nm/V\n\\@Sens. ZsensSens: V 900.0 nm/V\n"
        f"\\*Ciao force list\n\\Forward vel.: 500\n\\Reverse vel.: 500\n\\force/line: 2\n\\Closed Loop: {loop}\n"
        f"\\@4:Ramp Size Zsweep: V [Sens. Zsens] (0.0067 V/LSB) {ramp_v} V\n{blocks}"
    ).replace("\n", "\r\n")


def nanoscope(moduli=(2000,), *, width=4, sensor=False, samples=600, **header):
    """A ramp is stored from its deepest sample on, and padded to full length."""
    channels = {"DeflectionError": lambda stage: stage.force_n / K * 1e9 / NM_V}
    if sensor:
        channels["ZSensor"] = lambda stage: (20e-6 - stage.height_m) * 1e9 / 900
    blocks, data = "", b""
    for name, volts in channels.items():
        step_v = 0.000375 / (65536 if width == 4 else 1)
        counts = np.zeros((len(moduli), 2, samples), f"<i{width}")
        for curve, modulus_pa in zip(counts, moduli, strict=True):
            for row, stage, order in zip(curve, recorded(modulus_pa), (-1, 1), strict=True):
                row[: len(stage.force_n)] = np.rint(volts(stage)[::order] / step_v)
        blocks += (
            f"\\*Ciao force image list\n\\Data offset: {4096 + len(data)}\n\\Data length: {counts.nbytes}\n"
            f"\\Bytes/pixel: 2\n\\Samps/line: {samples} {samples}\n\\Spring Constant: {K}\n"
            f'\\@4:Image Data: S [{name}] "x"\n\\@4:Z scale: V [Sens. x] ({step_v:.15f} V/LSB) 2.5 V\n'
        )
        data += counts.tobytes()
    blocks += "\\*Ciao image list\n\\Samps/line: 4\n\\Number of lines: 4\n\\Scan Size: 6 6 ~m\n\\*File list end\n"
    mode = "Force Volume" if len(moduli) > 1 else "Force"
    return nanoscope_header(samples, blocks=blocks, **{"mode": mode} | header).encode().ljust(4096, b"\0") + data


def nanoscope_text(names, *, header=False, deepest_first=False):
    approach, retract = recorded()
    samples, columns = min(len(approach.force_n), len(retract.force_n)), {}
    for direction, stage in (("Ex", approach), ("Rt", retract)):
        part = slice(-samples, None) if direction == "Ex" else slice(samples)
        nm, order = stage.force_n[part] / K * 1e9, -1 if deepest_first and direction == "Ex" else 1
        columns |= {
            f"Time_s_{direction}": np.arange(samples) / 512,
            f"Calc_Ramp_{direction}_nm": np.arange(samples) * STEP_NM,
            f"Height_Sensor_nm_{direction}": -stage.height_m[part][::order] * 1e9,
            f"Defl_V_{direction}": nm[::order] / NM_V,
            f"Defl_nm_{direction}": nm[::order],
            f"Defl_pN_{direction}": nm[::order] * K * 1e3,
        }
    kept = [name for name in columns if name.startswith(names)]
    top = nanoscope_header(samples, blocks=f"\\Spring Constant: {K}\n\\*Force file list end\n").splitlines()
    rows = ["".join(f"{value:.6e}\t" for value in row) for row in zip(*map(columns.get, kept), strict=True)]
    return "\r\n".join([*(f'"{line}"' for line in top * header), "\t".join(kept) + "\t", *rows, ""]).encode()


def asylum(*, order="<", labels=("Raw", "Defl", "ZSnsr"), hold_s=0):
    stages = recorded(hold_s=hold_s)
    height_m, force_n = (np.concatenate([stage[field] for stage in stages]) for field in (1, 2))
    data = np.array([{"Raw": -height_m, "Defl": force_n / K}.get(name, -height_m) for name in labels], f"{order}f4")
    lasts = np.cumsum([len(stage.force_n) for stage in stages]) - 1
    note = f"InvOLS: {NM_V}e-09\rSpringConstant: {K}\rIndexes: 0,{','.join(map(str, lasts))}\r"
    note += f"Direction: NaN,1,{'0,' * bool(hold_s)}-1,\r"
    names = b"".join(name.encode().ljust(32, b"\0") for name in ("", *labels))
    head = struct.pack(f"{order}2h3i24xi20x", 5, 0, 320 + data.nbytes, 0, len(note), len(names))
    wave = struct.pack(f"{order}12xih50x4id", data.size, 2, data.shape[1], len(labels), 0, 0, 1 / 512).ljust(320, b"\0")
    return head + wave + data.tobytes() + note.encode() + names


def edited(content):
    return content.replace(b"Enabled", b"Enabled ", 1)


FILES = {
    "a.spm": nanoscope,
    "old.001": lambda: nanoscope(width=2),
    "sensor.spm": lambda: nanoscope(sensor=True, loop="Disabled"),
    "edited.spm": lambda: edited(nanoscope(sensor=True)),
    "all.txt": lambda: nanoscope_text(("Time", "Calc", "Height", "Defl")),
    "native.txt": lambda: nanoscope_text(("Calc", "Defl_V"), header=True),
    "reversed.txt": lambda: nanoscope_text(("Time", "Calc", "Defl"), deepest_first=True),
    "german.txt": lambda: nanoscope_text(("Time", "Height", "Defl")).replace(b".", b","),
    "a.ibw": asylum,
    "mac.ibw": lambda: asylum(order=">", labels=("Defl", "ZSnsr")),
}


def fits(tmp_path, name, content, options=OPTIONS):
    (tmp_path / name).write_bytes(content)
    return list(fit_curves(tmp_path / name, options))


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_planted_modulus_and_its_calibration(tmp_path, name):
    ((row, _, _),) = fits(tmp_path, name, FILES[name]())
    found = [row[key] for key in ("e_hertz_pa", "speed_m_s", "spring_constant_n_m", "sensitivity_nm_v")]
    assert found == pytest.approx([2000, 5e-6, K, NM_V], rel=0.02)
    assert describe_file(tmp_path / name)[0]["segments"] == "approach, retract"


def test_a_force_volume_gives_each_curve_and_its_place(tmp_path):
    rows = [fit.row for fit in fits(tmp_path, "a.spm", nanoscope((2000, 3000, 4000, 5000)))]
    assert [row["e_hertz_pa"] for row in rows] == pytest.approx([2000, 3000, 4000, 5000], rel=0.02)
    places = [(row["x_m"] * 1e6, row["y_m"] * 1e6) for row in rows]
    np.testing.assert_allclose(places, [(1.5, 1.5), (4.5, 1.5), (1.5, 4.5), (4.5, 4.5)])


def test_an_export_without_times_has_a_modulus_and_no_speed(tmp_path):
    ((row, _, _),) = fits(tmp_path, "a.txt", nanoscope_text(("Calc", "Defl_nm", "Defl_pN")))
    assert row["e_hertz_pa"] == pytest.approx(2000, rel=0.02)
    assert np.isnan(row["speed_m_s"])


def test_an_asylum_dwell_is_a_hold(tmp_path):
    ((_, (hold,), _),) = fits(tmp_path, "a.ibw", asylum(hold_s=3))
    assert [hold["e_inst_pa"], hold["e_inf_pa"], hold["tau1_s"]] == pytest.approx([4000, 2000, 0.5], rel=0.03)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.spm", lambda: nanoscope(loop="Disabled")), ("a.ibw", lambda: asylum(labels=("Raw", "Defl")))],
)
def test_a_commanded_height_is_fitted_only_on_request(tmp_path, name, content):
    assert fits(tmp_path, name, content())[0].row["status"] == "commanded_height"
    trusting = FitOptions(tip=OPTIONS.tip, commanded_height=True)
    assert fits(tmp_path, name, content(), trusting)[0].row["e_hertz_pa"] == pytest.approx(2000, rel=0.02)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.spm", lambda: nanoscope(mode="Image"), "image"),
        ("a.spm", lambda: nanoscope()[:-100], "cut short"),
        ("a.spm", lambda: nanoscope().replace(b"600 600", b"500 500"), "recorded hold"),
        ("a.ibw", lambda: asylum(labels=("Amp", "ZSnsr")), "no force curve"),
        ("a.txt", lambda: nanoscope_text(("Defl",)), "lacks the deflection or the height"),
        ("a.txt", lambda: nanoscope_text(("Calc", "Defl"))[:-40], "incomplete"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content())
    with pytest.raises(InputError, match=cause):
        list(read_curves(tmp_path / name))


@pytest.mark.parametrize("name", ["sensor.spm", "native.txt", "a.ibw"])
def test_damaged_copies_give_a_status(tmp_path, name):
    content, rng = FILES[name](), np.random.default_rng(0)
    for trial in range(150):
        spoilt = np.frombuffer(content, np.uint8).copy()
        spoilt[rng.integers(0, 900 if trial % 2 else len(spoilt), 3)] = rng.choice(list(b"0123456789-e\n\x00\xff"), 3)
        rows = [
            fit.row
            for fit in fits(tmp_path, name, spoilt[: rng.integers(len(spoilt)) if trial % 5 == 0 else None].tobytes())
        ]
        assert rows
        assert all(row["e_hertz_pa"] > 0 if row["status"] == "ok" else row["reason"] for row in rows)


def test_real_nanoscope_ramps_reach_the_trigger_in_their_headers(real_data):
    counts = []
    for path in sorted((real_data / "afm_other" / "bruker").iterdir()):
        rises_v = []
        for curve in read_curves(path):
            assert (curve.spring_constant_n_m, curve.sensitivity_m_v) == pytest.approx((0.1332, 27.39e-9))
            rises_v.append(np.ptp(curve.segments[0].decode().force) / 0.1332 / 27.39e-9)
        assert np.median(rises_v) == pytest.approx(1.2, rel=0.1)
        counts.append(len(rises_v))
    assert counts == [256, 1]
