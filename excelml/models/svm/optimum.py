"""What follows from the multipliers of each pair of classes: the intercept and the duality gap.

`t` is each row's side (1, -1, or 0 if it is not in the fit) and `at` that times its multiplier. They have
a column for each pair, as the table `figures` has a row.
"""

from __future__ import annotations

from excelml.layout.expression import Term
from excelml.layout.functions import ABS, IF, MAX, MAX_OF, MIN, MIN_OF, ROUND, SUMPRODUCT
from excelml.layout.numbers import COUNT
from excelml.layout.panels import Table
from excelml.layout.ranges import Range

# A multiplier within this share of a bound is on it.
ON_BOUND = 1e-9


def intercepts(figures: Table, t: Range, at: Range, pull: Range, limit: Range | None) -> Range:
    """The mean over the rows on the margin or, if there is none, the middle of the range that is optimal."""
    t, at, pull = t.column.T, at.column.T, pull.column.T
    zero = figures.column("counts as 0", ON_BOUND * MAX_OF(MAX(at), -MIN(at)), format="0.0E+00").each
    is_support = at * t > zero
    is_below: Term = 1 if limit is None else at * t < limit * (1 - ON_BOUND)
    on_margin = figures.column("rows on the margin", SUMPRODUCT(is_support * is_below), format=COUNT)
    # With no row on the margin, a multiplier is either 0 or at its limit.
    leaning = t * (1 - 2 * is_support)
    least = figures.column("least intercept", MAX(IF(leaning > 0, t - pull)))
    greatest = figures.column("greatest intercept", MIN(IF(leaning < 0, t - pull)))
    mean = SUMPRODUCT(is_support * is_below * (t - pull)) / on_margin
    return figures.column("intercept", IF(on_margin > 0, mean, (least + greatest) / 2))


def gaps(figures: Table, t: Range, f: Range, length: Range, dual: Range, limit: Range | None) -> Range:
    """The dual is never above the primal, so the gap between them bounds how far either is from the optimum.

    Where every row is on its own side, scaling w up to clear the margin gives a primal value with no slack.
    """
    t, f = t.column.T, f.column.T
    closest = figures.column("closest row", MIN(IF(t != 0, t * f)))
    scaled = length / 2 / closest**2
    if limit is None:
        primal = figures.column("primal", IF(closest > 0, scaled, 0))
    else:
        slack = figures.column("slack", SUMPRODUCT(ABS(t) * (t * f < 1) * (1 - t * f)))
        soft = length / 2 + limit * slack
        primal = figures.column("primal", IF(closest > 0, MIN_OF(soft, scaled), soft))
    # A class that has no training row leaves nothing to separate.
    gap = IF(MAX(t) * MIN(t) == 0, 0, IF(primal > 0, ROUND(ABS(1 - dual / primal), 7), 1))
    return figures.column("relative gap", gap, format="0.000000")
