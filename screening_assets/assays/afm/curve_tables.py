"""The AFM tables that are measured from files: curves, their fits, and examples of those fits."""

from screening_assets.study.schema import Column, Table
from screening_assets.study.tables.common import ITEM

CURVE = Column("curve", "int", "The curve's index in a map or QI file; 0 in a file with one curve.")
HOLD = Column("hold", "int", "Which hold of the curve, from 1. Null where the curve has none.")

PROPERTIES = (
    Column("indentation_m", "float", "The indentation δ at the start of the hold.", "m"),
    Column("e_inf_pa", "float", "The equilibrium modulus E∞.", "Pa"),
    Column("e1_pa", "float", "The modulus E₁ of the fast Maxwell arm.", "Pa"),
    Column("e2_pa", "float", "The modulus E₂ of the slow Maxwell arm.", "Pa"),
    Column("e_inst_pa", "float", "The instantaneous modulus, E∞ + E₁ + E₂.", "Pa"),
    Column("tau1_s", "float", "The fast relaxation time τ₁, or the only one. A failed fit may have it too.", "s"),
    Column("tau2_s", "float", "The slow relaxation time τ₂. A failed fit may have it too.", "s"),
    Column("eta1_pa_s", "float", "The viscosity η₁ = E₁τ₁.", "Pa·s"),
    Column("eta2_pa_s", "float", "The viscosity η₂ = E₂τ₂.", "Pa·s"),
)
CURVE_PROPERTIES = (
    Column("e_hertz_pa", "float", "Young's modulus from the approach, by the Hertz-Sneddon law of the tip.", "Pa"),
    Column("e_power_pa", "float", "The modulus at 1 s of the power law E(t) = e_power_pa·(t / 1 s)^−fluidity.", "Pa"),
    Column("fluidity", "float", "The power law's exponent: 0 for an elastic solid, 1 for a liquid."),
)
PROTOCOL = (
    Column("tip", "text", "The tip that the moduli were worked out for."),
    Column(
        "speed_m_s", "float", "The speed of the approach in contact: the piezo's, or the tip's if that was held.", "m/s"
    ),
    Column("load_n", "float", "The highest force of the approach, above that at the contact.", "N"),
    Column("pause", "text", "What follows the approach: hold (of the height or indentation), creep, or nothing."),
    Column("pause_s", "float", "How much of that pause was fitted.", "s"),
)
SPRING_CONSTANT = Column("spring_constant_n_m", "float", "The spring constant that was used.", "N/m")
ARMS = Column("arms", "int", "How many relaxation times the hold resolves: 2, 1 or 0. The other τ and η are null.")
HOLD_LENGTH = Column("hold_s", "float", "How much of the hold was fitted.", "s")

CURVES = Table(
    "afm",
    "curves",
    "curves",
    "A row per force curve, with what its file says about it.",
    (
        *ITEM,
        Column("content_hash", "text", "A hash of the file's bytes."),
        Column("size_bytes", "int", "The file's size.", "B"),
        CURVE,
        Column("format", "text", "jpk, jpk_text, nanoscope, nanoscope_text, asylum, optics11 or csv."),
        Column("segments", "text", "The curve's segments in order, such as: approach, hold, retract."),
        Column("holds", "int", "How many holds at constant height follow an approach."),
        Column("samples", "int", "The number of samples in all segments."),
        Column("duration_s", "float", "The duration of all segments.", "s"),
        Column("pause_s", "float", "The duration of the first hold or creep.", "s"),
        Column("sensitivity_nm_v", "float", "The detector's sensitivity, if the file records it.", "nm/V"),
        Column("spring_constant_n_m", "float", "The cantilever's spring constant, if the file records it.", "N/m"),
        Column("tip_radius_m", "float", "The spherical tip's radius, if the file records it.", "m"),
    ),
    per_item=True,
)

MAXWELL_FITS = Table(
    "afm",
    "maxwell_fits",
    "maxwell_fits",
    "A row per hold of each curve, with the nine properties of the five-element Maxwell model.",
    (
        *ITEM,
        CURVE,
        HOLD,
        HOLD_LENGTH,
        ARMS,
        *PROPERTIES,
        *(Column(f"se_{each.name}", "float", f"The standard error of {each.name}.", each.unit) for each in PROPERTIES),
        Column("r2", "float", "The share of the force's variance in the hold that the fit explains."),
        Column("amplitude1_n", "float", "The force that relaxes with τ₁ in the hold. Needs no contact point.", "N"),
        Column("amplitude2_n", "float", "The force that relaxes with τ₂ in the hold. Needs no contact point.", "N"),
    ),
    per_item=True,
    further="Other columns of a supplied table that `features` names.",
)

CURVE_FITS = Table(
    "afm",
    "maxwell_fits",
    "curve_fits",
    "A row per force curve, with its Hertz modulus, its power law if it has a pause, and how it was taken.",
    (
        *ITEM,
        CURVE,
        *CURVE_PROPERTIES,
        Column("indentation_m", "float", "The indentation δ at the end of the approach.", "m"),
        Column("x_m", "float", "Where the curve was taken. In a map, along its rows.", "m"),
        Column("y_m", "float", "Where the curve was taken. In a map, across its rows.", "m"),
        *PROTOCOL,
        Column("pause_reason", "text", "Why a usable curve's pause gave no power law."),
        SPRING_CONSTANT,
        Column("sensitivity_nm_v", "float", "The sensitivity that was used, where known.", "nm/V"),
    ),
    per_item=True,
)

SHORTENED_FITS = Table(
    "afm",
    "maxwell_fits",
    "shortened_fits",
    "Where a plate has pauses of several lengths: a row per longer hold and shorter length, fitted over that length.",
    (*ITEM, CURVE, HOLD, HOLD_LENGTH, ARMS, *PROPERTIES, *CURVE_PROPERTIES[1:]),
    per_item=True,
)

FIT_TRACES = Table(
    "afm",
    "maxwell_fits",
    "fit_traces",
    "Measured and fitted force for a few curves of each folder, averaged into some dozens of points.",
    (
        *ITEM,
        CURVE,
        HOLD,
        Column("time_s", "float", "Time since the end of the approach.", "s"),
        Column("indentation_m", "float", "The indentation; negative before the contact.", "m"),
        Column("force_n", "float", "The measured force, less the baseline.", "N"),
        Column("hertz_n", "float", "The Hertz fit, in the approach. Each fit is null where it was not made.", "N"),
        Column("power_n", "float", "The power law's fit.", "N"),
        Column("fit_n", "float", "The Maxwell fit.", "N"),
    ),
    per_item=True,
)

FITTED = (MAXWELL_FITS, CURVE_FITS, SHORTENED_FITS)
"""What one pass over a file gives."""
TABLES = (CURVES, *FITTED, FIT_TRACES)
