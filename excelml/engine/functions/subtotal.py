"""SUBTOTAL, which skips hidden rows and other subtotals."""

from __future__ import annotations

import numpy as np

from excelml.book import values as v
from excelml.engine.arrange import join, where
from excelml.engine.functions import Number, Range, find, function
from excelml.engine.functions.arguments import parts, setting, unless_error_in
from excelml.engine.functions.references import not_a_reference
from excelml.engine.reference import Reference
from excelml.engine.signals import CellByCell, Unsupported
from excelml.engine.tensor import Tensor, tensor
from excelml.formula.tree import Call, walk

_NAMES = ("AVERAGE", "COUNT", "COUNTA", "MAX", "MIN", "PRODUCT", "STDEV", "STDEVP", "SUM", "VAR", "VARP")


def _without_subtotals(cells: Reference) -> Tensor | Reference:
    cells = cells.trimmed()
    bounds, sheet = cells.bounds, cells.context.book.sheet(cells.sheet)
    if sheet is not None and sheet.hides_rows():
        raise Unsupported("uses SUBTOTAL on a sheet with hidden or filtered rows")
    skipped = np.zeros(bounds.shape)
    for block in sheet.cells.overlapping(bounds) if sheet else ():
        nodes = () if block.formula is None else walk(block.formula)
        if any(isinstance(node, Call) and node.name in ("SUBTOTAL", "AGGREGATE") for node in nodes):
            skipped[(block.area.overlap(bounds) or bounds).within(bounds)] = 1
    if not skipped.any():
        return cells
    if not cells.is_fixed:
        raise CellByCell
    # The extra blank keeps a lone cell from being converted like a lone value.
    return join([where(tensor(skipped), v.BLANK, cells.values()), tensor(v.BLANK)])


@function("SUBTOTAL")
def subtotal(code: Number, cells: Range, *others: Range) -> Range:
    number = setting(code)
    statistic = find(_NAMES[int(number) % 100 - 1]) if 1 <= number < 12 or 101 <= number < 112 else None
    if statistic is None:
        return unless_error_in(code, v.VALUE)
    ranges = []
    for part in parts([cells, *others]):
        if not isinstance(part, Reference):
            return not_a_reference(part)
        ranges.append(_without_subtotals(part))
    return statistic.run(*ranges)
