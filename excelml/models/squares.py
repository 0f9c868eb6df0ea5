"""The limit of models that add up squares of the features."""

from __future__ import annotations

import numpy as np

from excelml.book.values import Floats
from excelml.errors import InputError
from excelml.models.task import Task

_LARGEST, _LEAST_SPREAD = 1e140, 1e-140


def check_squares(task: Task, x: Floats) -> None:
    """`x` holds the training rows. A cell's number is between about 1e-308 and 1e308 in size."""
    least, greatest = x.min(axis=0), x.max(axis=0)
    if not np.maximum(-least, greatest).max() <= _LARGEST:
        fault = "too large"
    elif 0 < (greatest - least).max() < _LEAST_SPREAD:
        fault = "too small"
    else:
        return
    raise InputError(
        "extreme-values",
        f"{task.dataset.source} has values that are {fault} for a spreadsheet to square, as {task.page.name} "
        "must. Change the units of its columns.",
    )
