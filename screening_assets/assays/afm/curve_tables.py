"""The AFM tables that are measured from files: curves, their Maxwell fits, and examples of those fits."""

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
    Column("tau1_s", "float", "The fast relaxation time τ₁. Given whenever the fit converges.", "s"),
    Column("tau2_s", "float", "The slow relaxation time τ₂. Given whenever the fit converges.", "s"),
    Column("eta1_pa_s", "float", "The viscosity η₁ = E₁τ₁.", "Pa·s"),
    Column("eta2_pa_s", "float", "The viscosity η₂ = E₂τ₂.", "Pa·s"),
)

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
        Column("format", "text", "jpk, jpk_text, optics11 or csv."),
        Column("segments", "text", "The curve's segments in order, such as: approach, hold, retract."),
        Column("holds", "int", "How many holds at constant height follow an approach."),
        Column("samples", "int", "The number of samples in all segments."),
        Column("duration_s", "float", "The duration of all segments.", "s"),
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
        *PROPERTIES,
        *(Column(f"se_{each.name}", "float", f"The standard error of {each.name}.", each.unit) for each in PROPERTIES),
        Column("r2", "float", "The share of the force's variance in the hold that the fit explains."),
        Column("amplitude1_n", "float", "The force that relaxes with τ₁ in the hold. Needs no contact point.", "N"),
        Column("amplitude2_n", "float", "The force that relaxes with τ₂ in the hold. Needs no contact point.", "N"),
    ),
    per_item=True,
    further="Other columns of a supplied table that `features` names.",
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
        Column("time_s", "float", "Time since the start of the hold; negative in the approach.", "s"),
        Column("force_n", "float", "The measured force, less the baseline.", "N"),
        Column("fit_n", "float", "The fitted force, less the baseline. Null where nothing was fitted.", "N"),
    ),
    per_item=True,
)

TABLES = (CURVES, MAXWELL_FITS, FIT_TRACES)
