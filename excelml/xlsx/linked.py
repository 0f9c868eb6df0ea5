"""The copy that a workbook keeps of the cells that it reads in other workbooks. No link is followed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from excelml.book.cells import Block
from excelml.book.workbook import Sheet
from excelml.xlsx import markup
from excelml.xlsx.blocks import find_blocks
from excelml.xlsx.formulas import CONSTANT, SheetFormulas
from excelml.xlsx.listing import cell_traits, cell_value, position


def linked_sheets(number: int, link: markup.Element) -> Iterator[Sheet]:
    """The sheets of which some cells are kept, named as formulas name them: `[1]Prices`."""
    names = [name.get("val") for name in link.all("externalBook", "sheetNames", "sheetName")]
    for data in link.all("externalBook", "sheetDataSet", "sheetData"):
        cells = {position(cell.get("r")): _value(cell) for cell in data.all("row", "cell") if cell.get("r")}
        if cells and data.integer("sheetId") < len(names):
            name = f"[{number}]{markup.decode_text(names[data.integer('sheetId')])}"
            yield Sheet(name, partial(_blocks, name, dict(sorted(cells.items()))))


def _value(cell: markup.Element) -> float:
    return cell_value(cell_traits(cell.attributes)[0], "".join(value.text for value in cell.all("v")))


def _blocks(name: str, cells: dict[tuple[int, int], float]) -> Iterable[Block]:
    rows, columns = np.array(list(cells), np.int32).T
    formulas = SheetFormulas(np.full(len(cells), CONSTANT), [], [])
    return find_blocks(name, rows, columns, np.array(list(cells.values())), formulas)
