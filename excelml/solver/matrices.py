"""The coefficients of a model whose rows are linear."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from excelml.book.values import Floats, Mask
from excelml.engine.links import Sparse
from excelml.engine.tensor import Degree
from excelml.solver.model import Bounds, Model

_ROUNDS = 4


class Matrices(NamedTuple):
    """Minimise `offset + costs·x`, with `rows·x` within `limits`."""

    offset: float
    costs: Floats
    rows: Sparse
    limits: Bounds
    bounds: Bounds
    integer: Mask

    @classmethod
    def of(cls, model: Model) -> Matrices:
        """Rows that are not linear are left without limits, and such a cost is left out."""
        # At 0, the start leaves no rounding in the constants.
        origin = model.program.at(np.zeros(model.size))
        is_linear = model.program.degrees <= Degree.AFFINE
        slopes, constants = origin.sparse_jacobian(), np.where(is_linear, origin.values, 0.0)
        limits = model.limits.in_units(constants[1:], 1.0)
        if not is_linear.all():
            kept = is_linear[slopes.rows]
            slopes = Sparse.summed(
                slopes.rows[kept], slopes.columns[kept], slopes.values[kept], slopes.height, slopes.width
            )
            limits = limits.only(is_linear[1:], is_linear[1:])
        starts, columns, values, width = slopes
        first = starts[1]
        costs = np.zeros(width)
        costs[columns[:first]] = values[:first]
        rows = Sparse(starts[1:] - first, columns[first:], values[first:], width)
        return cls(float(constants[0]), costs, rows, limits, model.bounds, model.integer)

    def implied_bounds(self) -> Bounds:
        """The variables' bounds, tightened by what each row leaves once the others take their least."""
        rows, row_of = self.rows, self.rows.rows
        lower, upper = (end.copy() for end in self.bounds)
        for _ in range(_ROUNDS if len(row_of) else 0):
            terms = Bounds(lower, upper).terms(rows)
            for own, limit, side in (
                (terms.lower, self.limits.upper, 1),
                (terms.upper, self.limits.lower, -1),
            ):
                is_endless = np.isinf(own)
                own = np.where(is_endless, 0.0, own)
                others = np.bincount(row_of, own)[row_of] - own
                is_known = (np.bincount(row_of, is_endless)[row_of] == is_endless) & (rows.values != 0)
                end, is_upper = (limit[row_of] - others) / rows.values, side * rows.values > 0
                np.minimum.at(upper, rows.columns[is_known & is_upper], end[is_known & is_upper])
                np.maximum.at(lower, rows.columns[is_known & ~is_upper], end[is_known & ~is_upper])
            lower = np.where(self.integer, np.ceil(lower - 1e-6), lower)
            upper = np.where(self.integer, np.floor(upper + 1e-6), upper)
        return Bounds(self.bounds.clip(lower), self.bounds.clip(np.maximum(lower, upper)))
