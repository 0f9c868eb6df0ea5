"""Conditions."""

from __future__ import annotations

from excelml.book import values as v
from excelml.engine.arrange import conform, is_error, where
from excelml.engine.functions import Branch, Scalar, function
from excelml.engine.reference import array_of
from excelml.engine.tensor import Tensor, tensor


@function("IF", intersects=True)
def if_(condition: Scalar, chosen: Branch, *otherwise: Branch) -> Tensor:
    return where(*conform([condition, array_of(chosen), array_of(*otherwise or [tensor(v.FALSE)])]))


@function("IFERROR", intersects=True)
def iferror(value: Scalar, otherwise: Branch) -> Tensor:
    value, otherwise = conform([value, array_of(otherwise)])
    return where(is_error(value), otherwise, value)
