"""Means, spreads and shapes of a sample."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from excelml.book import values as v
from excelml.engine.arrange import counted, where
from excelml.engine.functions import Number, Range, function
from excelml.engine.functions.arguments import (
    domain,
    has_only_numbers,
    numbers_or,
    provided,
    row_of,
)
from excelml.engine.functions.maths import exp, ln, sqrt
from excelml.engine.reduce import row_maxima, row_minima, total
from excelml.engine.tensor import Degree, Stepwise, Tensor, square, tensor

_is_word = Stepwise(lambda x: (v.is_text(x) | v.is_boolean(x)).astype(np.float64), Degree.KINKED)
_word_value = Stepwise(lambda x: v.same(x, v.TRUE).astype(np.float64), Degree.KINKED)


class Sample(NamedTuple):
    size: Tensor
    mean: Tensor
    # From the mean, and 0 for whatever is not a number.
    deviations: Tensor

    @classmethod
    def of(cls, row: Tensor) -> Sample:
        if has_only_numbers(row):
            size = tensor(float(row.shape[1]))
            mean = total(row) / size
            return cls(size, mean, row - mean)
        size = total(counted(row))
        mean = total(row) / size
        return cls(size, mean, where(counted(row), numbers_or(row, 0.0) - mean, 0.0))

    @property
    def squares(self) -> Tensor:
        return total(square(self.deviations))

    @property
    def variance(self) -> Tensor:
        return provided(self.squares / (self.size - 1), lambda n: n > 0, self.size, error=v.DIV0)

    @property
    def population_variance(self) -> Tensor:
        return self.squares / self.size

    def moment(self, order: int, variance: Tensor) -> Tensor:
        """The sum of this power of the standard scores."""
        return total((self.deviations / sqrt(variance)) ** order)


def _row_with_words(*ranges: Range) -> Tensor:
    """What the functions ending in A see: in a range, text is 0 and a boolean is 0 or 1."""
    row = row_of(*ranges)
    return row if has_only_numbers(row) else where(_is_word(row), _word_value(row), row)


def _define(statistic: Callable[[Tensor], Tensor], *names: str, with_words: str | None = None) -> None:
    def of_numbers(*values: Range) -> Tensor:
        return statistic(row_of(*values))

    def of_anything(*values: Range) -> Tensor:
        return statistic(_row_with_words(*values))

    function(*names)(of_numbers)
    if with_words:
        function(with_words)(of_anything)


def _skew(row: Tensor) -> Tensor:
    sample = Sample.of(row)
    return sample.moment(3, sample.variance) * sample.size / ((sample.size - 1) * (sample.size - 2))


def _population_skew(row: Tensor) -> Tensor:
    sample = Sample.of(row)
    return sample.moment(3, sample.population_variance) / sample.size


def _kurtosis(row: Tensor) -> Tensor:
    sample = Sample.of(row)
    n = sample.size
    return (sample.moment(4, sample.variance) * n * (n + 1) / (n - 1) - 3 * square(n - 1)) / (
        (n - 2) * (n - 3)
    )


def _of_some(statistic: Callable[[Sample], Tensor]) -> Callable[[Tensor], Tensor]:
    def checked(row: Tensor) -> Tensor:
        sample = Sample.of(row)
        return provided(statistic(sample), lambda n: n > 0, sample.size)

    return checked


def _geometric_mean(row: Tensor) -> Tensor:
    size = total(counted(row))
    return provided(exp(total(ln(numbers_or(row, 1.0))) / size), lambda n: n > 0, size)


def _harmonic_mean(row: Tensor) -> Tensor:
    size, positive = total(counted(row)), numbers_or(row, 1.0)
    mean = size / total(counted(row) * provided(1 / positive, lambda x: x > 0, positive))
    return provided(mean, lambda n: n > 0, size, error=v.NA)


_define(lambda row: Sample.of(row).variance, "VAR", "VAR.S", with_words="VARA")
_define(lambda row: Sample.of(row).population_variance, "VARP", "VAR.P", with_words="VARPA")
_define(lambda row: sqrt(Sample.of(row).variance), "STDEV", "STDEV.S", with_words="STDEVA")
_define(lambda row: sqrt(Sample.of(row).population_variance), "STDEVP", "STDEV.P", with_words="STDEVPA")
_define(lambda row: Sample.of(row).mean, with_words="AVERAGEA")
_define(row_maxima, with_words="MAXA")
_define(row_minima, with_words="MINA")
_define(_of_some(lambda sample: sample.squares), "DEVSQ")
_define(_of_some(lambda sample: total(abs(sample.deviations)) / sample.size), "AVEDEV")
_define(_skew, "SKEW")
_define(_population_skew, "SKEW.P")
_define(_kurtosis, "KURT")
_define(_geometric_mean, "GEOMEAN")
_define(_harmonic_mean, "HARMEAN")


@function("STANDARDIZE")
@domain(lambda deviation: deviation > 0)
def standardize(x: Number, mean: Number, deviation: Number) -> Tensor:
    return (x - mean) / deviation
