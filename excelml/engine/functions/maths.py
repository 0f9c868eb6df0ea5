"""Mathematics."""

from __future__ import annotations

import numpy as np

from excelml.engine.arrange import join
from excelml.engine.functions import Array, Number, Range, function
from excelml.engine.reduce import matrix_product, row_maxima, row_minima, total
from excelml.engine.reference import Reference, array_of
from excelml.engine.tensor import Elementwise, Tensor, numeric

_exp = Elementwise(np.exp, [lambda y, x: y], {(0, 0): lambda y, x: y}, keeps_nan=True)
_ln = Elementwise(np.log, [lambda y, x: 1 / x], {(0, 0): lambda y, x: -1 / (x * x)}, keeps_nan=True)
root = Elementwise(np.sqrt, [lambda y, x: 0.5 / y], {(0, 0): lambda y, x: -0.25 / (x * y)}, keeps_nan=True)


@function("EXP")
def exp(x: Number) -> Tensor:
    return _exp(x)


@function("LN")
def ln(x: Number) -> Tensor:
    return _ln(x)


@function("SQRT")
def sqrt(x: Number) -> Tensor:
    return root(x)


@function("ABS")
def abs_(x: Number) -> Tensor:
    return abs(x)


@function("SUM")
def sum_(*ranges: Range) -> Tensor:
    sums = [r.summed() if isinstance(r, Reference) else total(numeric(array_of(r))) for r in ranges]
    return sum(sums[1:], sums[0])


@function("MAX")
def max_(*ranges: Range) -> Tensor:
    return row_maxima(join([array_of(r) for r in ranges]))


@function("MIN")
def min_(*ranges: Range) -> Tensor:
    return row_minima(join([array_of(r) for r in ranges]))


@function("SUMPRODUCT")
def sumproduct(first: Array, *others: Array) -> Tensor:
    for other in others:
        first = first * other
    return total(first)


@function("MMULT")
def mmult(left: Array, right: Array) -> Tensor:
    return matrix_product(left, right)
