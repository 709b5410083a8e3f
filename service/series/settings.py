"""What a user may declare about a series. None of it is needed for a first forecast."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from motecast.service.errors import InvalidError, quoted
from motecast.service.limits import MAX_COVARIATES, MAX_CYCLE, MAX_NAME_LENGTH, MAX_SERIES_FORECAST_STEPS
from motecast.service.series.horizons import parse_horizon, steps_in
from motecast.service.timeline.holidays import canonical_place
from motecast.service.timeline.step import Step
from motecast.service.timeline.zones import UTC, canonical_zone


def _split(given: object) -> object:
    """A list as the command line gives it: with commas, or `none`."""
    if not isinstance(given, str):
        return given
    return [part for part in given.split(",", 2 * MAX_COVARIATES) if part not in ("", "none")]


def _checked_horizon(given: object) -> int | str:
    horizon = parse_horizon(given)
    return horizon if isinstance(horizon, int) else str(horizon)


Cycles = Annotated[
    tuple[Annotated[int, Field(ge=2, le=MAX_CYCLE)], ...],
    Field(max_length=3),
    BeforeValidator(_split),
    AfterValidator(lambda cycles: tuple(sorted(set(cycles)))),
]
Names = Annotated[tuple[str, ...], Field(max_length=MAX_COVARIATES), BeforeValidator(_split)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    freq: Annotated[str, AfterValidator(lambda text: str(Step.parse(text)))] | None = Field(
        default=None, description="The step, such as 5min, h, D, B, W, M, Q or Y. Inferred by default."
    )
    timezone: Annotated[str, AfterValidator(canonical_zone)] = Field(
        default=UTC, description="The IANA zone that days and weeks follow, and that stamps without a zone are in."
    )
    cycles: Cycles | None = Field(default=None, description="Up to three, in steps, or none. Default: the calendar's.")
    kind: Literal["gauge", "count", "counter"] = Field(
        default="gauge",
        description="A count is forecast in whole numbers from zero up, and a counter as its increase per step.",
    )
    lower: float | None = Field(default=None, description="No forecast goes below this.")
    upper: float | None = Field(default=None, description="No forecast goes above this.")
    gaps: Literal["missing", "zero"] = Field(default="missing", description="What a step without a row means.")
    aggregate: Literal["sum", "mean", "last"] | None = Field(
        default=None, description="How several events in one step are combined."
    )
    holidays: Annotated[str, BeforeValidator(canonical_place)] | None = Field(
        default=None,
        description="A country, or country and region, such as US or DE-BY, whose holidays are a covariate.",
    )
    past_covariates: Names = Field(default=(), description="Covariates whose future is never known.")
    future_covariates: Names = Field(default=(), description="Covariates whose future every forecast must have.")
    alert_above: float | None = Field(
        default=None, description="Export the probability of reaching this to Prometheus."
    )
    alert_below: float | None = Field(default=None, description="Likewise, for falling to this.")
    alert_horizon: Annotated[int | str, BeforeValidator(_checked_horizon)] = Field(
        default=24, description="Within this many steps, or this duration."
    )
    model: str = Field(
        default="default", max_length=4096, description="A name under --models; for a file, a model's folder."
    )

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.lower is not None and self.upper is not None and self.lower > self.upper:
            raise InvalidError(f"lower ({self.lower}) is above upper ({self.upper})")
        if self.alert_above is not None and self.alert_below is not None and self.alert_below >= self.alert_above:
            raise InvalidError(f"alert_below ({self.alert_below}) must be under alert_above ({self.alert_above})")
        if self.kind == "count" and any(bound and bound % 1 for bound in (self.lower, self.upper)):
            raise InvalidError("the bounds of a count must be whole numbers")
        if both := set(self.past_covariates) & set(self.future_covariates):
            raise InvalidError(f"{min(both)!r} is in both past_covariates and future_covariates")
        if self.kind == "counter" and self.gaps == "zero":
            raise InvalidError("a counter spreads its increase over a gap, so gaps=zero does not apply to it")
        return self

    @cached_property
    def step(self) -> Step | None:
        return Step.parse(self.freq) if self.freq else None

    def check_alert_horizon(self, inferred: Step | None, targets: int) -> None:
        """Not a validator, because stored settings must still load after the step has been inferred anew."""
        horizon, step = parse_horizon(self.alert_horizon), self.step or inferred
        try:
            steps = steps_in(horizon, step) if step else horizon if isinstance(horizon, int) else 1
        except InvalidError as error:
            raise InvalidError(f"alert_horizon: {error}") from None
        if steps * targets > MAX_SERIES_FORECAST_STEPS:
            raise InvalidError(
                f"alert_horizon: {steps:,} steps times {targets} targets is over the limit of "
                f"{MAX_SERIES_FORECAST_STEPS:,}; shorten it"
            )

    def changed(self, changes: object) -> Self:
        """These settings with some replaced. None restores a default."""
        if not isinstance(changes, dict):
            raise InvalidError(
                f'the settings are {quoted(changes)}; give an object like {{"timezone": "Europe/Berlin"}}'
            )
        known = type(self).model_fields
        if unknown := [name for name in changes if name not in known]:
            raise InvalidError(f"{quoted(unknown[0])} is not a setting; the settings are {', '.join(known)}")
        merged = self.model_dump(exclude_defaults=True) | changes
        try:
            new = self.model_validate({name: value for name, value in merged.items() if value is not None})
        except ValidationError as error:
            raise InvalidError.of(error.errors()) from None
        if any(len(name) > MAX_NAME_LENGTH for name in (*new.past_covariates, *new.future_covariates)):
            raise InvalidError(f"the name of a covariate has up to {MAX_NAME_LENGTH} characters")
        return new
