"""Depreciation."""

from __future__ import annotations

from excelml.engine.arrange import where
from excelml.engine.functions import Number, function
from excelml.engine.functions.arguments import ONE, domain, either, truncated
from excelml.engine.functions.maths import round_
from excelml.engine.tensor import Tensor, tensor

_TWICE, _FULL_YEAR = tensor(2.0), tensor(12.0)


def _smaller(a: Tensor, b: Tensor) -> Tensor:
    return a - _positive_part(a - b)


def _positive_part(x: Tensor) -> Tensor:
    return (x + abs(x)) / 2


@function("SLN")
def sln(cost: Number, salvage: Number, life: Number) -> Tensor:
    return (cost - salvage) / life


@function("SYD")
@domain(lambda salvage, life, period: (salvage >= 0) & (period > 0) & (period <= life))
def syd(cost: Number, salvage: Number, life: Number, period: Number) -> Tensor:
    return (cost - salvage) * ((life - period + 1) * 2 / (life * (life + 1)))


@function("DDB")
@domain(
    lambda cost, salvage, life, period, factor: (
        (cost >= 0) & (salvage >= 0) & (period > 0) & (period <= life) & (factor > 0)
    )
)
def ddb(cost: Number, salvage: Number, life: Number, period: Number, factor: Number = _TWICE) -> Tensor:
    rate = _smaller(factor / life, ONE)
    left = cost * either(period > 1, lambda: (1 - rate) ** (period - 1), lambda: ONE)
    return _positive_part(_smaller(left * rate, left - salvage))


@function("DB")
@domain(lambda cost, salvage, life: (cost >= 0) & (salvage >= 0) & (life > 0))
@domain(
    lambda life, period, months: (
        (months >= 1) & (months < 13) & (period > 0) & (period <= life + (months < 12))
    )
)
def db(cost: Number, salvage: Number, life: Number, period: Number, months: Number = _FULL_YEAR) -> Tensor:
    rate = where(cost, round_(1 - (salvage / cost) ** (1 / life), tensor(3.0)), 0.0)
    share, period = truncated(months) / 12, truncated(period)
    first = cost * rate * share
    later = (cost - first) * rate * where(period > 2, (1 - rate) ** (period - 2), 1.0)
    return where(period < 2, first, later * where(period > life, 1 - share, 1.0))
