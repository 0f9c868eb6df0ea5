"""Functions that are plain Python on single values, such as those on text and dates."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from excelml.book import values as v
from excelml.book.values import CellError, Floats, Value
from excelml.engine.coerce import MAX_TEXT, text_from_value, to_number, to_truth, with_errors
from excelml.engine.functions import function
from excelml.engine.tensor import Stepwise, Tensor

Plain = TypeVar("Plain", bound=Callable[..., Any])


class Refused(Exception):
    """Ends a plain function with one of Excel's errors."""

    def __init__(self, error: CellError) -> None:
        self.error = error


def insist(condition: object, error: CellError = CellError.VALUE) -> None:
    if not condition:
        raise Refused(error)


def _as_given(boxed: Floats) -> Floats:
    return boxed


def _not_boolean(boxed: Floats) -> Floats:
    return np.where(v.is_boolean(boxed), v.VALUE, to_number(boxed))


# The functions that began in the Analysis ToolPak take no boolean for a number.
Strict = float
# For each annotation, how an argument is converted: as an array, and then one value at a time.
_CONVERSIONS: dict[str, tuple[Callable[[Floats], Floats], Callable[[Any], Any]]] = {
    "str": (_as_given, text_from_value),
    "float": (to_number, float),
    "Strict": (_not_boolean, float),
    "int": (to_number, int),
    "bool": (to_truth, bool),
    "Value": (_as_given, lambda value: value),
}


def _boxed_result(compute: Callable[..., Value], arguments: tuple[Any, ...]) -> float:
    try:
        result = compute(*arguments)
    except Refused as refusal:
        return v.box(refusal.error)
    except OverflowError:
        return v.NUM
    return v.VALUE if isinstance(result, str) and len(result) > MAX_TEXT else v.box(result)


def mapped(compute: Callable[..., Value], kinds: list[str]) -> Stepwise:
    """It runs once for each distinct set of arguments that holds no error."""

    def kernel(*inputs: Floats) -> Floats:
        given = [_CONVERSIONS[kind][0](x) for kind, x in zip(kinds, inputs, strict=True)]
        shape = np.broadcast_shapes(*(x.shape for x in given))
        result = with_errors(np.zeros(shape), *given)
        sound = result == 0
        codes = np.zeros(np.count_nonzero(sound), np.intp)
        for x in given:
            if x.size > 1:
                distinct, places = np.unique(np.broadcast_to(v.bits(x), shape)[sound], return_inverse=True)
                codes = np.unique(codes * len(distinct) + places, return_inverse=True)[1]
        firsts = np.unique(codes, return_index=True)[1]
        columns = [
            map(_CONVERSIONS[kind][1], v.unbox_all(np.broadcast_to(x, shape)[sound][firsts]))
            for kind, x in zip(kinds, given, strict=True)
        ]
        result[sound] = np.array([_boxed_result(compute, row) for row in zip(*columns, strict=True)])[codes]
        return result

    return Stepwise(kernel)


def plain(*names: str) -> Callable[[Plain], Plain]:
    """Register a Python function whose annotations are among those of `_CONVERSIONS`."""

    def register(compute: Plain) -> Plain:
        declared = list(inspect.signature(compute).parameters.values())

        def apply(*arguments: Tensor | None) -> Tensor:
            places = [n for n, x in enumerate(arguments) if x is not None]
            kinds = [declared[min(n, len(declared) - 1)].annotation.removesuffix(" | None") for n in places]

            def with_gaps(*values: Any) -> Value:
                known = dict(zip(places, values, strict=True))
                result: Value = compute(*map(known.get, range(len(arguments))))
                return result

            run = compute if len(places) == len(arguments) else with_gaps
            return mapped(run, kinds)(*(x for x in arguments if x is not None))

        apply.__signature__ = inspect.Signature([p.replace(annotation="Scalar") for p in declared])  # type: ignore[attr-defined]
        function(*names)(apply)
        return compute

    return register
