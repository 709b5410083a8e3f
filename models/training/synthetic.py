"""Random series that look like what people measure. The shipped model has seen nothing else."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from motecast.models.arrays import Floats, Mask
from motecast.models.training.activity import draw_activity
from motecast.models.training.calendars import Calendar, draw_calendar, draw_season
from motecast.models.training.economy import draw_economy
from motecast.models.training.episodes import draw_episodes
from motecast.models.training.nature import draw_waves, draw_weather
from motecast.models.training.shapes import Dice, decayed, standardised


@dataclass(frozen=True)
class SyntheticSeries:
    values: Floats  # NaN where missing
    calendar: Calendar
    # Nothing foretells a misreading or a break, and a forecast that allowed for them would have useless tails.
    is_misread: Mask
    breaks_at: int  # the length, if it never does


def draw_series(rng: np.random.Generator) -> SyntheticSeries:
    calendar = draw_calendar(rng)
    kind = rng.random()
    if kind < 0.06:
        length = max(calendar.length, 7000 if calendar.length > 1500 else 0)
    else:
        length = 30 + int(calendar.length * min(rng.uniform(0.05, 1.6), 1))
    dice = Dice(rng, length)
    if dice.chance(0.09):
        values = _independent(dice)
    elif dice.chance(0.5 if kind < 0.06 else 0.18):
        values = _plain(dice, calendar)
    else:
        values = _lifelike(dice, calendar)
    breaks_at = int(rng.integers(length)) if dice.chance(0.06) and np.median(values) else length
    if breaks_at < length:
        values = _with_lasting_move(dice, values, breaks_at)
    if dice.chance(0.04):  # a debt, or a signal in decibels
        values = -values
    is_misread = dice.events(dice.size(200, 2000)) * dice.chance(0.06) > 0
    values = values + is_misread * np.rint(values.std() * dice.size(5, 1e4))
    return SyntheticSeries(_with_gaps(dice, values), calendar, is_misread, breaks_at)


def _lifelike(dice: Dice, calendar: Calendar) -> Floats:
    is_coarse = 24 <= calendar.day <= 96
    if dice.chance(0.3 if is_coarse or calendar.cycles == (7, 364) else 0.12 * (calendar.day > 0)):
        return draw_activity(dice, calendar)
    if calendar.day and dice.chance(0.3 if is_coarse else 0.12):
        return draw_weather(dice, calendar.day)
    if dice.chance(0.18 if calendar.main == 52 else 0.03):
        return draw_waves(dice, max(calendar.main, 12) * 1.0035 if dice.chance(0.85) else dice.size(10, 150))
    if calendar.cycles in ((12,), (4,), (52,), ()) and dice.chance(0.4 if calendar.length < 1000 else 0.15):
        return draw_economy(dice, calendar)
    return _measured(dice, _composite(dice, calendar))


def _independent(dice: Dice) -> Floats:
    """Nothing to find but one distribution. Such series teach the network not to chase noise."""
    kind = dice.rng.random()
    if kind < 0.25:
        return np.asarray(dice.rng.poisson(dice.size(0.05, 50), dice.length), np.float64)
    if kind < 0.45:  # orders that come now and then, in lumps
        lumps = np.ceil(dice.size(1, 40) * np.exp(dice.size(0.01, 1) * dice.chance(0.7) * dice.normal()))
        return np.asarray(dice.events(dice.size(1.5, 40 if dice.chance(0.8) else 600)) * lumps)
    if kind < 0.55:
        return np.exp(dice.size(0.2, 1.2) * dice.normal())
    noise = dice.normal() if dice.chance(0.8) else dice.shocks()
    values = (noise + dice.size(3, 300) * dice.chance(0.8)) * dice.size(1, 100)
    return np.asarray(np.rint(values) if dice.chance(0.25) else values)


def _lasting_shifts(dice: Dice) -> Floats:
    """A few steps up or down, of about unit size."""
    return np.cumsum(dice.events(dice.length / dice.size(1, 5)) * np.sign(dice.normal()) * np.exp(0.4 * dice.normal()))


def _plain(dice: Dice, calendar: Calendar) -> Floats:
    """A textbook process, which must be forecast as the textbook would."""
    kind, noise = dice.rng.random(), dice.normal() if dice.chance(0.7) else dice.shocks()
    season = dice.repeated(calendar.main, dice.time) if calendar.main and dice.chance(0.45) else 0 * noise
    if kind < 0.1:
        mean = dice.size(0.03, 50) * np.exp(dice.size(0.1, 1) * season.clip(-3, 3))
        lumps = 1 if dice.chance(0.7) else dice.rng.geometric(dice.size(0.05, 0.8), dice.length)
        return np.asarray(dice.rng.poisson(mean) * lumps, np.float64)
    if kind < 0.18:
        rate = dice.size(1.5, 25) / dice.length * dice.sign(0.9)
        rate = np.clip(rate * (1 if dice.chance(0.6) else dice.size(1, 5)), -0.02, min(0.15, 60 / dice.length))
        wobble = dice.size(0.001, 0.08) * (noise + season * dice.size(0.5, 5))
        return np.asarray(np.exp(rate * dice.time + wobble + dice.size(1e-4, 5e-3) * np.cumsum(dice.normal())))
    if kind < 0.21:
        steps = dice.regimes(dice.size(50, 5000), dice.rng.integers(0, 6, 8).astype(np.float64))
        return steps * (1 if dice.chance(0.6) else dice.size(0.1, 100))
    if kind < 0.33:
        values = noise
    elif kind < 0.52:
        values = decayed(noise, dice.uniform(-0.7, 0.98))
    elif kind < 0.72:
        values = np.cumsum(noise + (dice.size(0.01, 1) * dice.sign() if dice.chance(0.25) else 0))
    else:
        slope = dice.size(0.002, 30) * dice.sign(0.75) * np.ones(dice.length)
        if dice.chance(0.3):
            slope *= dice.regimes(dice.length / dice.size(1, 4), dice.rng.uniform(-0.5, 1.5, 8))
        values = np.cumsum(slope) + decayed(noise, dice.uniform(0, 0.9) * dice.chance(0.4))
    is_after = dice.time >= dice.rng.integers(dice.length)
    if dice.chance(0.15):
        values = np.where(is_after, decayed(noise, dice.uniform(-0.9, 0.95)) + np.median(values), values)
    elif season.any() and dice.chance(0.35):
        changed = dice.repeated(calendar.main, dice.time) if dice.chance(0.5) else season * dice.size(0.3, 3)
        season = np.where(is_after, changed, season)
    values = values + season * dice.size(0.5, 100 if dice.chance(0.85) else 1e5)
    if dice.chance(
        0.1 if season.any() else 0.4
    ):  # a cycle that the model is not told of, though one that it is told of may hold it
        parts = [n for n in range(2, 25) if calendar.main % n == 0 and calendar.main >= 3 * n]
        period = calendar.main / dice.rng.choice(parts) if parts and dice.chance(0.3) else dice.odd_period()
        values += dice.repeated(period, dice.time) * dice.size(0.5, 300)
    if dice.chance(0.55):
        values += _lasting_shifts(dice) * dice.size(2.5, 15 if dice.chance(0.85) else 100)
    return np.asarray(values - values.min() + dice.size(1, 1e4) if dice.chance(0.6) else values)


def _noise(dice: Dice, volatility: Floats, calendar: Calendar) -> Floats:
    if dice.chance(0.08):  # autocorrelation that changes from regime to regime
        edges = [0, *np.flatnonzero(dice.events(dice.size(60, 600))[1:]) + 1, dice.length]
        parts = np.split(dice.normal(), edges[1:-1])
        return np.concatenate([decayed(part, dice.uniform(-0.9, 0.97)) for part in parts])
    noise = dice.shocks() * volatility * (dice.size(0.03, 1) if dice.chance(0.35) else 1)
    for _ in range(dice.rng.integers(0, 3)):
        part = dice.wander(dice.size(1, 100), dice.shocks() * volatility)
        noise += dice.size(0.3, 5) * (decayed(part, 0.5) / 2 if dice.chance(0.4) else part)
    if calendar.day and dice.chance(0.4):  # weather: spells of hours to days
        noise += dice.size(1, 6) * dice.wander(calendar.day * dice.size(0.2, 4), dice.shocks() * volatility)
    if dice.chance(0.05):  # swings with a rough period of their own
        radius, angle = 1 - dice.size(0.01, 0.2), 2 * np.pi / dice.size(5, 120)
        swings = lfilter([1.0], [1.0, -2 * radius * np.cos(angle), radius**2], dice.shocks())
        noise += dice.size(1, 8) * standardised(np.asarray(swings, np.float64))
    return noise


def _level(dice: Dice, volatility: Floats, calendar: Calendar) -> Floats:
    level = np.zeros(dice.length)
    if dice.chance(0.3 if calendar.day else 0.55):
        keep = 1.0 if dice.chance(0.3 if calendar.day else 0.6) else 1 - 1 / dice.size(30, 1000)
        level += decayed(dice.shocks() * volatility, keep) * dice.size(0.02, 1.5)
    if dice.chance(0.15 if calendar.day else 0.5):
        level += np.cumsum(dice.wander(dice.size(20, 3000))) * dice.size(0.002, 0.03 if calendar.day else 0.6)
    if dice.chance(0.35):
        level += _lasting_shifts(dice) * dice.size(3, 25)
    if dice.chance(0.3):
        jumps = dice.events(dice.size(100, 2000)) * dice.shocks() * dice.size(1, 20)
        level += decayed(jumps, 1.0 if dice.chance(0.5) else np.exp(-1 / dice.size(5, 200)))
    return level


def _composite(dice: Dice, calendar: Calendar) -> Floats:
    """Season, noise, a moving level and accidents, standardised."""
    season, volatility = draw_season(dice, calendar), np.ones(dice.length)
    if dice.chance(0.6):
        volatility = np.exp(dice.size(0.05, 0.7) * dice.wander(dice.size(5, 300)))
    if dice.chance(0.3):
        volatility *= np.exp(dice.uniform(0.1, 0.6) * np.tanh(standardised(season)))
    noise = _noise(dice, volatility, calendar)
    values = season + noise + _level(dice, volatility, calendar)
    if dice.chance(0.3 if calendar.main == 5 else 0.05):  # a price
        values = np.cumsum(dice.shocks() * volatility + dice.rng.normal(0, 0.02)) + 0.05 * noise
    elif dice.chance(0.3):
        values += draw_episodes(dice, calendar) * dice.size(1, 8) * (noise.std() + 0.2 * season.std())
    if dice.chance(0.04):  # its cycles change shape part-way
        values += (dice.time >= dice.rng.integers(dice.length)) * (draw_season(dice, calendar) - season)
    if dice.chance(0.08):  # it becomes another series part-way
        at = dice.rng.integers(dice.length)
        jump = dice.rng.normal(0, 2) * values[max(0, at - 200) : at + 2].std()
        values[at:] = values[at] + jump + (values[at:] - values[at]) * dice.size(0.15, 4)
    if dice.chance(0.35):
        spikes = dice.events(dice.size(15, 500)) * np.exp(0.8 * dice.normal()) * dice.sign(0.75)
        height = dice.size(1, 10) * (noise.std() + 0.1 * season.std())
        values += height * decayed(spikes, dice.rng.choice([0, 0, 0.4, 0.7, 0.9]))
    values = (values - np.median(values)) / (values.std() + 1e-12)
    if dice.chance(0.06):  # a machine that is idle or busy
        is_busy = dice.wander(dice.size(2, 100)) > dice.uniform(0, 2)
        values = values * dice.size(0.01, 0.3) + is_busy * (1 + dice.size(0.01, 0.5) * standardised(noise))
    return np.asarray(values)


def _measured(dice: Dice, latent: Floats) -> Floats:
    """What an instrument makes of it: skewed, bounded, counted or rounded."""
    link = dice.rng.random()
    if link < 0.42:
        values = np.exp(latent.clip(-6, 6) * dice.size(0.08, 1.2))
    elif link < 0.63:
        values = np.logaddexp(0, 3 * (latent + dice.uniform(0, 2.5))) / 3
    elif link < 0.7:
        values = np.maximum(latent + dice.uniform(-1, 2), 0)
    elif link < 0.73:
        values = 100 / (1 + np.exp(-latent.clip(-9, 9) * dice.size(0.5, 3) - dice.uniform(-1, 3)))
    else:
        values = latent + (dice.size(3, 1000) if dice.chance(0.7) else dice.rng.normal())
    if link < 0.7 and dice.chance(0.3):
        return np.asarray(dice.rng.poisson(values / (values.mean() + 1e-9) * dice.size(0.2, 2000)), np.float64)
    if dice.chance(0.15):
        resolution = (values.std() + 1e-9) * dice.size(0.002, 1.5)
        return np.asarray(np.rint(values / resolution) * (1 if dice.chance(0.5) else resolution))
    return np.asarray(values)


def _with_lasting_move(dice: Dice, values: Floats, at: int) -> Floats:
    """A release, a migration or a change of units: a move far beyond the noise, which stays."""
    is_after = dice.time >= at
    if dice.chance(0.25):
        return np.asarray(values * np.where(is_after, dice.size(2, 1000) ** dice.sign(), 1))
    move = np.abs(np.diff(values)).mean() * dice.size(8, 100 if dice.chance(0.5) else 1e5)
    move = np.ceil(move) if (values == np.rint(values)).all() else move
    return np.asarray(values + move * (is_after if dice.chance(0.5) else ~is_after))


def _with_gaps(dice: Dice, values: Floats) -> Floats:
    """Dropped points and outages."""
    if dice.chance(0.08):
        values = np.where(dice.events(dice.size(1.3, 100)) > 0, np.nan, values)
    if dice.chance(0.06):
        values = np.where(dice.wander(dice.size(10, 500)) > dice.uniform(1, 2), np.nan, values)
    return values
