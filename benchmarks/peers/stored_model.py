"""The Solver model on a workbook's first sheet, with one range on each side of a constraint."""

import re
import zipfile


def solver_names(source: str) -> dict[str, str]:
    with zipfile.ZipFile(source) as package:
        return dict(re.findall(r'name="solver_(\w+)"[^>]*>([^<]*)', package.read("xl/workbook.xml").decode()))


def cells(reference: str) -> list[tuple[int, int]]:
    """The row and column of each cell, counted from 1."""
    corners = re.findall(r"([A-Z]+)\$?(\d+)", reference.rpartition("!")[2])
    (left, top), (right, bottom) = corners[0], corners[-1]
    first, last = (sum(26**n * (ord(c) - 64) for n, c in enumerate(side[::-1])) for side in (left, right))
    return [(row, column) for row in range(int(top), int(bottom) + 1) for column in range(first, last + 1)]
