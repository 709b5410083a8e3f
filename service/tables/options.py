"""What a user may say about a file's layout. A clean file needs none of it."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Names = Annotated[tuple[str, ...], BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given)]


class TableOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id_column: str | None = Field(None, description="The column of series ids in a long file. Default: unique_id.")
    time_column: str | None = Field(None, description="The column of times. Default: ds, t, or the first column.")
    value_column: Names = Field(default=(), description="The columns to forecast. Default: y, or in a wide file all.")
