"""The receiver for Prometheus' remote write."""

from fastapi import APIRouter, Request, Response

from motecast.service.api import metrics
from motecast.service.api.exchange import engine_of, from_query, json_response, parsed_body
from motecast.service.api.observing import deliver_all
from motecast.service.api.openapi import described
from motecast.service.api.schemas import RemoteWriteQuery
from motecast.service.errors import InvalidError, UnsupportedError, quoted
from motecast.service.prometheus.naming import settings_of
from motecast.service.prometheus.remote_write import parse_write
from motecast.service.series.delivery import checked_id

router = APIRouter(tags=["observations"])


def _is_version_2(request: Request) -> bool:
    headers = request.headers
    return "write.v2" in headers.get("content-type", "") or headers.get(
        "x-prometheus-remote-write-version", ""
    ).startswith("2")


def _is_usable(series_id: str) -> bool:
    try:
        return bool(checked_id(series_id))
    except InvalidError:
        return False


@router.post("/api/v1/write", status_code=204, openapi_extra=described(series=False, query=RemoteWriteQuery))
async def remote_write(request: Request) -> Response:
    """Prometheus remote write 1.0. Samples are averaged into `step`.

    If some cannot be taken the rest are, and the answer is 400, which Prometheus logs and does not resend.
    """
    if _is_version_2(request):
        raise UnsupportedError("remote write 2.0 is not supported; send prometheus.WriteRequest")
    engine, query = engine_of(request), from_query(RemoteWriteQuery, request)
    deliveries = await parsed_body(request, parse_write, is_long=len(request.scope["body"]) > 8192)
    cap = request.app.state.config.remote_write_series
    refused = {
        key: "its name and labels are too long for an id, or not printable" for key in deliveries if not _is_usable(key)
    }
    new = await engine.missing([series_id for series_id in deliveries if series_id not in refused])
    admitted = await engine.admit(new, cap)
    full = f"remote write has made its {cap:,} series; send fewer, or raise --remote-write-series"
    refused |= dict.fromkeys(set(new) - set(admitted), full)

    taken = {series_id: delivery for series_id, delivery in deliveries.items() if series_id not in refused}
    receipt = await deliver_all(engine, taken, {key: settings_of(key, query.step) for key in admitted})
    for series_id, reason in refused.items():
        receipt.reject(deliveries[series_id].positions, f"{quoted(series_id)}: {reason}")
    metrics.count_observations(receipt)
    if receipt.rejected:
        return json_response(
            {"detail": f"{len(receipt.rejected)} samples were not taken; {receipt.rejected[-1][1]}"}, 400
        )
    return Response(status_code=204)
