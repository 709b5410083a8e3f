"""Limits on input, set well above real use. docs/api.md lists them."""

MAX_HEAD_BYTES = 64 * 1024
MAX_BODY_BYTES = 32 * 2**20
MAX_BODY_VALUES = 4_000_000  # in JSON or CSV
MAX_CONTAINERS = 1_000_000  # JSON's lists and objects
MAX_NESTING = 200  # the JSON parser's own
MAX_COLUMNS = 5000  # of a posted table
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

LARGE_BODY_BYTES = 64 * 1024  # parsing more than this would hold up other requests
MAX_BYTES_IN_FLIGHT = 3 * MAX_BODY_BYTES  # of bodies, in one worker
MAX_STALL_SECONDS = 10
MIN_UPLOAD_RATE = 8 * 1024  # bytes a second
