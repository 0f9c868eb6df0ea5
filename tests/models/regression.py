"""Tables and readers that the tests of the regression models share."""

import numpy as np
import pandas as pd

from tests.support.built import named
from tests.support.outside import shared


def data(name):
    return shared(f"data/{name}.csv")


def quantities(rows, features, seed=0):
    """Correlated features of unlike sizes, and a target `y` that is a noisy curve of them."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(rows, features)) + random.normal(size=(rows, 1)) / 2
    y = 2 + z @ np.linspace(1.5, -1, features) + np.sin(2 * z[:, 0]) + random.normal(size=rows) / 2
    x = 1 + z * np.geomspace(0.5, 4, features)
    return pd.DataFrame(x, columns=[f"x{n}" for n in range(features)]).assign(y=y)


def answer(built):
    [results] = built.models.values()
    return results


def coefficients(built):
    results = answer(built)
    return [*([results["intercept"]] if "intercept" in results else []), *results["coef"].values()]


def stored_answer(book, sheet, *names):
    """The values under some names, end to end."""
    return np.concatenate([np.ravel(named(book, sheet, name)) for name in names]).tolist()
