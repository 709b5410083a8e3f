"""Limits on input, set well above real use. docs/api.md lists them."""

MAX_BODY_BYTES = 32 * 2**20
MAX_ROWS = 200_000
MAX_ID_LENGTH = 512
MAX_BATCH_FORECASTS = 10_000
MAX_FORECAST_NUMBERS = 5_000_000
MAX_QUANTILES = 99
MAX_PAGE = 1000
MAX_CYCLE = 10_000_000
MAX_MAGNITUDE = 1e100
MAX_TARGETS = 32
MAX_COVARIATES = 32  # each level of a category but one counts
MAX_NAME_LENGTH = 200
MAX_ROWS_PER_STEP = 1_000_000
MAX_FILLED_STEPS = 1_000_000  # by gaps=zero, in the log
MAX_FORECAST_STEPS = 1_000_000  # over all the series and targets of one call
MAX_SERIES_FORECAST_STEPS = 32_768  # horizon times targets
