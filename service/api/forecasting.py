"""The calls that answer from sample paths."""

from fastapi import APIRouter, Request, Response

from motecast.service.api import metrics
from motecast.service.api.exchange import (
    csv_response,
    engine_of,
    from_body,
    from_query,
    json_response,
    series_id_of,
    wants_csv,
)
from motecast.service.api.openapi import described
from motecast.service.api.schemas import (
    BatchForecastRequest,
    BreachQuery,
    BreachRequest,
    ForecastQuery,
    ForecastRequest,
)
from motecast.service.engine.running import compute
from motecast.service.errors import InvalidError, MotecastError, TooLargeError, UnavailableError
from motecast.service.series.outlook import Answer, Question
from motecast.service.tables.writer import forecast_lines

router = APIRouter(tags=["forecasts"])

_LONG_CSV_NUMBERS = 5000


async def _ask(request: Request, question: Question) -> Answer:
    answer = await engine_of(request).ask(series_id_of(request), question)
    metrics.FORECASTS.inc()
    return answer


async def _forecast(request: Request, options: ForecastQuery, question: Question) -> Response:
    answer = await _ask(request, question)
    if wants_csv(request, options.format):
        lines = forecast_lines([(series_id_of(request), answer)])
        numbers = len(answer["t"]) * len(answer.get("targets", [0])) * question.numbers
        return await compute(lambda: csv_response(lines), is_long=numbers > _LONG_CSV_NUMBERS)
    return json_response(answer)


@router.get("/v1/series/{id}/forecast", openapi_extra=described(query=ForecastQuery))
async def forecast(request: Request) -> Response:
    """The mean and quantiles of each step after the newest observation."""
    options = from_query(ForecastQuery, request)
    return await _forecast(request, options, options.question())


@router.post("/v1/series/{id}/forecast", openapi_extra=described(body=ForecastRequest))
async def forecast_with_future(request: Request) -> Response:
    """The same, given the future of some covariates. It changes nothing, so it serves for what-ifs."""
    options = await from_body(ForecastRequest, request)
    return await _forecast(request, options, options.question(options.future))


@router.get("/v1/series/{id}/breach", openapi_extra=described(query=BreachQuery))
async def breach(request: Request) -> Response:
    """The probability that the series reaches a threshold within the horizon, and when."""
    return json_response(await _ask(request, from_query(BreachQuery, request).question()))


@router.post("/v1/series/{id}/breach", openapi_extra=described(body=BreachRequest))
async def breach_with_future(request: Request) -> Response:
    """The same, given the future of some covariates."""
    options = await from_body(BreachRequest, request)
    return json_response(await _ask(request, options.question(options.future)))


@router.post("/v1/forecasts", openapi_extra=described(series=False, body=BatchForecastRequest))
async def forecast_many(request: Request) -> Response:
    """Forecasts of many series. One that cannot be forecast is listed under errors."""
    options = await from_body(BatchForecastRequest, request)
    ids = list(dict.fromkeys(options.ids))
    question = options.question(among=len(ids))
    if isinstance(question.horizon, int):  # or the refusal would wait for every series to be loaded
        question.check_size(question.horizon)
    forecasts, errors = {}, {}
    for series_id, answer in zip(ids, await engine_of(request).ask_many(ids, question), strict=True):
        if isinstance(answer, UnavailableError | TooLargeError):
            raise answer
        if isinstance(answer, MotecastError):
            errors[series_id] = str(answer)
        else:
            forecasts[series_id] = answer
    metrics.FORECASTS.inc(len(forecasts))
    if not wants_csv(request, options.format):
        return await compute(lambda: json_response({"forecasts": forecasts, "errors": errors}), is_long=len(ids) > 100)
    if errors:
        raise InvalidError(
            f"{len(errors)} series cannot be forecast, which CSV cannot show: {next(iter(errors.values()))}"
        )
    return await compute(lambda: csv_response(forecast_lines(forecasts.items())), is_long=True)
