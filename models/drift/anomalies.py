"""The anomaly score: how surprising a value is, and above all how far it breaks the series' own records.

Real series are surprising all the time, so a score by surprise alone pages for ever. A record can be broken only now
and then, and once it is, the same again is no longer news.
"""

import numpy as np

from motecast.models.arrays import Record
from motecast.models.kernels import kernel

THRESHOLD = 0.5
_FEWEST = 30
_MEMORY = 30_000  # steps, over which a record fades

# What has records: the value, two running means of it, and the forecast's miss with a running mean of its size.
_RATES = (1.0, 1 / 6, 1 / 40, 1.0, 1 / 10)
_VALUE_TRACKS = 3
_WEIGHTS = (14.0, 7.0, 7.0, 2.5, 2.5)

RECORDS = np.dtype([("count", "i8"), ("quiet", "i8"), *((name, "f8", len(_RATES)) for name in ("now", "low", "high"))])


@kernel
def score(records: Record, value: float, miss: float, surprise: float) -> float:
    """From 0 to 1. `miss` is in the value's units and `surprise` in standard deviations."""
    records.count += 1
    records.quiet += 1
    excess = 0.0
    if records.quiet == 1:  # the forecast after an anomaly hedges, so its miss is no news
        miss = 0.0
    for i, rate in enumerate(_RATES):
        shown = value if i < _VALUE_TRACKS else miss if rate == 1 else abs(miss)
        low, high = records.low[i], records.high[i]
        if records.count == 1:
            records.now[i] = low = high = shown
        # One wild value must not hide everything after it.
        span = high - low or abs(high) or 1.0
        if records.count > _FEWEST:
            if rate == 1:
                excess = max(excess, _WEIGHTS[i] * max(low - shown, shown - high) / span)
            shown = min(max(shown, low - 3 * span), high + 3 * span)
        now = records.now[i] = records.now[i] + max(rate, 1 / records.count) * (shown - records.now[i])
        if records.count > _FEWEST and rate < 1:
            excess = max(excess, _WEIGHTS[i] * max(low - now if i < _VALUE_TRACKS else 0.0, now - high) / span)
        fade = (high - low) / _MEMORY
        records.low[i], records.high[i] = min(low + fade, now), max(high - fade, now)
    # Young records are easily broken, and one upset breaks several in a row.
    excess *= records.count / (records.count + 100) * min(0.1 + (records.quiet / 120) ** 2, 1.0) if excess < 30 else 1.0
    strength = 1.5 * excess + 0.6 * surprise**2 / (surprise**2 + 16)
    if strength > 1.5:
        records.quiet = 0
    return float(strength / (1 + strength))
