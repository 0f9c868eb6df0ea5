"""Fresh values for some cells, typed on the command line or read from a CSV file."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import numpy as np

from excelml.book.values import Floats, Value, box, is_blank, is_number, is_text, unbox_all
from excelml.engine.engine import Engine
from excelml.errors import InputError
from excelml.formula.address import Area
from excelml.jobs.cell_text import Typed
from excelml.xlsx.read import DAYS_BEFORE_1904

MAX_CELLS = 20_000_000
_LONGEST_TEXT = 32_767


def input_values(engine: Engine, area: Area, given: Any) -> Floats:
    """Boxed values in the area's shape, from a value, rows of values, an array, a path or `Typed` text."""
    if area.size > MAX_CELLS:
        raise _fault(area, f"it is more than the limit of {MAX_CELLS:,} cells")
    if isinstance(given, Typed) and given.startswith("@"):
        given = Path(given[1:]).expanduser()
    if isinstance(given, Path):
        return _from_file(engine, area, given)
    if isinstance(given, Typed):
        return _read(engine, area, [[str(given)]], None)
    array = np.asarray(given) if hasattr(given, "__array__") else np.array(given, dtype=object)
    is_line = 1 in area.shape and array.size == area.size == max(array.shape, default=1)
    if not (array.size == 1 or array.shape == area.shape or is_line):
        raise _fault(area, f"it has {_size(area.shape)}, and the values have the shape {array.shape}")
    if array.dtype.kind == "M":
        array = array.astype("datetime64[us]")
    if array.dtype.kind in "iuf" and np.isfinite(array).all():
        values = array.astype(np.float64)
    else:
        values = np.array([_boxed(engine, area, item) for item in array.ravel().tolist()])
    return np.full(area.shape, values.item()) if values.size == 1 else values.reshape(area.shape)


def _boxed(engine: Engine, area: Area, value: Any) -> float:
    if isinstance(value, date):
        from excelml.data.dates import serial

        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return in_calendar(engine, serial(moment))
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        raise _fault(area, f"a cell holds at most {_LONGEST_TEXT:,} characters")
    try:
        if value is None or isinstance(value, str) or np.isfinite(float(value)):
            return box(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise _fault(area, f"a cell cannot hold {value!r}")


def in_calendar(engine: Engine, serial: float) -> float:
    return serial - DAYS_BEFORE_1904 if engine.book.date1904 and serial >= 1 else serial


def _from_file(engine: Engine, area: Area, path: Path) -> Floats:
    from excelml.data.header import is_value
    from excelml.data.read import read_rows

    rows, separator = read_rows(path)
    rows = [[text.strip() for text in row] for row in rows]
    filled = [row for row in rows if any(row)]
    rows = rows if len(rows) == area.shape[0] else filled
    width = max((place + 1 for row in rows for place, text in enumerate(row) if text), default=0)
    grid = np.array([(row + [""] * width)[:width] for row in rows], dtype=object).reshape(len(rows), width)

    def are_labels(texts: Any) -> bool:
        return not any(map(is_value, filter(None, texts.ravel())))

    # A title and a header above the values, and labels to their left, are passed over.
    for turned in (False, True) if 1 in area.shape else (False,):
        height, length = area.shape[::-1] if turned else area.shape
        top, left = len(grid) - height, width - length
        if min(top, left) >= 0 and are_labels(grid[:top]) and are_labels(grid[top:, :left]):
            body = grid[top:, left:]
            across, down = grid[top - 1, left:] if top else (), grid[top:, left - 1] if left else ()
            if turned:
                body, across, down = body.T, down, across
            body = body[_order(engine, area, down, axis=0)][:, _order(engine, area, across, axis=1)]
            return _read(engine, area, body.tolist(), separator, f" in {path.name}")
    raise _fault(area, f"it has {_size(area.shape)}, and {path.name} has {_size(grid.shape)}")


def _order(engine: Engine, area: Area, labels: Any, axis: int) -> list[int] | slice:
    """If the file has the labels that stand beside the range, values go by label and not by position."""
    if len(labels) < 2 or not (area.top if axis else area.left):
        return slice(None)
    beside = area._replace(top=0, bottom=area.top - 1) if axis else area._replace(left=0, right=area.left - 1)
    sheet = engine.book.sheet(area.sheet)
    assert sheet is not None
    stored = sheet.cells.stored(beside)
    places = {label.casefold(): place for place, label in enumerate(labels)}
    for line in (stored if axis else stored.T)[::-1]:
        if is_text(line).all():
            known = [text.strip().casefold() for text in unbox_all(line)]
            if len(places) == len(known) and places.keys() == set(known):
                return [places[text] for text in known]
    return slice(None)


def _read(
    engine: Engine, area: Area, rows: list[list[str]], separator: str | None, source: str = ""
) -> Floats:
    """Texts as values. A number is never replaced by text or by nothing, which formulas would take for 0."""
    from excelml.data.spelling import is_code, read_numeral

    numerals = {text: read_numeral(text) for row in rows for text in row}
    shown = {n.point is None for n in numerals.values() if n and (n.point is None) != (n.comma is None)}
    values = {}
    for text, numeral in numerals.items():
        if numeral is None:
            values[text] = _boxed(engine, area, _word(engine, text))
            continue
        readings = {numeral.point, numeral.comma} - {None}
        if len(readings) > 1 and len(shown) == 1:
            readings = {numeral.comma if True in shown else numeral.point}
        elif len(readings) > 1 and (separator == "," or (separator != ";" and "," not in text)):
            readings = {numeral.point}
        if len(readings) > 1:
            why = f"{text!r}{source} may be {numeral.point:g} or {numeral.comma:g}"
            raise _fault(area, f"{why}; write it without thousands separators, or with more decimals")
        values[text] = _boxed(engine, area, readings.pop())
    texts = np.broadcast_to(np.array(rows, dtype=object), area.shape)
    new = np.array([[values[text] for text in row] for row in texts])
    old = engine.values(area)
    for place in np.flatnonzero(is_text(old) & is_number(new)).tolist():
        if is_code(texts.flat[place]):
            new.flat[place] = box(texts.flat[place])
    for place in np.flatnonzero(is_number(old) & (is_text(new) | is_blank(new))).tolist():
        if not texts.flat[place].startswith('"'):
            found = (
                f"{texts.flat[place]!r}{source} is not one"
                if texts.flat[place]
                else f"its value{source} is empty"
            )
            raise _fault(area.nth(place), f"it holds a number, and {found}")
    return new


def _word(engine: Engine, text: str) -> Value:
    from excelml.data.dates import read_moment

    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1] or None
    if text.upper() in ("TRUE", "FALSE"):
        return text.upper() == "TRUE"
    days = {day for day in read_moment(text) or () if day is not None}
    if len(days) > 1:
        raise InputError(
            "bad-input", f"the date {text!r} can be read in several ways; write it as 2027-01-31"
        )
    return in_calendar(engine, days.pop()) if days else text or None


def _size(shape: Sequence[int]) -> str:
    return f"{shape[0]:,} row{'s' * (shape[0] != 1)} and {shape[1]:,} column{'s' * (shape[1] != 1)}"


def _fault(area: Area, why: str) -> InputError:
    return InputError("bad-input", f"cannot set {area}: {why}")
