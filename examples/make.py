"""Writes the synthetic sample files that the guides use."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
DAILY_SALES = {"00123": 12.0, "00456": 3.0, "00789": 0.4}  # receipts on a weekday; Saturday has twice as many


def till(rng: np.random.Generator) -> pd.DataFrame:
    sales = [
        (day + pd.Timedelta(seconds=int(second)), item, rng.choice([1, 1, 1, 2]))
        for day in pd.date_range("2026-06-01", "2026-09-27")
        for item, rate in DAILY_SALES.items()
        for second in rng.integers(8 * 3600, 20 * 3600, rng.poisson(rate * (1 + (day.day_of_week == 5))))
    ]
    times, items, quantities = zip(*sorted(sales), strict=True)
    index = pd.DatetimeIndex(times)
    columns = {"Date": index.strftime("%d/%m/%Y"), "Time": index.strftime("%H:%M:%S"), "SKU": items, "Qty": quantities}
    return pd.DataFrame({"Receipt": 10_001 + np.arange(len(sales))} | columns)


def meter(rng: np.random.Generator) -> pd.DataFrame:
    """Five weeks over the autumn's change of the clocks. The load peaks at 09:00 on working days."""
    times = pd.date_range("2026-09-28", "2026-11-01 23:45", freq="15min", tz="Europe/Berlin")
    hours = (times.hour + times.minute / 60).to_numpy()
    working = (times.day_of_week < 5) * (9 * np.exp(-((hours - 9) ** 2) / 2) + 5 * np.exp(-((hours - 14) ** 2) / 14))
    load = (3 + working) * np.exp(0.05 * rng.standard_normal(len(times)))
    return pd.DataFrame({"Zeitpunkt": times.strftime("%d.%m.%Y %H:%M"), "kWh": load.round(2)})


def cafe(rng: np.random.Generator) -> pd.DataFrame:
    """A degree sells 2 more and a promotion 30. The last week is still to come."""
    days = pd.date_range("2026-01-01", periods=307)
    temperature = 12 - 10 * np.cos(2 * np.pi * np.arange(len(days)) / 365) + 3 * rng.standard_normal(len(days))
    promo = rng.random(len(days)) < 0.12
    promo[-7:] = days[-7:].day_of_week == 4
    sold = 80 + 25 * (days.day_of_week >= 5) + 2 * temperature + 30 * promo + 5 * rng.standard_normal(len(days))
    columns = {"y": pd.array([*sold[:-7].round(), *[None] * 7], "Int64"), "temp": temperature.round(1), "promo": promo}
    return pd.DataFrame({"unique_id": "cafe", "ds": days} | columns)


if __name__ == "__main__":
    till(np.random.default_rng(0)).to_csv(FOLDER / "till.csv", index=False)
    meter(np.random.default_rng(1)).to_csv(FOLDER / "meter.csv", index=False, sep=";", decimal=",")
    cafe(np.random.default_rng(2)).to_csv(FOLDER / "cafe.csv", index=False)
