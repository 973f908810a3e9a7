"""What the fit must be told: the tip's geometry and how to treat the loading."""

import math
from dataclasses import dataclass
from typing import Literal

from screening_assets.errors import UsageError

PROPERTIES = ("indentation_m", "e_inf_pa", "e1_pa", "e2_pa", "e_inst_pa", "tau1_s", "tau2_s", "eta1_pa_s", "eta2_pa_s")

_EXPONENTS = {"pyramid": 2.0, "cone": 2.0, "sphere": 1.5, "punch": 1.0}
_CONE_SUBSTRATE = (0.721, 0.650, 0.491, 0.225)
_SPHERE_SUBSTRATE = (1.133, 1.497, 1.469, 0.755)


@dataclass(frozen=True)
class Tip:
    """The indenter. A four-sided pyramid or a cone has `half_angle_deg`; a sphere or a flat punch has `radius_um`."""

    shape: Literal["pyramid", "cone", "sphere", "punch"]
    half_angle_deg: float | None = None
    radius_um: float | None = None

    def __post_init__(self) -> None:
        if self.shape not in _EXPONENTS:
            raise UsageError(f'tip: the shape "{self.shape}" is none of {", ".join(_EXPONENTS)}.')
        if self.shape in ("pyramid", "cone"):
            if self.radius_um is not None or not 0 < (self.half_angle_deg or 0) < 90:
                raise UsageError(f"tip: a {self.shape} needs half_angle_deg between 0 and 90, and no radius_um.")
        elif self.half_angle_deg is not None or not 0.001 <= (self.radius_um or 0) < math.inf:
            raise UsageError(f"tip: a {self.shape} needs radius_um of 0.001 or more, and no half_angle_deg.")

    @property
    def exponent(self) -> float:
        """m in F = C·E·δ^m."""
        return _EXPONENTS[self.shape]

    def coefficient(self, poisson_ratio: float) -> float:
        """C in F = C·E·δ^m, in SI units."""
        factor = {"pyramid": 1 / math.sqrt(2), "cone": 2 / math.pi, "sphere": 4 / 3, "punch": 2.0}[self.shape]
        return factor * self._size / (1 - poisson_ratio**2)

    def substrate_terms(self, thickness_um: float | None) -> tuple[float, ...]:
        """The stiffening by a rigid substrate, as coefficients of the powers 0 to 4 of δ^(m − 1), with δ in metres.

        Garcia and Garcia 2018, doi 10.1016/j.bpj.2018.05.012.
        """
        scale = self._size / (thickness_um * 1e-6) if thickness_um else 0.0
        terms = _SPHERE_SUBSTRATE if self.shape == "sphere" else _CONE_SUBSTRATE
        return (1.0, *(term * scale**power for power, term in enumerate(terms, 1)))

    @property
    def _size(self) -> float:
        if self.radius_um is None:
            return math.tan(math.radians(self.half_angle_deg or 0))
        return float((self.radius_um * 1e-6) ** (2 - self.exponent))


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """Settings of the fit. A tip or a spring constant (N/m) that a file records wins over the one given here."""

    tip: Tip | None = None
    poisson_ratio: float = 0.5
    spring_constant: float | None = None
    loading: Literal["ramp", "step"] = "ramp"
    thickness_um: float | None = None

    def __post_init__(self) -> None:
        if not -1 < self.poisson_ratio <= 0.5:
            raise UsageError(f"poisson_ratio is {self.poisson_ratio}, but must be above -1 and at most 0.5.")
        if self.loading not in ("ramp", "step"):
            raise UsageError(f'loading is "{self.loading}", but must be "ramp" or "step".')
        for name, value in (("spring_constant", self.spring_constant), ("thickness_um", self.thickness_um)):
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"{name} is {value}, but must be above 0.")
        if self.thickness_um is not None and self.tip is not None and self.tip.shape == "punch":
            raise UsageError("thickness_um corrects for pyramids, cones and spheres only. Remove it for a punch.")
