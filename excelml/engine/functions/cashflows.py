"""Present values and rates of return of a series of payments."""

from __future__ import annotations

import math

from excelml.book import values as v
from excelml.engine.arrange import counted, first, flatten
from excelml.engine.functions import ArrayOrRange, Number, Range, Strict, function
from excelml.engine.functions.arguments import (
    aligned,
    domain,
    numbers_or,
    provided,
    row_of,
    shape_of,
    truncated,
)
from excelml.engine.functions.finance import USUAL_GUESS, root
from excelml.engine.reduce import row_maxima, row_minima, running_sums, total
from excelml.engine.tensor import Tensor, numeric, tensor


def _series(*values: Range) -> tuple[Tensor, Tensor]:
    """The payments, and their periods from 1. Text and blanks take up no period."""
    row = row_of(*values)
    return numbers_or(row, 0.0), running_sums(counted(row))


def _worth(rate: Tensor, payments: Tensor, times: Tensor) -> Tensor:
    return total(payments / (1 + rate) ** times)


def _if_signs_differ(result: Tensor, payments: Tensor, error: float = v.NUM) -> Tensor:
    return provided(
        result,
        lambda low, high: (low < 0) & (high > 0),
        row_minima(payments),
        row_maxima(payments),
        error=error,
    )


@function("NPV")
def npv(rate: Number, value: ArrayOrRange, *values: ArrayOrRange) -> Tensor:
    return _worth(rate, *_series(value, *values))


@function("IRR")
def irr(values: ArrayOrRange, guess: Number | None = None) -> Tensor:
    payments, periods = _series(values)
    return root(_worth, USUAL_GUESS if guess is None else guess, payments, periods - 1)


@function("MIRR")
def mirr(values: ArrayOrRange, borrowing: Number, reinvesting: Number) -> Tensor:
    payments, periods = _series(values)
    last = row_maxima(periods)
    gains, costs = (payments + abs(payments)) / 2, (abs(payments) - payments) / 2
    return (total(gains * (1 + reinvesting) ** (last - periods)) / _worth(borrowing, costs, periods - 1)) ** (
        1 / (last - 1)
    ) - 1


def _dated(values: Range, dates: Range) -> tuple[Tensor, Tensor]:
    """The payments, and the years since the first."""
    if math.prod(shape_of(values)) != math.prod(shape_of(dates)) or min(shape_of(values)) > 1:
        return tensor(v.NUM), tensor(0.0)
    payments, days = (numeric(flatten(x)) for x in aligned([values, dates]))
    days = truncated(days)
    return payments, provided(
        (days - first(days)) / 365, lambda day, start: (day >= start) & (start >= 0), days, first(days)
    )


@function("XNPV")
@domain(lambda rate: rate > 0)
def xnpv(rate: Strict, values: ArrayOrRange, dates: ArrayOrRange) -> Tensor:
    return _worth(rate, *_dated(values, dates))


@function("XIRR")
def xirr(values: ArrayOrRange, dates: ArrayOrRange, guess: Strict | None = None) -> Tensor:
    return root(_worth, USUAL_GUESS if guess is None else guess, *_dated(values, dates))
