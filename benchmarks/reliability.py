"""How often `probability_of_detection` bounds a90, and how often it refuses for a ceiling."""

import numpy as np

import thermoskl as tk
from benchmarks.timing import print_table

N_STUDIES = 300
A50 = 4


def studies(n_defects, slope, ceiling, rng):
    """Count the outcomes of studies whose sizes lie evenly in their logarithm from 1 to 20."""
    a90 = A50 * (ceiling / 0.9 - 1) ** (-1 / slope) if ceiling > 0.9 else np.inf
    holds, n_refused = {"handbook": [], "corrected": []}, 0
    for _ in range(N_STUDIES):
        sizes = np.exp(rng.uniform(0, np.log(20), n_defects))
        hits = rng.random(n_defects) < ceiling / (1 + (A50 / sizes) ** slope)
        try:
            for bound, outcomes in holds.items():
                curve = tk.metrics.probability_of_detection(sizes, hits, bound=bound)
                outcomes.append(curve.a90_95 >= a90)
        except ValueError as error:
            n_refused += "levels off" in str(error)
    row = {"Defects": n_defects, "Slope": slope, "Ceiling": ceiling}
    row |= {f"The {bound} bound holds": f"{np.mean(each):.0%}" for bound, each in holds.items()}
    return row | {"Refused for a ceiling": f"{n_refused / N_STUDIES:.0%}"}


if __name__ == "__main__":
    rng = np.random.default_rng(1000)
    cases = [(30, 3, 1), (60, 3, 1), (120, 3, 1), (120, 5, 0.85), (120, 3, 0.85)]
    print_table([studies(*case, rng) for case in cases])
