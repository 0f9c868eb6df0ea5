"""Which of a file's values belongs in which cell of a range."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from excelml.book.values import is_text, unbox_all
from excelml.book.workbook import Book
from excelml.errors import InputError
from excelml.formula.address import Area


def body_of(book: Book, area: Area, rows: list[list[str]], source: str) -> list[list[str]]:
    """The texts in the area's shape. A title, a header and columns of labels are passed over."""
    from excelml.data.header import is_value

    rows = [[text.strip() for text in row] for row in rows]
    rows = rows if len(rows) == area.shape[0] else [row for row in rows if any(row)]
    width = max((place + 1 for row in rows for place, text in enumerate(row) if text), default=0)
    grid = np.array([(row + [""] * width)[:width] for row in rows], dtype=object).reshape(len(rows), width)

    def are_labels(texts: NDArray[Any]) -> bool:
        return not any(map(is_value, filter(None, texts.ravel())))

    for turned in (False, True) if 1 in area.shape else (False,):
        height, length = area.shape[::-1] if turned else area.shape
        top, left = len(grid) - height, width - length
        if min(top, left) < 0 or not are_labels(grid[:top]):
            continue
        labels_first = grid
        if not are_labels(grid[top:, :left]):
            labels_first = grid[:, sorted(range(width), key=lambda n: not are_labels(grid[top:, n]))]
        if are_labels(labels_first[top:, :left]):
            body = labels_first[top:, left:]
            down, across = labels_first[top:, :left].T.tolist(), labels_first[:top, left:].tolist()[-1:]
            if turned:
                body, down, across = body.T, across, down
            texts: list[list[str]] = in_sheet_order(book, area, body, down, across, source).tolist()
            return texts
    raise cannot_set(
        area,
        f"it has {size_text(area.shape)}, and {source} has {size_text(grid.shape)}; "
        "apart from a header and labels, the file must hold just one value for each cell",
    )


def in_sheet_order(
    book: Book, area: Area, values: NDArray[Any], down: list[list[str]], across: list[list[str]], source: str
) -> NDArray[Any]:
    """Values go by label, not by position, where a line of labels is one that stands by the range."""
    sheet = book.sheet(area.sheet)
    assert sheet is not None
    beside, above = area._replace(left=0, right=area.left - 1), area._replace(top=0, bottom=area.top - 1)
    for axis, (given, margin) in enumerate(((down, beside), (across, above))):
        if given and margin.size and area.shape[axis] > 1:
            stored = sheet.cells.stored(margin)
            lines = (stored if axis else stored.T)[::-1]
            known = [unbox_all(line) for line in lines[is_text(lines).all(axis=1)]]
            values = values.take(_order(area, known, given, source), axis)
    return values


def _order(area: Area, known: list[list[str]], given: list[list[str]], source: str) -> Sequence[int]:
    doubt = None
    for ours, theirs in ((ours, theirs) for ours in known for theirs in given):
        wanted, found = ([" ".join(text.casefold().split()) for text in line] for line in (ours, theirs))
        places = {label: place for place, label in enumerate(found)}
        if len(places) == len(wanted) and places.keys() == set(wanted):
            return [places[label] for label in wanted]
        if any(label != there and label in places for label, there in zip(wanted, found, strict=True)):
            missing = next((ours[n] for n, label in enumerate(wanted) if label not in places), None)
            doubt = f"has no {missing!r}" if missing else "repeats some"
    if doubt:
        why = f"{source} has the sheet's labels in another order, but {doubt}"
        raise cannot_set(area, f"{why}; spell them as the sheet does, or keep its order")
    return range(len(given[0]))


def size_text(shape: Sequence[int]) -> str:
    return f"{shape[0]:,} row{'s' * (shape[0] != 1)} and {shape[1]:,} column{'s' * (shape[1] != 1)}"


def cannot_set(area: Area, why: str) -> InputError:
    return InputError("bad-input", f"cannot set {area}: {why}")
