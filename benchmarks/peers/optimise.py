"""Optimising a sheet that can only be recalculated. `evaluate` gives the objective, then each lhs - rhs."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.optimize import milp, minimize

Evaluate = Callable[[np.ndarray], np.ndarray]


def optimise(
    evaluate: Evaluate, start: np.ndarray, relations: np.ndarray, names: dict[str, str]
) -> np.ndarray:
    sign, floor = -1.0 if names["typ"] == "1" else 1.0, 0 if names["neg"] == "1" else -np.inf
    if names.get("rel1") == "6":
        return _reverse_stretches(lambda x: sign * evaluate(x)[0], start)
    if names["eng"] == "2":
        # A linear model's coefficients are its responses to one unit of each variable.
        base = evaluate(np.zeros(len(start)))
        slopes = np.array([evaluate(np.eye(1, len(start), i)[0]) - base for i in range(len(start))]).T
        lower, upper = (
            np.where(relations == open_side, side, -base[1:])
            for open_side, side in ((1, -np.inf), (3, np.inf))
        )
        return milp(sign * slopes[0], constraints=(slopes[1:], lower, upper), bounds=(floor, np.inf)).x
    scale, bounds = sign / (abs(evaluate(start)[0]) or 1.0), [(floor, np.inf)] * len(start)
    sides = [("eq", 2, 1), ("ineq", 1, -1), ("ineq", 3, 1)]
    constraints = [
        {"type": kind, "fun": lambda x, rows=relations == code, flip=flip: flip * evaluate(x)[1:][rows]}
        for kind, code, flip in sides
        if code in relations
    ]
    method = {"method": "SLSQP", "constraints": constraints} if constraints else {"method": "L-BFGS-B"}
    options = {"ftol": 1e-10} if constraints else {"ftol": 1e-10, "gtol": 1e-6}
    return minimize(lambda x: scale * evaluate(x)[0], start, bounds=bounds, options=options, **method).x


def _reverse_stretches(length: Callable[[np.ndarray], float], tour: np.ndarray) -> np.ndarray:
    """2-opt, until no reversal shortens the tour."""
    best, improved = length(tour), True
    while improved:
        improved = False
        for i, j in combinations(range(len(tour) + 1), 2):
            trial = np.concatenate([tour[:i], tour[i:j][::-1], tour[j:]])
            if (found := length(trial)) < best:
                tour, best, improved = trial, found, True
    return tour
