"""What a user may say about a file's layout. A clean file needs none of it."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Names = Annotated[tuple[str, ...], BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given)]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]

NONE = "none"  # in place of a column's name


class TableOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id_column: Names = Field(
        default=(), description="The column of series ids, several to join with /, or none. Default: unique_id."
    )
    time_column: Names = Field(
        default=(), max_length=2, description="The column of times, or two: date,time. Default: ds, or the only one."
    )
    value_column: Names = Field(default=(), description="The columns to forecast. Default: y, or in a wide file all.")
    covariates: Names = Field(default=(), description="The columns that help to forecast, or none.")
    multivariate: bool = Field(default=False, description="Make the value columns the targets of one series.")
    event_id_column: str | None = Field(default=None, description="The column that tells events with one time apart.")
    date_order: DateOrder | None = Field(default=None, description="How to read a date such as 01/02/2024.")
    decimal: DecimalMark | None = Field(default=None, description="The decimal mark, for a number such as 1,234.")
    sheet: str | None = Field(default=None, description="The sheet of a workbook, by name or by number from 1.")
    encoding: str = Field(
        default="utf-8-sig", pattern="^[ -~]+$", description="Of a text file, such as cp1252 or utf-16. Default: UTF-8."
    )
    header_line: int | None = Field(
        default=None, ge=1, le=10**9, description="The line that names the columns, from 1."
    )
    column_names: Names = Field(default=(), description="Names for all the columns, where the file has no header.")


_FLAG = re.compile(f"--({'|'.join(TableOptions.model_fields).replace('_', '-')})( |$)")


def worded_for_query(message: str) -> str:
    """Messages name an option as `--date-order dmy`, which in a request is `date_order=dmy`."""
    return _FLAG.sub(lambda flag: f"{flag[1].replace('-', '_')}={'' if flag[2] else 'true'}", message)
