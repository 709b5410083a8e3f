"""Reading the past from Prometheus, a page of a range query at a time."""

from collections.abc import Iterator
from json import JSONDecodeError
from typing import Any, NamedTuple

import httpx
import numpy as np
import pandas as pd

from motecast.service.errors import InvalidError
from motecast.service.prometheus.naming import id_of
from motecast.service.timeline.stamps import SECOND
from motecast.service.timeline.step import Step

# Prometheus refuses over 11,000 points a series, and a page holds every series at once.
STEPS_PER_PAGE = 1000


class RangeQuery(NamedTuple):
    url: str
    expression: str
    step: Step
    start: int
    end: int
    name: str | None = None  # for the results, in place of the metric's

    def pages(self) -> list[range]:
        """The stamps to evaluate, oldest first: the middle of each step, which stands best for its mean."""
        length = self.step.length
        stamps = range(self.start // length * length + length // 2, self.end, length)
        return [stamps[first : first + STEPS_PER_PAGE] for first in range(0, len(stamps), STEPS_PER_PAGE)]

    def fetch(self) -> Iterator[pd.DataFrame]:
        """For each page, its samples as `unique_id, ds, y`."""
        with httpx.Client(base_url=self.url, timeout=120, follow_redirects=True) as http:
            for page in self.pages():
                yield self._frame_of(self._results(http, page))

    def _results(self, http: httpx.Client, page: range) -> list[dict[str, Any]]:
        form = {
            "query": self.expression,
            "start": page[0] / SECOND,
            "end": page[-1] / SECOND,
            "step": page.step / SECOND,
        }
        place = http.base_url.copy_with(userinfo=b"")
        try:
            response = http.get("api/v1/query_range", params=form)  # type: ignore[arg-type]
            answer = response.json()
            if answer["status"] != "success":
                raise InvalidError(f"Prometheus refused the query: {answer['error']}")
            return list(answer["data"]["result"])
        except httpx.HTTPError as error:
            raise InvalidError(f"cannot reach Prometheus at {place}: {error}") from None
        except (KeyError, TypeError, JSONDecodeError):
            raise InvalidError(f"{place} answered {response.status_code}, and not as Prometheus does") from None

    def _frame_of(self, results: list[dict[str, Any]]) -> pd.DataFrame:
        results = [result for result in results if "values" in result]  # native histograms have none
        renamed = {"__name__": self.name} if self.name else {}
        ids = [id_of(result["metric"] | renamed) for result in results]
        if len(set(ids)) < len(ids):
            raise InvalidError(f"under the name {self.name}, several results would be one series; leave --id out")
        samples = np.array([sample for result in results for sample in result["values"]], np.float64).reshape(-1, 2)
        frame = pd.DataFrame(
            {
                "unique_id": np.repeat(np.array(ids, object), [len(result["values"]) for result in results]),
                "ds": pd.to_datetime(np.rint(1000 * samples[:, 0]).astype(np.int64), unit="ms", utc=True),
                "y": samples[:, 1],
            }
        )
        return frame[np.isfinite(samples[:, 1])]
