import itertools

import numpy as np
import pandas as pd
import pytest

import excelml


@pytest.fixture
def build(tmp_path):
    """`excelml.build`, writing each workbook to a new scratch file."""
    numbers = itertools.count()
    return lambda data, **options: excelml.build(data, tmp_path / f"book{next(numbers)}.xlsx", **options)


@pytest.fixture(scope="session")
def two_classes():
    """A seeded table whose 0/1 target `y` follows a logistic model."""

    def draw(rows, features, seed=0):
        random = np.random.default_rng(seed)
        x = random.normal(size=(rows, features))
        chance = 1 / (1 + np.exp(-0.3 - x @ np.linspace(1, -0.5, features) / features**0.5))
        frame = pd.DataFrame(x, columns=[f"x{n}" for n in range(features)])
        return frame.assign(y=(random.random(rows) < chance).astype(int))

    return draw
