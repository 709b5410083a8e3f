"""What the network reads from a sketch: features of the origin, and of each step ahead.

Values are centred and scaled in float64 before they become float32. They come in groups, by what the
network does with them: it averages *levels*, adds an average of *drifts* and a sum of *nudges*, sizes its
quantiles by an average of *sizes*, only looks at *context*, and weighs earlier *laps* by attention.
"""

import math
from collections.abc import Mapping

import numpy as np

from motecast.models.streaming import lags
from motecast.models.streaming.cycles import AFTER_RATIO, RATIOS, RESIDUAL_RATES
from motecast.models.streaming.echoes import ECHO_COUNT
from motecast.models.streaming.geometry import LAGS, SLOTS
from motecast.models.streaming.lines import LINES, STRAIGHT
from motecast.models.streaming.profiles import STEADY_VIEWS, VIEWS
from motecast.models.streaming.sketch import HABITS, LASTING_RANKS, LEVELS, SPANS

Groups = Mapping[str, Mapping[str, tuple[int, ...]]]

LATEST, MOVES = 8, 4
SHORT_RANKS = (0.1, 0.5, 0.9)
LONG_RANKS = (0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0)

ORIGIN_GROUPS: Groups = {
    "levels": {
        "latest": (LATEST,),
        "means": (LEVELS - 1,),
        "short_ranks": (len(SHORT_RANKS),),
        "long_ranks": (len(LONG_RANKS),),
        "lasting_ranks": (len(LASTING_RANKS),),
        "lines": (LINES,),
        "held": (1,),
    },
    "nudges": {"residuals": (SLOTS, len(RESIDUAL_RATES), VIEWS), "moves": (MOVES,), "departures": (3,)},
    "sizes": {
        "level_errors": (LEVELS, 2),
        "variogram": (len(SPANS),),
        "line_errors": (LINES,),
        "view_errors": (SLOTS, AFTER_RATIO, VIEWS),
        "other_sizes": (5,),
    },
    "context": {
        "habits": (HABITS,),
        "echoes": (2, ECHO_COUNT),
        "level_regrets": (LEVELS,),
        "view_regrets": (SLOTS, 3, VIEWS),
        "height": (1,),
        "facts": (6,),
        "trend_strengths": (STRAIGHT,),
        "cycle_facts": (SLOTS, 3),
        "surprises": (SLOTS, 2, VIEWS),
        "ratios": (SLOTS, RATIOS, STEADY_VIEWS),
    },
    "laps": {"lags": (lags.ORIGIN_ROWS, LAGS)},
}
AHEAD_GROUPS: Groups = {
    "levels": {"views": (SLOTS, VIEWS), "neighbours": (SLOTS, 4)},
    "drifts": {"still": (1,), "trends": (LINES,), "damped": (3,), "lap_trends": (SLOTS,)},
    "nudges": {"scaled_residuals": (SLOTS, RATIOS, STEADY_VIEWS), "swings": (SLOTS, 2), "anniversaries": (4,)},
    "sizes": {"growing": (5,), "echo_sizes": (2,), "phase_sizes": (SLOTS, 3)},
    "context": {"distance": (4,), "echoes": (2,), "phase_facts": (SLOTS, 4)},
    "laps": {"laps": (lags.AHEAD_ROWS, LAGS)},
}


def group_widths(groups: Groups) -> list[int]:
    return [sum(math.prod(shape) for shape in fields.values()) for fields in groups.values()]


def _record_of(groups: Groups) -> np.dtype[np.void]:
    return np.dtype([(name, "f4", shape) for fields in groups.values() for name, shape in fields.items()], align=True)


ORIGIN, AHEAD = _record_of(ORIGIN_GROUPS), _record_of(AHEAD_GROUPS)
HEIGHT_AT = dict(ORIGIN.fields or {})["height"][1] // 4
