"""Recalculate a workbook, and compare with the values that it stores."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from excelml.book.values import BLANK, Floats, Mask, Value, box_text, is_blank, same, unbox
from excelml.engine.engine import Engine, Result
from excelml.errors import Notice
from excelml.jobs.output import AnyPath
from excelml.xlsx.read import open_workbook

MOST_LISTED = 1000
# The second allows for a difference that should cancel to zero, and leaves only its rounding.
_RELATIVE, _ABSOLUTE = 1e-9, 1e-11
_MOST_REASONS = 10


class Difference(NamedTuple):
    cell: str
    formula: str
    stored: Value
    computed: Value


class CheckResult(NamedTuple):
    """Each formula cell agrees, differs or is unsupported. `differences` lists the first `MOST_LISTED`."""

    formulas: int
    agree: int
    differ: int
    unsupported: int
    differences: list[Difference]
    warnings: list[Notice]


def check(book: AnyPath) -> CheckResult:
    """Recalculate every formula. The file is not changed."""
    file = open_workbook(book)
    engine = Engine(file.book)
    formulas = differ = unstored = 0
    reasons: Counter[str] = Counter()
    differences: list[Difference] = []
    for sheet in file.book.sheets:
        found = []
        for result in engine.results(sheet.name):
            block = result.block
            formulas += block.area.size
            if result.borrowed or result.cause:
                reasons[result.borrowed or result.cause or ""] += int(np.count_nonzero(_unsupported(result)))
            stored = np.full(block.area.shape, BLANK) if block.values is None else block.values
            if same(stored, result.values).all():
                continue
            wrong = ~_agree(stored, result.values) & ~_unsupported(result)
            differ += int(np.count_nonzero(wrong))
            unstored += int(np.count_nonzero(wrong & is_blank(stored)))
            for place in np.flatnonzero(wrong)[: MOST_LISTED - len(differences)].tolist():
                found.append((block.area.nth(place), block, stored.flat[place], result.values.flat[place]))
        found.sort(key=lambda difference: difference[0])
        for cell, block, old, new in found[: MOST_LISTED - len(differences)]:
            differences.append(Difference(str(cell), block.formula_in(cell) or "", unbox(old), unbox(new)))
    unsupported = reasons.total()
    warnings = _unsupported_warnings(reasons)
    if differ and (unstored or not file.book.saved_by_spreadsheet):
        why = (
            f"{unstored:,} formula cells store no value"
            if unstored
            else "its stored values may be placeholders"
        )
        warnings.append(Notice("not-calculated", f"no spreadsheet program has calculated {file.name}: {why}"))
    return CheckResult(formulas, formulas - differ - unsupported, differ, unsupported, differences, warnings)


def _unsupported(result: Result) -> Mask:
    return np.ones_like(result.failed) if result.borrowed else result.failed


def _agree(stored: Floats, computed: Floats) -> Mask:
    with np.errstate(all="ignore"):
        close = np.abs(stored - computed) <= np.maximum(_RELATIVE * np.abs(stored), _ABSOLUTE)
    agree: Mask = close | same(stored, computed) | (is_blank(stored) & same(computed, box_text("")))
    return agree


def _unsupported_warnings(reasons: Counter[str]) -> list[Notice]:
    told = [
        f"{reason}, so {count:,} {'cell is' if count == 1 else 'cells are'} not checked"
        for reason, count in (+reasons).most_common(_MOST_REASONS)
    ]
    if rest := reasons.total() - sum(count for _, count in reasons.most_common(_MOST_REASONS)):
        told.append(f"{rest:,} more cells cannot be computed, and are not checked")
    return [Notice("unsupported", message) for message in told]
