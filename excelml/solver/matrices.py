"""The coefficients of a model whose rows are linear."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from excelml.book.values import Floats, Mask
from excelml.engine.links import Sparse
from excelml.engine.program import Point
from excelml.solver.model import Bounds, Model


class Matrices(NamedTuple):
    """Minimise `offset + costs·x`, with `rows·x` within `limits`."""

    offset: float
    costs: Floats
    rows: Sparse
    limits: Bounds
    bounds: Bounds
    integer: Mask

    @classmethod
    def at(cls, origin: Point, limits: Bounds, bounds: Bounds, integer: Mask) -> Matrices:
        """From a cost and rows evaluated where every variable is 0, so that the start leaves no rounding."""
        starts, columns, values, width = origin.sparse_jacobian()
        first = starts[1]
        costs = np.zeros(width)
        costs[columns[:first]] = values[:first]
        rows = Sparse(starts[1:] - first, columns[first:], values[first:], width)
        return cls(
            float(origin.values[0]), costs, rows, limits.in_units(origin.values[1:], 1.0), bounds, integer
        )

    @classmethod
    def of(cls, model: Model) -> Matrices:
        return cls.at(model.program.at(np.zeros(model.size)), model.limits, model.bounds, model.integer)
