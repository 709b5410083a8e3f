"""The loss with a cycle left to be found, over the loss with it declared."""

from bench.cycles import CYCLES, undeclared_over_declared
from bench.models import default_model
from bench.report import print_table

LENGTHS, NOISES, DRAWS = (200, 500, 2000), (0.02, 0.1, 0.5), 5


def main() -> None:
    model = default_model()
    rows = (
        [name, str(noise), *(undeclared_over_declared(model, name, length, noise, DRAWS) for length in LENGTHS)]
        for name in CYCLES
        for noise in NOISES
    )
    print_table(["Cycle", "Noise ÷ amplitude", *(f"After {length:,} points" for length in LENGTHS)], rows)
