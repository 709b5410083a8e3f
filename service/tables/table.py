"""What a file holds, once it has been read."""

from dataclasses import dataclass, field

from motecast.service.series.delivery import Delivery


@dataclass(frozen=True)
class TableSeries:
    id: str
    history: Delivery  # its positions are the file's data rows, counted from 0


@dataclass(frozen=True)
class Table:
    series: list[TableSeries]
    rejections: list[tuple[int, str]] = field(default_factory=list)  # data row, and reason
