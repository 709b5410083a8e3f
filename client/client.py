"""The client."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self
from urllib.parse import quote

import httpx
import pandas as pd

from motecast.client import frames, transport, uploads
from motecast.client.transport import RequestError
from motecast.client.uploads import ID, TIME, Receipt

DEFAULT_URL = "http://127.0.0.1:8000"
_IDS_PER_REQUEST = 200

Future = pd.DataFrame | Mapping[str, Any]


def _path(series_id: str, call: str = "") -> str:
    # Dots too, or an id such as .. would be resolved as part of the path.
    return f"/v1/series/{quote(series_id, safe='').replace('.', '%2E')}{call}"


def _future_of(future: Future | None) -> dict[str, Any]:
    """Columns or lists give a value for each step, and anything else one for all."""
    ordered = future.sort_values(TIME, kind="stable") if isinstance(future, pd.DataFrame) and TIME in future else future
    given = {} if ordered is None else {str(name): values for name, values in ordered.items() if name not in (ID, TIME)}
    return {name: uploads.cells_of(pd.Series(v)) if pd.api.types.is_list_like(v) else v for name, v in given.items()}


class Client:
    """A connection to a Motecast server. Calls are retried through outages, and never applied twice.

    >>> with Client() as motecast:
    ...     motecast.observe(sales)  # unique_id, ds, y
    ...     motecast.forecast(["north", "south"], horizon=14)

    `api_key` is by default the variable MOTECAST_API_KEY, or else MOTECAST_READ_KEY. Other keyword arguments, such
    as `headers` or `verify`, go to `httpx.Client`.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float = 120,
        retries: int = 6,
        **options: Any,
    ) -> None:
        headers = httpx.Headers(transport.credentials(api_key))
        headers.update(options.pop("headers", None))
        self._http = httpx.Client(base_url=url, timeout=timeout, headers=headers, **options)
        self._retries = retries

    @property
    def has_key(self) -> bool:
        return "Authorization" in self._http.headers

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(
        self, method: str, path: str, body: Mapping[str, Any] | bytes | None = None, **query: Any
    ) -> dict[str, Any]:
        content = uploads.encoded(body) if isinstance(body, Mapping) else body
        return transport.send(
            self._http, self._retries, method, path, content, {k: v for k, v in query.items() if v is not None}
        )

    def _ask(self, series_id: str, call: str, body: Mapping[str, Any], future: Future | None) -> dict[str, Any]:
        """A call that takes a future by steps. If the future has times, they must be those steps'."""
        answer = self._call("POST", _path(series_id, call), {**body, "future": _future_of(future)})
        if isinstance(future, pd.DataFrame) and TIME in future:
            given = pd.DatetimeIndex(future[TIME]).sort_values()[: len(answer["t"])]
            due = pd.DatetimeIndex(
                [
                    pd.Timestamp(t).tz_convert("UTC") if given.tz else pd.Timestamp(t).tz_localize(None)
                    for t in answer["t"]
                ]
            )
            if (given != due).any():
                step = int((given != due).argmax())
                raise ValueError(f"the future has {given[step]} where the forecast has {answer['t'][step]}")
        return answer

    def observe(
        self,
        data: "pd.DataFrame | pd.Series[Any]",
        series_id: str | None = None,
        *,
        targets: Sequence[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        defaults: Mapping[str, Any] | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Receipt:
        """Post observations of any number and in any order. They go oldest first, in parts.

        Parameters
        ----------
        data
            A frame with `unique_id`, `ds` and `y`, or a Series indexed by time. A column `event_id` tells events
            apart, and every other column is a covariate.
        series_id
            The id for all rows, in place of `unique_id` or the Series' name.
        targets
            The columns to forecast together, in place of `y`.
        settings, defaults
            Applied first, to each series and to each new one. A new series takes the zone that `ds` is in.
        progress
            Called with the number of rows in each part, once it is stored.
        """
        frame, receipt = uploads.long_frame(data, series_id), Receipt()
        given = {"settings": settings, "defaults": uploads.zone_of(frame) | dict(defaults or {})}
        for body, labels in uploads.requests_for(frame, targets, given):
            try:
                receipt.add(self._call("POST", "/v1/observations", body), labels)
            except RequestError as error:
                if "rejected" not in error.answer:
                    raise
                receipt.add(error.answer, labels)
            if progress:
                progress(len(labels))
        if receipt.rejected and len(receipt.rejected) == len(frame):
            warnings.warn(f"every row was rejected; the first because {receipt.rejected[0][1]}", stacklevel=2)
        return receipt

    def forecast(
        self,
        ids: str | Iterable[str],
        horizon: int | str = 24,
        *,
        quantiles: Sequence[float] | None = None,
        future: Future | None = None,
        total: bool = False,
    ) -> pd.DataFrame:
        """Forecasts as `unique_id, cutoff, ds, mean` and a column a quantile, with times in UTC.

        `horizon` is steps or a duration such as "7d". `future` gives covariates, for a single series. With `total`,
        each series has one row, for the sum over the horizon. Caveats are in the frame's `attrs["notes"]`.
        """
        body = {"horizon": horizon, "aggregate": "sum" if total else None}
        body |= {} if quantiles is None else {"quantiles": list(quantiles)}  # type: ignore[dict-item]
        if isinstance(ids, str):
            return frames.forecast_frame({ids: self._ask(ids, "/forecast", body, future)})
        if future is not None:
            raise ValueError("a future belongs to one series; give one id, or store each series' future with plan()")
        wanted, answers = list(ids), dict[str, Any]()
        for start in range(0, len(wanted), _IDS_PER_REQUEST):
            answer = self._call("POST", "/v1/forecasts", body | {"ids": wanted[start : start + _IDS_PER_REQUEST]})
            if answer["errors"]:
                raise RequestError(422, {"detail": next(iter(answer["errors"].values())), "errors": answer["errors"]})
            answers |= answer["forecasts"]
        return frames.forecast_frame(answers)

    def paths(
        self, series_id: str, horizon: int | str = 24, *, count: int = 512, future: Future | None = None
    ) -> pd.DataFrame:
        """Sample paths: a row a step and a column a path, under each target's name if there are several."""
        body = {"horizon": horizon, "paths": count}
        return frames.paths_frame(self._ask(series_id, "/forecast", body, future))

    def breach(
        self,
        series_id: str,
        horizon: int | str = 24,
        *,
        above: float | None = None,
        below: float | None = None,
        target: str = "",
        future: Future | None = None,
    ) -> dict[str, Any]:
        """The `probability` and `likely_time` of reaching a threshold."""
        body = {"horizon": horizon, "above": above, "below": below, "target": target}
        return self._ask(series_id, "/breach", body, future)

    def plan(self, series_id: str, future: Future) -> None:
        """Store the future of some covariates: at the times in `ds`, or else from the next step."""
        future = pd.DataFrame(future).sort_values(TIME, kind="stable") if TIME in future else future
        times = {"t": uploads.times_of(pd.Series(future[TIME]))} if TIME in future else {}
        self._call("PUT", _path(series_id, "/future"), {"future": _future_of(future)} | times)

    def history(self, series_id: str, *, limit: int | None = None) -> pd.DataFrame:
        """The kept observations, in the form that `observe` takes."""
        return frames.history_frame(series_id, self._call("GET", _path(series_id, "/observations"), limit=limit))

    def drift(self, series_id: str) -> dict[str, Any]:
        return self._call("GET", _path(series_id, "/drift"))

    def configure(self, series_id: str, **settings: Any) -> dict[str, Any]:
        """Change some settings; None restores a default. Returns the summary."""
        return self._call("PUT", _path(series_id), settings)

    def describe(self, series_id: str) -> dict[str, Any]:
        return self._call("GET", _path(series_id))

    def delete(self, series_id: str) -> None:
        self._call("DELETE", _path(series_id))

    def series(self, prefix: str = "") -> pd.DataFrame:
        """The summary of every series whose id starts with `prefix`, a row each."""
        summaries, cursor = [], None
        while True:
            page = self._call("GET", "/v1/series", prefix=prefix, cursor=cursor, limit=1000)
            summaries += page["series"]
            if (cursor := page["cursor"]) is None:
                return pd.DataFrame(summaries) if summaries else pd.DataFrame({"id": []})
