"""Sums and extremes of many runs of one long row, at a logarithmic cost each."""

from __future__ import annotations

import numpy as np

from excelml.book import values as v
from excelml.book.values import Indices
from excelml.engine.arrange import counted, flatten, gather, join, reshape, resize, transpose, where
from excelml.engine.reduce import row_sums
from excelml.engine.reference import Reference
from excelml.engine.signals import CellByCell
from excelml.engine.tensor import Op, Tensor, tensor


def combined(rows: Tensor, combine: Op) -> Tensor:
    """One value for each array row, side by side; blank where the row has no number."""
    result = combine(rows)
    return transpose(result if combine is row_sums else where(row_sums(counted(rows)), result, v.BLANK))


def span_parts(row: Tensor, start: Indices, end: Indices, combine: Op) -> Tensor:
    """For each cell, a few values that `combine` turns into what it would make of `row[start:end]`.

    They come from a tree of pairs. Unlike a difference of running sums, that loses no digits, and an error
    spoils only the runs that hold it.
    """
    start, end = np.broadcast_arrays(start, end)
    levels, offset = [tensor(v.BLANK)], 1
    lefts, rights = [np.zeros_like(start)], []
    while (start < end).any():
        levels.append(row)
        lefts.append(np.where((start < end) & (start & 1 == 1), offset + start, 0))
        rights.append(np.where((start < end) & (end & 1 == 1), offset + end - 1, 0))
        start, end, offset = (start + 1) >> 1, end >> 1, offset + row.shape[1]
        half = (row.shape[1] + 1) // 2
        row = combined(reshape(resize(row, 1, 2 * half, v.BLANK), 1, 1, half, 2), combine)
    places = np.stack([*lefts, *reversed(rights)], axis=-1).astype(np.float64)
    return gather(join(levels), Tensor(places[None, :, :, None, :]))


def unrolled(cells: Reference) -> tuple[Tensor, Indices, Indices]:
    """A range such as `$A$1:A9`, which grows along one axis, as one row and each cell's run of it."""
    bounds = cells.bounds
    grid = reshape(cells.context.read(cells), 1, 1, *bounds.shape)
    if bounds.shape[1] == np.min(cells.right - cells.left) + 1:
        start, end = cells.top - bounds.top, cells.bottom - bounds.top + 1
    elif bounds.shape[0] == np.min(cells.bottom - cells.top) + 1:
        grid, start, end = transpose(grid), cells.left - bounds.left, cells.right - bounds.left + 1
    else:
        raise CellByCell
    return flatten(grid), np.atleast_2d(start * grid.shape[1]), np.atleast_2d(end * grid.shape[1])
