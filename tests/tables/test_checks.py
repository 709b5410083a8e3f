import numpy as np
import pandas as pd
import pytest

from motecast.service.errors import InvalidError
from motecast.service.series.settings import Settings
from motecast.service.tables.checks import checked


def csv_of(times, values):
    return pd.DataFrame({"ds": times, "y": values}).to_csv(index=False)


@pytest.mark.parametrize("direction", [1, -1])
def test_only_a_change_of_the_clocks_may_repeat_a_time(read, direction):
    times = pd.date_range("2026-10-25", periods=24, freq="15min", tz="Europe/Berlin").tz_localize(None)
    table = read(csv_of(times[::direction], np.arange(24)[::direction]))
    with pytest.raises(InvalidError, match=r"lines \d+ and \d+ .*--aggregate sum\|mean\|last.*--timezone"):
        checked(table, Settings())
    (series,) = checked(table, Settings(timezone="Europe/Berlin")).series
    assert series.history.targets[""].tolist() == list(range(24))


@pytest.mark.parametrize("unit", ["s", "min"])
def test_events_need_a_step_and_a_rule(read, unit):
    seconds = np.random.default_rng(0).exponential(3000, 300).cumsum()
    table = read(csv_of(pd.to_datetime(1.7e9 + seconds, unit="s").floor(unit).unique(), 2))
    for settings in (Settings(), Settings(freq="D"), Settings(aggregate="sum")):
        with pytest.raises(InvalidError, match=r"--freq D.*--aggregate"):
            checked(table, settings)
    assert checked(table, Settings(freq="D", aggregate="sum")) is table


@pytest.mark.parametrize("seed", range(10))
def test_scattered_sales_ask_what_no_row_means(read, seed):
    days = np.sort(np.random.default_rng(seed).choice(100, 10, replace=False))
    table = read(csv_of(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"), 4))
    with pytest.raises(InvalidError, match=r"--gaps zero.*--gaps missing"):
        checked(table, Settings())
    assert checked(table, Settings(gaps="missing")) is table


def test_zero_gaps_bring_every_series_to_the_files_end(read):
    table = read("unique_id,ds,y\na,2024-01-01,1\na,2024-01-02,2\nb,2024-01-08,3\nb,2024-01-09,4\n")
    early, late = (series.history for series in checked(table, Settings(gaps="zero")).series)
    assert (early.targets[""].tolist(), late.targets[""].tolist()) == ([1, 2, 0], [3, 4])
    assert early.stamps[-1] == late.stamps[-1]
