"""Small books, typed as a person would fill a sheet."""

import numpy as np

from excelml.book.cells import Block, Entry
from excelml.book.values import box, unbox_all
from excelml.book.workbook import Book, Sheet
from excelml.engine.engine import Engine
from excelml.engine.trace import trace
from excelml.formula.parse import parse

SHEET = "Sheet1"


def area(address):
    return parse(address).area(SHEET)


def block(address, content):
    """`=...` is filled from the top left, `{=...}` is one array formula, and anything else is constants."""
    place = area(address)
    if isinstance(content, str) and content.startswith(("=", "{=")):
        entry = Entry.ARRAY if content.startswith("{") else Entry.PLAIN
        text = content[1:-1] if entry is Entry.ARRAY else content
        return Block(place, formula=parse(text, place.top, place.left), entry=entry)
    values = np.array([box(value) for value in np.array(content, dtype=object).ravel()])
    return Block(place, np.resize(values, place.shape))


def book_of(cells, **options):
    """A book from `{"A1:A3": [1, 2, 3], "B1:B3": "=A1*2", "Other!A1": 5}`."""
    book = Book(**options)
    book.add_sheet(Sheet(SHEET))
    for address, content in cells.items():
        made = block(address, content)
        (book.sheet(made.area.sheet) or book.add_sheet(Sheet(made.area.sheet))).cells.add(made)
    return book


def engine_of(cells, **options):
    return Engine(book_of(cells, **options))


def values_of(engine, address):
    """One Python value for a cell, or a flat list for a range."""
    values = unbox_all(engine.values(area(address)).ravel())
    return values if ":" in address else values[0]


def traced(cells, variables, *outputs):
    return trace(engine_of(cells), [area(variables)], [parse(output) for output in outputs], SHEET)
