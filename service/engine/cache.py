"""The series that this worker saw last. Every use is checked against the stored version."""

from collections import OrderedDict

from motecast.service.series.record import Series

_OVERHEAD_BYTES = 1500


def _size_of(series: Series) -> int:
    return _OVERHEAD_BYTES + (series.progress.state.buffer.nbytes if series.progress else 0)


class SeriesCache:
    def __init__(self, capacity_bytes: int) -> None:
        self._room = capacity_bytes
        self._series = OrderedDict[str, Series]()

    def get(self, series_id: str) -> Series:
        """The cached series, or a blank one."""
        return self._series.get(series_id) or Series(series_id)

    def put(self, series: Series) -> None:
        self.drop(series.id)
        if series.version and not series.is_damaged:
            self._series[series.id] = series
            self._room -= _size_of(series)
        while self._room < 0:
            self._room += _size_of(self._series.popitem(last=False)[1])

    def drop(self, series_id: str) -> None:
        if series := self._series.pop(series_id, None):
            self._room += _size_of(series)
