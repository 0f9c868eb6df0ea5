"""Cell addresses and rectangles. Rows and columns count from 0, and both ends are included."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384

_PLAIN_SHEET = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_READS_AS_CELL = re.compile(r"[A-Z]{1,3}\d+|R\d*(C\d*)?|C\d*|[RC]\d.*|TRUE|FALSE", re.IGNORECASE)


@cache
def column_letters(column: int) -> str:
    higher, last = divmod(column, 26)
    return (column_letters(higher - 1) if higher else "") + chr(ord("A") + last)


@cache
def column_index(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def cell_name(row: int, column: int) -> str:
    return f"{column_letters(column)}{row + 1}"


def quote_sheet(name: str) -> str:
    if _PLAIN_SHEET.fullmatch(name) and not _READS_AS_CELL.fullmatch(name):
        return name
    return "'" + name.replace("'", "''") + "'"


class Area(NamedTuple):
    """A rectangle of cells on a named sheet."""

    sheet: str
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def cell(cls, sheet: str, row: int, column: int) -> Area:
        return cls(sheet, row, column, row, column)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top + 1, self.right - self.left + 1

    @property
    def size(self) -> int:
        return (self.bottom - self.top + 1) * (self.right - self.left + 1)

    @property
    def address(self) -> str:
        """`B2` or `B2:C9`, without the sheet."""
        first = cell_name(self.top, self.left)
        return first if self.size == 1 else f"{first}:{cell_name(self.bottom, self.right)}"

    def __str__(self) -> str:
        return f"{quote_sheet(self.sheet)}!{self.address}"

    def cells(self) -> Iterator[Area]:
        """Each cell, row by row."""
        for row in range(self.top, self.bottom + 1):
            for column in range(self.left, self.right + 1):
                yield Area(self.sheet, row, column, row, column)

    def nth(self, position: int) -> Area:
        """The cell at this position, counting row by row."""
        down, across = divmod(position, self.right - self.left + 1)
        return Area.cell(self.sheet, self.top + down, self.left + across)

    def overlap(self, other: Area) -> Area | None:
        top, bottom = max(self.top, other.top), min(self.bottom, other.bottom)
        left, right = max(self.left, other.left), min(self.right, other.right)
        if top > bottom or left > right or self.sheet != other.sheet:
            return None
        return Area(self.sheet, top, left, bottom, right)

    def within(self, outer: Area) -> tuple[slice, slice]:
        """Where these cells lie in an array that holds `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top + 1),
            slice(self.left - outer.left, self.right - outer.left + 1),
        )

    def without(self, hole: Area) -> list[Area]:
        """Up to four rectangles that cover all but `hole`, which lies inside."""
        sides = (
            self._replace(bottom=hole.top - 1),
            self._replace(top=hole.bottom + 1),
            hole._replace(left=self.left, right=hole.left - 1),
            hole._replace(left=hole.right + 1, right=self.right),
        )
        return [side for side in sides if side.top <= side.bottom and side.left <= side.right]
