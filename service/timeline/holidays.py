"""Public holidays as a covariate, by the series' local date."""

from functools import lru_cache

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.service.errors import InvalidError, quoted
from motecast.service.timeline.grid import Grid
from motecast.service.timeline.stamps import DAY
from motecast.service.timeline.zones import to_wall


def canonical_place(place: object) -> str:
    """`US`, `de-by` or {"country": "DE", "region": "BY"} as COUNTRY or COUNTRY-REGION."""
    if isinstance(place, dict) and set(place) <= {"country", "region"}:
        place = "-".join(str(place[part]) for part in ("country", "region") if place.get(part))
    country, _, region = str(place).strip().partition("-")
    regions = _regions().get(country.upper())
    if regions is None:
        raise InvalidError(f"{quoted(place)} is not a country code; write it like US, or DE-BY with a region")
    spelled = {name.upper(): name for name in regions}
    if region and region.upper() not in spelled:
        known = ", ".join(regions) or "none"
        raise InvalidError(f"{country.upper()} has no region {quoted(region)}; its regions are {known}")
    return f"{country.upper()}-{spelled[region.upper()]}" if region else country.upper()


@lru_cache(maxsize=1)
def _regions() -> dict[str, list[str]]:
    import holidays  # slow to load, and few series need it

    return holidays.list_supported_countries()


@lru_cache(maxsize=4096)
def _holidays_in(place: str, year: int) -> Integers:
    import holidays

    country, _, region = place.partition("-")
    dates = holidays.country_holidays(country, subdiv=region or None, years=year)
    return np.array(sorted(dates), "M8[D]").view(np.int64)


def holidays_during(grid: Grid, steps: Integers, place: str) -> Floats:
    """1 for a step on a holiday; for steps longer than a day, the number of holidays in each."""
    if not len(steps):
        return np.zeros(0)
    first = to_wall(grid.stamps_of(steps), grid.zone) // DAY
    end = first + 1
    if grid.step.length > DAY:
        end = to_wall(grid.stamps_of(steps + 1), grid.zone) // DAY
    years = np.unique(np.r_[first, end].view("M8[D]").astype("M8[Y]").view(np.int64)) + 1970
    days = np.concatenate([_holidays_in(place, year) for year in years.tolist()])
    return (np.searchsorted(days, end) - np.searchsorted(days, first)).astype(np.float64)
