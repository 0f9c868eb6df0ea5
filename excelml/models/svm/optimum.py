"""What follows from the multipliers of each pair of classes: the intercept and the duality gap.

`t` is each row's side (1, -1, or 0 if it is not in the fit), and `pull` its kernel sum. They have
a column for each pair, as the table `figures` has a row.
"""

from __future__ import annotations

from excelml.layout.functions import (
    ABS,
    COUNTIF,
    IF,
    IFERROR,
    MAX,
    MIN,
    MIN_OF,
    ROUND,
    SIGN,
    SMALL,
    SUM,
    SUMPRODUCT,
)
from excelml.layout.numbers import COUNT
from excelml.layout.panels import Table
from excelml.layout.ranges import Range

FINE = "0.000000"


def intercepts(figures: Table, t: Range, pull: Range) -> Range:
    """The intercept that leaves the least slack: a quantile of those that put each row on its margin.

    At the optimum this is the usual mean over the rows with 0 < a < C or, with no such row, the middle of
    the optimal range. Unlike that mean, it needs no guess at which multipliers are on a bound.
    """
    t, pull = t.column.T, pull.column.T
    above = figures.column("rows on side +1", COUNTIF(t, 1), format=COUNT)
    least, greatest = (
        figures.column(f"{word} intercept", IFERROR(SMALL(IF(t != 0, t - pull), above + step), SIGN(SUM(t))))
        for step, word in enumerate(("least", "greatest"))
    )
    return figures.column("intercept", (least + greatest) / 2)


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
    return figures.column("relative gap", gap, format=FINE)
