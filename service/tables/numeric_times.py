"""Times written as one number: years, YYYYMMDD and its kin, a spreadsheet's days, or epoch units."""

import numpy as np
import pandas as pd

from motecast.models.arrays import Floats, Integers
from motecast.service.timeline.stamps import DAY, HOUR, MINUTE, SECOND

UNREADABLE = np.iinfo(np.int64).min
EPOCH_NUMBERS = "epoch numbers"

_SPREADSHEET_DAYS = "spreadsheet day numbers"
_SPREADSHEET_EPOCH = 25_569  # the number of 1970-01-01
_PACKED = "YYYYMMDDhhmmss"


def _packed(numbers: Floats, digits: int) -> Integers:
    fits = (numbers % 1 == 0) & (numbers >= 10 ** (digits - 1)) & (numbers < 10**digits)
    full = np.where(fits, numbers, 0).astype(np.int64) * 10 ** (14 - digits) + {4: 101, 6: 1}.get(digits, 0) * 10**6
    hour, minute, second = full // 10**4 % 100, full // 100 % 100, full % 100
    codes, dates = pd.factorize(full // 10**6)
    days = pd.to_datetime(dates.astype(str), format="%Y%m%d", errors="coerce").to_numpy("M8[us]").view(np.int64)[codes]
    fits &= (days != UNREADABLE) & (hour < 24) & (minute < 60) & (second < 60)
    return np.where(fits, days + hour * HOUR + minute * MINUTE + second * SECOND, UNREADABLE)


def stamps_of(numbers: Floats, form: str | None) -> Integers:
    """Epoch numbers are instants, and the other forms wall-clock times."""
    numbers = np.where(np.abs(numbers) < 9e18, numbers, 0.0)
    if form == _SPREADSHEET_DAYS:
        seconds = np.rint((numbers.clip(0, 1e5) - _SPREADSHEET_EPOCH) * (DAY / SECOND))
        # Five decimals, as spreadsheets often show, are only good to a second.
        seconds = np.where((seconds + 1) % 60 <= 2, np.rint(seconds / 60) * 60, seconds)
        return np.where((numbers >= 1e4) & (numbers < 1e5), seconds.astype(np.int64) * SECOND, UNREADABLE)
    if form and form != EPOCH_NUMBERS:
        return _packed(numbers, len(form))
    size = np.abs(numbers)
    unit = np.select([size < 1e11, size < 1e14, size < 1e17], [SECOND, 1000, 1], 0.001)
    return np.where(size >= 1e8, np.rint(numbers * unit).astype(np.int64), UNREADABLE)


def form_of(numbers: Floats) -> str | None:
    """The form that most of a column's numbers have, if any."""
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return None
    typical = float(np.sort(np.abs(numbers))[len(numbers) // 2])
    digits = len(f"{typical:.0f}")
    is_packed = digits in range(4, 15, 2) and (1500 if digits < 10 else 1990) <= typical / 10 ** (digits - 4) < 2200
    if is_packed and (_packed(numbers, digits) != UNREADABLE).mean() > 0.7:
        return _PACKED[:digits]
    return EPOCH_NUMBERS if typical >= 1e8 else _SPREADSHEET_DAYS if 2e4 <= typical < 7e4 else None
