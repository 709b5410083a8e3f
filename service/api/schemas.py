"""The options that calls take. Observations are read by hand, for speed and so that each row stands alone."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from motecast.models.limits import MAX_HORIZON
from motecast.models.noise import PATHS
from motecast.service.errors import InvalidError, quoted
from motecast.service.limits import MAX_BATCH_FORECASTS, MAX_COVARIATES, MAX_PAGE, MAX_QUANTILES
from motecast.service.prometheus.naming import DEFAULT_STEP
from motecast.service.series.answers import DECILES, Breach, Forecast
from motecast.service.series.futures import Assumed
from motecast.service.series.horizons import parse_horizon
from motecast.service.series.outlook import Question
from motecast.service.timeline.step import Step

Model = TypeVar("Model", bound=BaseModel)
Horizon = Annotated[
    Any,
    PlainValidator(parse_horizon),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 1, "maximum": MAX_HORIZON}, {"type": "string"}]}),
    Field(description="Steps, or a duration such as 36h, 7d or 3M."),
]
Levels = Annotated[
    tuple[Annotated[float, Field(gt=0, lt=1)], ...],
    BeforeValidator(lambda given: given.split(",", MAX_QUANTILES) if isinstance(given, str) else given),
    Field(min_length=1, max_length=MAX_QUANTILES),
]
Value = Annotated[float, Field(strict=True)] | Annotated[bool, Field(strict=True)] | str
_AHEAD = Field(max_length=4 * MAX_HORIZON, fail_fast=True)
Values = Annotated[list[Value | None], _AHEAD]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_the_options(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise InvalidError(f"the body is {quoted(given)}; give a JSON object")
        if unknown := given.keys() - cls.model_fields.keys():
            raise InvalidError(f"{quoted(min(unknown))} is not an option here; they are {', '.join(cls.model_fields)}")
        if isinstance(future := given.get("future"), dict) and len(future) > MAX_COVARIATES:  # before each is read
            raise InvalidError(f"future has {len(future):,} covariates, and the limit is {MAX_COVARIATES}")
        return given


class ForecastQuery(Options):
    horizon: Horizon = 24
    quantiles: Levels = DECILES
    aggregate: Literal["sum"] | None = Field(
        default=None, description="Forecast the horizon's total instead of each step."
    )
    paths: int = Field(default=0, ge=0, le=PATHS, description="How many raw sample paths to include.")
    format: Literal["json", "csv"] | None = Field(default=None, description="By default as the Accept header says.")

    def question(self, future: Assumed | None = None, among: int = 1) -> Question:
        is_total = self.aggregate == "sum"
        numbers = 1 if is_total else len(self.quantiles) + self.paths
        return Question(self.horizon, Forecast(self.quantiles, is_total, self.paths), future or {}, among, numbers)


class WithFuture(Options):
    future: dict[str, Values | Value] = Field(
        default={},
        max_length=MAX_COVARIATES,
        description="For each covariate, a value for each step, or one for all.",
    )


class ForecastRequest(ForecastQuery, WithFuture):
    pass


class BatchForecastRequest(ForecastQuery):
    ids: list[str] = Field(min_length=1, max_length=MAX_BATCH_FORECASTS)


class BreachQuery(Options):
    horizon: Horizon = 24
    above: float | None = None
    below: float | None = None
    target: str = Field(default="", description="Which target, in a series with several.")

    @model_validator(mode="after")
    def _has_threshold(self) -> Self:
        if self.above is None and self.below is None:
            raise InvalidError("give a threshold as above or below")
        return self

    def question(self, future: Assumed | None = None) -> Question:
        return Question(self.horizon, Breach(self.above, self.below, self.target), future or {})


class BreachRequest(BreachQuery, WithFuture):
    pass


class PlannedFuture(Options):
    future: dict[str, Values] = Field(min_length=1, max_length=MAX_COVARIATES)
    t: Annotated[list[str | float], _AHEAD] | None = Field(
        default=None, description="By default the steps after the newest observation."
    )


class RemoteWriteQuery(Options):
    step: Annotated[Any, PlainValidator(Step.parse), WithJsonSchema({"type": "string"})] = Field(
        default=str(DEFAULT_STEP), validate_default=True, description="The step of the series that it makes."
    )


class PageQuery(Options):
    prefix: str = ""
    cursor: str | None = Field(default=None, description="From the previous page.")
    limit: int = Field(default=100, ge=1, le=MAX_PAGE)


class TimelineQuery(Options):
    limit: int = Field(default=500, ge=1, le=4096, description="Steps.")
    target: str = Field(default="", description="Which target, in a series with several; by default the first.")


class RemovalQuery(Options):
    start: str = Field(description="The stamp of the first observation to remove.")
    end: str | None = Field(default=None, description="That of the last; by default the same.")


class HistoryQuery(Options):
    limit: int | None = Field(default=None, ge=1, description="Only this many of the newest rows.")
    format: Literal["json", "csv"] | None = None


def validated(model: type[Model], content: Any) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise InvalidError.of(error.errors()) from None
