"""What an import says: before it sends, and after."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from urllib.parse import quote

import numpy as np

from motecast.client import Receipt
from motecast.service.errors import MotecastError
from motecast.service.series.rows import LOCAL
from motecast.service.series.settings import Settings
from motecast.service.tables.table import TableSeries
from motecast.service.timeline.inference import infer_step
from motecast.service.timeline.stamps import format_wall_times

_MOST_SHOWN = 10


def _line_of(series: TableSeries, settings: Settings) -> str:
    history, stamps = series.history, np.unique(series.history.stamps)
    inferred = infer_step(stamps[-2048:], "UTC", business_days=settings.gaps == "missing") if len(stamps) > 1 else None
    first, last = format_wall_times(stamps[[0, -1]])
    zone = settings.timezone if (history.tags & LOCAL).any() else "UTC"
    values = np.concatenate(list(history.targets.values()))
    given = values[~np.isnan(values)]
    facts = [
        f"{len(history.stamps):,} rows from {first} to {last} ({zone})",
        f"step {settings.step or inferred or 'unknown'}",
    ]
    facts += [f"values {given.min():g} to {given.max():g}"] if len(given) else []
    facts += [f"{len(values) - len(given):,} missing"] if len(given) < len(values) else []
    facts += [f"{len(series.future.stamps):,} rows of planned future"] if series.future else []
    return f"  {series.id}: {', '.join(facts)}"


def preview(series: Sequence[TableSeries], settings: Settings) -> Iterator[str]:
    yield f"Settings: {', '.join(f'{k}={v}' for k, v in settings.model_dump(exclude_unset=True).items()) or 'none'}"
    yield f"{len(series):,} series, {sum(len(each.history.stamps) for each in series):,} rows:"
    yield from (_line_of(each, settings) for each in series[:_MOST_SHOWN])
    if len(series) > _MOST_SHOWN:
        yield f"  and {len(series) - _MOST_SHOWN:,} more"
    yield "Nothing was sent."


class Tally:
    """Receipts added up, in memory that does not grow with the rows rejected."""

    def __init__(self, place_of: Callable[[Hashable], str]) -> None:
        self._place_of = place_of
        self._counts, self._reasons, self._first_places = Counter[str](), Counter[str](), dict[str, str]()
        self._notes: list[str] = []

    def add(self, receipt: Receipt) -> None:
        self._counts.update(accepted=receipt.accepted, duplicates=receipt.duplicates, corrected=receipt.corrected)
        for label, reason in receipt.rejected:
            self._reasons[reason] += 1
            if reason not in self._first_places:
                self._first_places[reason] = self._place_of(label)
        self._notes = list(dict.fromkeys(self._notes + receipt.notes))[:_MOST_SHOWN]

    def warnings(self) -> Iterator[str]:
        yield from self._notes
        for reason, count in self._reasons.most_common(_MOST_SHOWN):
            yield f"Rejected {count:,} row{'s' * (count > 1)}, the first {self._first_places[reason]}: {reason}."

    def summary(self, ids: Sequence[str], url: str, needs_key: bool) -> str:
        if not self._counts.total():
            raise MotecastError("nothing was imported")
        counts = ", ".join(
            f"{count:,} {name}" for name, count in [*self._counts.items(), ("rejected", self._reasons.total())]
        )
        example = f"{url.rstrip('/')}/v1/series/{quote(ids[0], safe='')}/forecast"
        header = ' -H "Authorization: Bearer $MOTECAST_API_KEY"' if needs_key else ""
        return f"{len(ids):,} series: {counts}. Try:\n  curl '{example}'{header}"
