"""What the fit must be told: the tip's geometry and how to treat the loading."""

import math
from dataclasses import dataclass
from typing import Literal

from screening_assets.errors import UsageError

PROPERTIES = ("indentation_m", "e_inf_pa", "e1_pa", "e2_pa", "e_inst_pa", "tau1_s", "tau2_s", "eta1_pa_s", "eta2_pa_s")
"""Those of the five-element Maxwell model."""
CURVE_PROPERTIES = ("e_hertz_pa", "e_power_pa", "fluidity")
"""What a curve gives without a Maxwell fit."""

Shape = Literal["pyramid", "cone", "sphere", "paraboloid", "punch"]

_EXPONENTS = {"pyramid": 2.0, "cone": 2.0, "sphere": 1.5, "paraboloid": 1.5, "punch": 1.0}
_FACTORS = {"cone": 2 / math.pi, "sphere": 4 / 3, "paraboloid": 4 / 3, "punch": 2.0}
# The factor for three sides is Bilodeau's (1992), as nanite has it.
_PYRAMID_FACTORS = {3: 0.8887, 4: 1 / math.sqrt(2)}
# Garcia and Garcia 2018, doi 10.1016/j.bpj.2018.05.012.
_CONE_SUBSTRATE = (1.0, 0.721, 0.650, 0.491, 0.225)
_SPHERE_SUBSTRATE = (1.0, 1.133, 1.497, 1.469, 0.755)
# Sneddon's sphere over the paraboloid, in powers of √(δ/R). It is within 0.1% of the exact solution up to δ = 2R.
_SNEDDON_SPHERE = (1.0, 0.0, -1 / 10, 0.0, -1 / 840, 0.0, 11 / 15120, 0.0, 1357 / 6652800)


@dataclass(frozen=True)
class Tip:
    """The indenter. A pyramid or a cone has an angle; a sphere, a paraboloid or a flat punch has `radius_um`.

    `half_angle_deg` is from the axis to a pyramid's face. Give `edge_angle_deg` instead for the angle to its edge.
    """

    shape: Shape
    half_angle_deg: float | None = None
    radius_um: float | None = None
    edge_angle_deg: float | None = None
    sides: int | None = None
    """A pyramid has 4 unless this says 3."""

    def __post_init__(self) -> None:
        if self.shape not in _EXPONENTS:
            raise UsageError(f'tip: the shape "{self.shape}" is none of {", ".join(_EXPONENTS)}.')
        if self.shape != "pyramid" and (self.edge_angle_deg is not None or self.sides is not None):
            raise UsageError("tip: only a pyramid has edge_angle_deg or sides.")
        if self.sides not in (None, *_PYRAMID_FACTORS):
            raise UsageError(f"tip: sides is {self.sides}, but a pyramid has 3 or 4.")
        angles = [angle for angle in (self.half_angle_deg, self.edge_angle_deg) if angle is not None]
        if len(angles) > 1:
            raise UsageError("tip: give half_angle_deg (to the face) or edge_angle_deg (to the edge), but not both.")
        if self.exponent == 2:
            if self.radius_um is not None or not 0 < sum(angles) < 90:
                raise UsageError(f"tip: a {self.shape} needs half_angle_deg between 0 and 90, and no radius_um.")
        elif angles or not 0.001 <= (self.radius_um or 0) < math.inf:
            raise UsageError(f"tip: a {self.shape} needs radius_um of 0.001 or more, and no half_angle_deg.")

    def __str__(self) -> str:
        if self.radius_um is not None:
            return f"{self.shape} of radius {self.radius_um:.4g} µm"
        return f"{'three-sided ' * (self.sides == 3)}{self.shape} of {math.degrees(math.atan(self._size)):.3g}°"

    @property
    def exponent(self) -> float:
        """m in F = C·E·δ^m."""
        return _EXPONENTS[self.shape]

    def coefficient(self, poisson_ratio: float) -> float:
        """C in F = C·E·δ^m, in SI units."""
        factor = _PYRAMID_FACTORS[self.sides or 4] if self.shape == "pyramid" else _FACTORS[self.shape]
        return factor * self._size / (1 - poisson_ratio**2)

    def corrections(self, thickness_um: float | None) -> list[tuple[tuple[float, ...], float]]:
        """The polynomials that multiply δ^m, each with the factor that makes its variable from δ^(m − 1) in metres."""
        found = [(_SNEDDON_SPHERE, 1 / self._size)] if self.shape == "sphere" else []
        if thickness_um:
            terms = _CONE_SUBSTRATE if self.exponent == 2 else _SPHERE_SUBSTRATE
            return [*found, (terms, self._size / (thickness_um * 1e-6))]
        return [*found]

    @property
    def _size(self) -> float:
        if self.radius_um is not None:
            return float((self.radius_um * 1e-6) ** (2 - self.exponent))
        if self.edge_angle_deg is not None:
            return math.tan(math.radians(self.edge_angle_deg)) * math.cos(math.pi / (self.sides or 4))
        return math.tan(math.radians(self.half_angle_deg or 0))


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """Settings of the fit. A file's own tip wins over `tip`, and so does its calibration unless `recalibrate`."""

    tip: Tip | None = None
    poisson_ratio: float = 0.5
    spring_constant: float | None = None
    loading: Literal["ramp", "step"] = "ramp"
    thickness_um: float | None = None
    sensitivity_nm_v: float | None = None
    recalibrate: bool = False
    commanded_height: bool = False
    """Whether to fit curves that have only the height that the piezo was asked for."""
    hold_s: float | None = None
    """Fit only this much of each pause."""

    def __post_init__(self) -> None:
        if not -1 < self.poisson_ratio <= 0.5:
            raise UsageError(f"poisson_ratio is {self.poisson_ratio}, but must be above -1 and at most 0.5.")
        if self.loading not in ("ramp", "step"):
            raise UsageError(f'loading is "{self.loading}", but must be "ramp" or "step".')
        for name in ("spring_constant", "thickness_um", "sensitivity_nm_v", "hold_s"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"{name} is {value}, but must be above 0.")
        if self.recalibrate and self.spring_constant is None and self.sensitivity_nm_v is None:
            raise UsageError("recalibrate needs the values to use: spring_constant, sensitivity_nm_v or both.")
        if self.thickness_um is not None and self.tip is not None and self.tip.shape == "punch":
            raise UsageError("thickness_um corrects for pyramids, cones and spheres only. Remove it for a punch.")
