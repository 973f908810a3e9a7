"""The [afm] table of study.toml."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from screening_assets.errors import UsageError
from screening_assets.mechanics.options import FitOptions, Shape, Tip
from screening_assets.study.settings.base import AssaySettings, Names, Section

if TYPE_CHECKING:
    from screening_assets.mechanics.population import MapOptions

FIT_KEYS = frozenset(
    {
        "tip",
        "poisson_ratio",
        "spring_constant",
        "sensitivity_nm_v",
        "recalibrate",
        "commanded_height",
        "loading",
        "hold_s",
        "thickness_um",
    }
)
MAP_KEYS = ("seed", "topology", "toroidal", "scale", "training", "epochs", "steps", "decay")
"""The keys that the study's map and the treatments' codebooks share."""


class TipSettings(Section):
    """The indenter."""

    shape: Shape = Field(
        description="A paraboloid is a rounded tip that sinks deeper than its radius. The punch is flat."
    )
    half_angle_deg: float | None = Field(None, description="Of a cone, or from a pyramid's axis to its face.")
    edge_angle_deg: float | None = Field(None, description="From a pyramid's axis to its edge, in place of the above.")
    sides: int | None = Field(None, description="Of a pyramid: 3, or by default 4.")
    radius_um: float | None = Field(None, description="Of a sphere, a paraboloid or a punch.")


class AfmSettings(AssaySettings):
    """How curves are fitted and mapped."""

    INPUT_KEYS = AssaySettings.INPUT_KEYS | FIT_KEYS

    tip: TipSettings | None = Field(None, description="Needed for curves whose files do not record the tip.")
    poisson_ratio: float = Field(0.5, description="The sample's Poisson ratio.")
    spring_constant: float | None = Field(None, description="In N/m, for files that carry none.")
    sensitivity_nm_v: float | None = Field(None, description="The detector's, for files in volts that carry none.")
    recalibrate: bool = Field(False, description="Let spring_constant and sensitivity_nm_v win over a file's own.")
    commanded_height: bool = Field(
        False, description="Fit curves that lack a measured height. Only for a piezo that is known to follow."
    )
    hold_s: float | None = Field(None, description="Fit only this many seconds of each pause. Default: all of it.")
    loading: Literal["ramp", "step"] = Field(
        "ramp", description="Take the approach's duration into account, or treat it as a step, as published."
    )
    thickness_um: float | None = Field(None, description="The cells' height, to correct for a rigid substrate.")

    reference_plates: Names | None = Field(None, description="The plates that the map is fitted on. Default: all.")
    grid: tuple[PositiveInt, PositiveInt] | None = Field(
        None, description="Columns and rows of the study's map, such as [11, 18]. Default: chosen from the data."
    )
    topology: Literal["hexagonal", "rectangular"] = Field("hexagonal", description="How a map's nodes are packed.")
    toroidal: bool = Field(True, description="Whether a map's opposite edges are joined.")
    scale: Literal["linear", "log"] = Field(
        "linear", description="Whether the properties or their logarithms are z-scored for a map."
    )
    training: Literal["batch", "online"] = Field("batch", description="How a map is trained.")
    epochs: int = Field(1000, ge=1, le=100_000, description="Passes over the cells in batch training.")
    steps: int = Field(50_000, ge=1, le=10_000_000, description="Cells shown in online training.")
    decay: Literal["linear", "exponential"] = Field("linear", description="How the neighbourhood's radius shrinks.")
    restarts: int = Field(50, ge=1, le=1000, description="Trainings of the study's map, of which the best is kept.")
    treatment_restarts: int = Field(5, ge=1, le=1000, description="The same, for each treatment's own codebook.")
    clusters: int | None = Field(
        None, ge=1, le=50, description="Default: the number of conditions if that is 2 to 8, else by silhouette."
    )

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        try:
            self.fit_options()
        except UsageError as error:
            raise ValueError(str(error)) from error
        if self.grid:
            from screening_assets.som import Grid

            Grid(*self.grid, self.topology, self.toroidal)
        return self

    def fit_options(self) -> FitOptions:
        """How curves are fitted."""
        tip = Tip(**self.tip.model_dump()) if self.tip else None
        return FitOptions(tip=tip, **self.model_dump(include=set(FIT_KEYS - {"tip"})))

    def map_options(self, *, of: Literal["study", "treatment"]) -> "MapOptions":
        """How the study's map or a treatment's codebook is trained."""
        from screening_assets.mechanics.population import MapOptions
        from screening_assets.som import Training

        shape, restarts = (self.grid, self.restarts) if of == "study" else (None, self.treatment_restarts)
        training = Training(self.training, restarts, self.epochs, self.steps, self.decay)
        return MapOptions(
            shape=shape, topology=self.topology, toroidal=self.toroidal, scale=self.scale, training=training
        )
