"""The drift monitor on streams whose truth is known."""

import numpy as np
import pytest

from bench.runs.drift import f1_score, nab_raw_score
from bench.streams import CHANGES, STABLE, changed_stream, events_in, outcome_of
from motecast.models.drift import moments
from motecast.models.drift.monitored import Monitored
from motecast.models.drift.reweighting import discrepancy


@pytest.fixture(scope="module")
def monitored(model):
    return Monitored(model)


@pytest.mark.parametrize("name", STABLE)
def test_a_stable_stream_raises_under_one_event_in_5000_points(monitored, name):
    assert sum(len(events_in(monitored, STABLE[name](np.random.default_rng(seed), 5000))) for seed in range(4)) < 4


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_reported_in_time_and_as_its_kind(monitored, name):
    outcomes = [
        outcome_of(name, events_in(monitored, changed_stream(name, np.random.default_rng(seed)))) for seed in range(20)
    ]
    reported, onset_right, kind_right = np.mean(outcomes, axis=0)
    assert reported >= (0.8 if CHANGES[name][0] == "dynamics" else 0.9)
    assert onset_right >= 0.9 or CHANGES[name][0] != "level"
    assert kind_right >= 0.8 * reported


def test_online_moments_give_the_discrepancy_of_batch_ones():
    values, state = np.random.default_rng(0).standard_normal(300), np.zeros(1, moments.MOMENTS)
    values[-30:] *= 2
    for value in values:
        moments.note(state[0], value)
    pairs, ages = np.c_[np.r_[0, values[:-1]], values], np.arange(300)[::-1]
    recent, longest = (0.5 ** (ages / half_life) for half_life in (moments.HALF_LIVES[0], moments.HALF_LIVES[-1]))
    difference = (pairs.T * (recent / recent.sum() - longest / longest.sum())) @ pairs
    found = moments.discrepancy_of(state[0])
    assert found.value == pytest.approx(discrepancy(difference), rel=1e-3)
    assert found.effective_history < 100


def test_the_benchmarks_scoring_rules():
    assert f1_score([10], [[], [10], [50]]) == pytest.approx(0.90909, abs=1e-5)
    assert f1_score([], [[], [10], [50]]) == pytest.approx(0.8)
    rows = np.arange(1000)
    assert nab_raw_score(rows == 500, [(500, 599)]) == pytest.approx(1)
    assert nab_raw_score(rows == 300, [(500, 599)]) == pytest.approx(-1.11)


def test_a_season_that_repeats_exactly_raises_nothing_however_long(monitored):
    assert not [event for event in events_in(monitored, np.arange(20_000) % 2 + 2.0, (2,)) if event[2] > 100]
