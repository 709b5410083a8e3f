"""Covariates with the default model."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from bench.models import DECILES, pinball, rolling_paths
from motecast.models.summary import summarise
from tests.support import DAY, HOUR, START, assert_same_forecast, daily_cycle, on_nine_seeds_of_ten, quantiles_of


def wandering(rng, keep, *shape):
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.standard_normal(shape), axis=0)


def mean_of(answer):
    return np.array(answer["mean"])


@pytest.fixture
def heated(series):
    """Load that falls by 2 for each degree."""
    rng = np.random.default_rng(0)
    temperature = 10 + 5 * wandering(rng, 0.9, 480)
    series.post(daily_cycle(480, rng, noise=1) - 2 * temperature, temp=temperature)
    return series


def test_an_effect_is_given_in_the_users_units_and_used_in_what_ifs(heated):
    effect = heated.drift()["chi"]["temp"]
    assert effect["mean"] == pytest.approx(-2, abs=0.1)
    assert effect["text"] == f"temp: {effect['mean']:+.2f} ± {effect['sd']:.2f}"
    version, cold, warm = heated.summary()["version"], heated.what_if(24, temp=5), heated.what_if(24, temp=[15] * 24)
    assert mean_of(cold) == pytest.approx(daily_cycle(24, np.random.default_rng(0), noise=0) - 10, abs=2)
    assert mean_of(warm) - mean_of(cold) == pytest.approx(-20, abs=1.5)
    assert heated.summary()["version"] == version


def test_an_unknown_future_widens_the_forecast_and_says_so(heated):
    unknown, known = heated.forecast(), heated.what_if(24, temp=10)
    assert "No future was given for temp" in unknown["notes"][0]
    assert np.ptp(quantiles_of(unknown)[:, -1]) == pytest.approx(2.563 * np.hypot(2 * 5, 1), rel=0.3)
    assert np.ptp(quantiles_of(known)[:, -1]) < 5
    heated.configure(future_covariates=["temp"])
    assert "'temp' has no value" in heated.forecast(status=422)["detail"]


def test_a_stored_future_serves_a_plain_get(heated):
    plan = list(range(24))
    stored = heated.call("PUT", "/future", body={"future": {"temp": plan}})
    assert stored["t"] == heated.forecast()["t"]
    assert_same_forecast(heated.forecast(), heated.what_if(24, temp=plan))
    heated.post([100], first=480, temp=[0])
    assert_same_forecast(heated.forecast(23), heated.what_if(23, temp=plan[1:]))
    assert "step 24 of 24" in heated.forecast(24, status=422)["detail"]
    assert heated.call("DELETE", "/future")["future"] == {}
    assert heated.forecast()["notes"]


def test_a_missing_covariate_is_accepted_but_a_short_future_is_not(heated):
    before = mean_of(heated.what_if(30, temp=10))
    assert heated.post(before[:3], first=480, temp=[10, None, 10])["accepted"] == 3
    assert heated.post(before[3:6], first=483)["accepted"] == 3
    assert mean_of(heated.what_if(24, temp=10)) == pytest.approx(before[6:], abs=1.5)
    detail = heated.what_if(24, 422, temp=[10] * 23)["detail"]
    assert "'temp'" in detail
    assert heated.forecast(24)["t"][-1] in detail


def test_a_wild_covariate_or_target_spoils_no_effect(heated):
    expected = mean_of(heated.what_if(30, temp=10))
    heated.post([expected[0], 1e9, *expected[2:6]], first=480, temp=[-9999, *[10] * 5])
    assert heated.drift()["chi"]["temp"]["mean"] == pytest.approx(-2, abs=0.1)
    assert mean_of(heated.what_if(24, temp=10)) == pytest.approx(expected[6:], abs=1.5)


def test_a_covariate_may_be_added_to_a_stored_row(series):
    series.post([1, 2])
    assert series.post([2], first=1, temp=[7])["corrected"] == 1
    assert series.post([2], first=1)["duplicates"] == 1
    assert series.history()["x"] == {"temp": [None, 7]}
    assert "holds numbers" in series.post([3], first=2, temp=["warm"])["rejected"][0]["reason"]


def test_a_promotion_never_seen_before_is_learnt_and_followed(new_series):
    def holds(rng):
        series, results = new_series(), []
        series.post(50 + 5 * rng.standard_normal(200), step=DAY, promo=[False] * 200)
        for first, uplift in ((200, 30), (275, 10)):
            promo = rng.permutation(75) < 15
            series.post(50 + uplift * promo + 5 * rng.standard_normal(75), first, DAY, promo=promo)
            baseline, promoted = (mean_of(series.what_if(1, promo=[on]))[0] for on in (False, True))
            reported = series.drift()["chi"]["promo"]["mean"]
            results += [abs(baseline - 50) < 3, abs(promoted - baseline - uplift) < 6, abs(reported - uplift) < 6]
        return all(results)

    on_nine_seeds_of_ten(holds)


def test_a_categorys_levels_have_effects_of_their_own(series):
    rng, uplifts = np.random.default_rng(0), {"none": 0, "coupon": 10, "tv": 25}
    campaigns = rng.choice(list(uplifts), 300, p=[0.7, 0.15, 0.15]).tolist()
    series.post([50 + uplifts[name] + 2 * rng.standard_normal() for name in campaigns], step=DAY, campaign=campaigns)
    assert mean_of(series.what_if(3, campaign=["tv", "none", "coupon"])) == pytest.approx([75, 50, 60], abs=2)
    assert series.drift()["chi"]["campaign=tv"]["mean"] == pytest.approx(25, abs=2)
    assert "never seen" in series.what_if(1, 422, campaign=["radio"])["detail"]
    assert (
        "'order' alone has 40 levels" in series.post([1] * 40, 300, DAY, 422, order=list(map(str, range(40))))["detail"]
    )


def test_a_factor_stays_a_factor_as_the_level_grows(series):
    rng, days = np.random.default_rng(0), np.arange(607)
    level, promo = 20 * np.exp(days / 200) * (1 + 0.5 * (days % 7 == 5)), rng.random(600) < 0.15
    series.post(level[:600] * 2.0**promo * np.exp(0.05 * rng.standard_normal(600)), step=DAY, promo=promo)
    assert mean_of(series.what_if(7, promo=1)) / mean_of(series.what_if(7, promo=0)) == pytest.approx(2, rel=0.07)


def test_a_curved_effect_is_learnt(series):
    rng = np.random.default_rng(0)
    temperature = 15 + 8 * wandering(rng, 0.7, 700)
    series.post(100 + 3 * np.abs(temperature - 15) + rng.standard_normal(700), step=DAY, temp=temperature)
    cold, mild, hot = (mean_of(series.what_if(1, temp=degrees))[0] for degrees in (3, 15, 27))
    assert [cold, mild, hot] == pytest.approx([136, 100, 136], abs=9)
    assert series.drift()["chi"]["temp[curve]"]["mean"] > 0
    assert np.ptp(series.bands(7)[:, -1]) == pytest.approx(3 * 8 * 1.52, rel=0.3)  # without a future; |N|'s deciles


def test_an_effect_that_builds_up_is_learnt(series):
    rng = np.random.default_rng(0)
    outside = 10 + 5 * wandering(rng, 0.8, 1000)
    series.post(lfilter([0, 0.12], [1, -0.88], outside - 10) + 20 + 0.1 * rng.standard_normal(1000), temp=outside)
    gap = mean_of(series.what_if(24, temp=15)) - mean_of(series.what_if(24, temp=5))
    assert gap == pytest.approx(10 * (1 - 0.88 ** np.arange(24)), abs=1.2)


def test_a_past_only_covariate_leads_the_target(new_series):
    rng, series = np.random.default_rng(0), new_series(past_covariates=["orders"])
    orders = np.r_[rng.standard_normal(500), 2, -2]
    series.post(100 + 5 * np.r_[0, 0, orders[:-2]] + 0.5 * rng.standard_normal(502), orders=orders)
    forecast = series.forecast(4)
    assert mean_of(forecast) == pytest.approx([110, 90, 100, 100], abs=1.5)
    assert np.ptp(quantiles_of(forecast), axis=0) / 2.563 == pytest.approx([0.5, 0.5, 5, 5], rel=0.5)
    assert not forecast["notes"]
    assert series.drift()["chi"]["orders[-2]"]["mean"] == pytest.approx(5, abs=0.3)
    assert "takes no future" in series.what_if(1, 422, orders=[1])["detail"]


def test_holidays_are_local(new_series):
    zone, rng = "America/Los_Angeles", np.random.default_rng(0)
    series = new_series(timezone=zone, holidays={"country": "US", "region": "CA"})
    index = pd.date_range("2026-05-01", "2026-12-24 12:00", freq="h", tz="UTC")
    days_off = ["05-25", "06-19", "07-03", "07-04", "09-07", "11-11", "11-26", "11-27"]
    is_off = index.tz_convert(zone).strftime("%m-%d").isin(days_off)
    series.post_at([t.isoformat() for t in index], 100 - 40 * is_off + rng.standard_normal(len(index)))
    forecast = series.forecast(60)
    low = pd.to_datetime(forecast["t"], utc=True)[mean_of(forecast) < 80]
    assert low.tolist() == pd.date_range("2026-12-25T08:00Z", periods=24, freq="h").tolist()
    assert "its regions are" in series.configure(422, holidays="US-XX")["detail"]


@pytest.mark.parametrize("keep", [0.0, 0.97])
def test_five_covariates_of_noise_cost_under_two_percent(model, keep):
    ratios, starts = [], np.arange(400, 1176, 25)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        values = daily_cycle(1200, rng, noise=1) + 2 * wandering(rng, 0.9, 1200)
        actual = values[starts[:, None] + np.arange(24)]
        with_noise, alone = (
            pinball(summarise(rolling_paths(model, values, starts, 24, covariates=x)[:, 0], DECILES).quantiles, actual)
            for x in (wandering(rng, keep, 1200, 5), None)
        )
        ratios.append(with_noise / alone)
    assert np.mean(ratios) < 1.02


def test_covariates_in_columns_and_in_any_order_give_one_forecast(client, new_series):
    rng, by_rows, by_columns = np.random.default_rng(0), new_series(), new_series()
    price, sky = rng.standard_normal(200), rng.choice(["sun", "rain", "fog"], 200)
    values = daily_cycle(200, rng) - 5 * price + 9 * (sky == "sun")
    by_rows.post(values, price=price, sky=sky)
    for part in (slice(150, None), slice(150)):
        times = (START + HOUR * np.arange(200))[part].tolist()
        body = {"id": [by_columns.id] * len(times), "t": times, "y": values[part].tolist()}
        client.post("/v1/observations", json=body | {"x": {"sky": sky[part].tolist(), "price": price[part].tolist()}})
    assert_same_forecast(by_columns.what_if(6, price=1, sky="fog"), by_rows.what_if(6, price=1, sky="fog"))


def test_a_posted_table_stores_its_future_rows(client, heated):
    table = f"t,y,temp\n{START + 480 * HOUR},80,10\n{START + 481 * HOUR},,12\n"
    receipt = client.post(f"{heated.url}/observations", content=table, headers={"content-type": "text/csv"}).json()
    assert "planned future, which is stored" in receipt["notes"][0]
    assert_same_forecast(heated.forecast(1), heated.what_if(1, temp=12))


def test_a_posted_table_without_values_is_a_plan_or_a_correction(client, heated):
    def post(table):
        return client.post(f"{heated.url}/observations", content=table, headers={"content-type": "text/csv"})

    assert post(f"t,y,temp\n{START + 480 * HOUR},,12\n").json()["accepted"] == 0
    assert_same_forecast(heated.forecast(1), heated.what_if(1, temp=12))
    assert post(f"t,y,temp\n{START + 479 * HOUR},,12\n").json()["corrected"] == 1
    assert post("t,y\nTotal,5\n").status_code == 422


def test_a_plan_moves_with_zoneless_rows(series):
    series.post_at([f"2026-01-01T0{hour}:00" for hour in range(5)], range(5), temp=range(5))
    series.call("PUT", "/future", body={"future": {"temp": [5, 6]}})
    series.configure(timezone="America/New_York")
    assert series.call("GET", "/future") == {"t": series.forecast(2)["t"], "future": {"temp": [5, 6]}}


@pytest.mark.parametrize("column", ["y", "temp"])
def test_a_misreading_among_the_first_rows_spoils_no_effect(series, column):
    rng = np.random.default_rng(0)
    temperature = 10 + 5 * wandering(rng, 0.7, 300)
    given = {"temp": temperature, "y": 50 + 2 * temperature + rng.standard_normal(300)}
    given[column][2] = -9999
    series.post(given["y"], step=DAY, temp=given["temp"])
    assert mean_of(series.what_if(1, temp=20)) - mean_of(series.what_if(1, temp=10)) == pytest.approx(20, abs=2)


def test_a_promoted_count_has_a_counts_spread(new_series):
    def holds(rng):
        series, promo = new_series(kind="count"), rng.random(400) < 0.15
        series.post(rng.poisson(np.where(promo, 20, 2)), step=DAY, promo=promo)
        low, high = quantiles_of(series.what_if(1, promo=True))[[0, -1], 0]
        return low <= 17 and 23 <= high <= 38  # the true ones are 14 and 26

    on_nine_seeds_of_ten(holds)
