"""χ for the streaming encoder: what it multiplies, and its prior.

The innovation is an observation's normal score under the encoder's one-step quantiles. It is standard normal
when the encoder is right, whatever the shape of the data, so χ = 0 means "the encoder is right".
"""

import numpy as np

from motecast.models.filter import Prior

FEATURE_NAMES = ("bias", "expected_move", "last_innovation", "last_deviation")
BIAS, EXPECTED_MOVE, LAST_INNOVATION, LAST_DEVIATION = range(len(FEATURE_NAMES))
BIAS_FEATURE = 0.3
DEVIATION_UNIT = 1.25  # turns the frame's scale, a mean absolute error, into a standard deviation
LARGEST_FEATURE = 5.0
LARGEST_INNOVATION = 4.0

PARTICLES = 12

# χ is learnt one step ahead, and counts for less at each further step: at full strength it harms real series.
FADE = 0.7
ADAPTED_STEPS = 8
YOUNG = 60  # the observations at which χ has half its say; before, its doubt would swamp a forecast


def prior_of(heard: int, *, adapts: bool = True) -> Prior:
    """For the features above and `heard` signals of other targets. Unless it `adapts`, χ is held at 0.

    A restart finds the encoder either nearly right or clearly wrong, about the mean and the noise alike.
    """
    ones = np.full(len(FEATURE_NAMES) + heard, float(adapts))
    # Other targets may explain much of what the encoder takes for noise.
    noise_evidence = np.array([200.0, 3.0 if heard else 12.0]) if adapts else np.full(2, np.inf)
    return Prior(0.002 * adapts, 1e-7 * ones, np.outer([0.03**2, 0.4**2], ones), noise_evidence)
