"""Blocks as the `<row>` elements of a worksheet, made a column at a time and streamed in chunks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import orjson

from excelml.book.cells import Block, Entry
from excelml.book.values import CellError, Floats, Value, all_numbers, bits, unbox
from excelml.formula.address import cell_name, column_letters
from excelml.formula.render import pieces, render, render_ref
from excelml.xlsx.markup import encode_text, escape

# The text at one place in every row of a chunk: the same for all rows, or one for each.
Strand: TypeAlias = bytes | list[bytes]

_CHUNK_CELLS = 30_000
_FEWEST_CHUNK_ROWS = 50
_POINTS_PER_PIXEL = 0.75


def sheet_rows(
    styles: Mapping[Block, tuple[int, ...]],
    exceptions: Mapping[tuple[int, int], int],
    heights: Mapping[int, int],
) -> Iterator[bytes]:
    """`styles` holds every block, with a style index for each of its columns."""
    starting: dict[int, list[Block]] = {}
    for block in styles:
        starting.setdefault(block.area.top, []).append(block)
    # Between two breaks all rows have the same pattern. A block's first row holds its formula's text.
    breaks = {row + step for row in (*starting, *heights, *(row for row, _ in exceptions)) for step in (0, 1)}
    breaks.update(block.area.bottom + 1 for block in styles)
    shared: dict[Block, int] = {}
    blocks: list[Block] = []
    for top, end in pairwise(sorted(breaks)):
        blocks = [block for block in blocks if block.area.bottom >= top] + starting.get(top, [])
        if not blocks:
            continue
        blocks.sort(key=lambda block: block.area.left)
        height = f' ht="{heights[top] * _POINTS_PER_PIXEL:g}" customHeight="1"' if top in heights else ""
        step = max(_CHUNK_CELLS // sum(block.area.shape[1] for block in blocks), _FEWEST_CHUNK_ROWS)
        for first in range(top, end, step):
            rows = range(first, min(first + step, end))
            numbers = _split(np.arange(rows.start + 1, rows.stop + 1))
            strands: list[Strand] = [b'<row r="', numbers, f'"{height}>'.encode()]
            for block in blocks:
                own = [
                    exceptions.get((top, n), style) for n, style in enumerate(styles[block], block.area.left)
                ]
                strands += _cells(block, rows, numbers, own, shared)
            yield _woven([*strands, b"</row>"], len(rows))


def _cells(
    block: Block, rows: range, numbers: list[bytes], styles: list[int], shared: dict[Block, int]
) -> Iterator[Strand]:
    assert block.values is not None
    columns = block.values[rows.start - block.area.top : rows.stop - block.area.top].T
    for column, (values, style) in enumerate(zip(columns, styles, strict=True), block.area.left):
        yield from (f'<c r="{column_letters(column)}'.encode(), numbers, b'" s="%d"' % style)
        formula = _formula(block, rows, column, shared)
        if all_numbers(values):
            yield from (b">", formula, b"<v>", _numerals(values), b"</v></c>")
        else:
            kinds, contents = _mixed(values, block.formula is not None)
            yield from (kinds, formula, contents)


def _formula(block: Block, rows: range, column: int, shared: dict[Block, int]) -> Strand:
    node, area = block.formula, block.area
    if node is None:
        return b""
    if block.entry is Entry.EACH_ARRAY:
        parts = [_markup(piece) if isinstance(piece, str) else piece for piece in pieces(node)]
        texts = (
            "".join(
                part if isinstance(part, str) else _markup(render_ref(part, row, column)) for part in parts
            )
            for row in rows
        )
        return [
            f'<f t="array" ref="{cell_name(row, column)}">{text}</f>'.encode()
            for row, text in zip(rows, texts, strict=True)
        ]
    if (rows.start, column) != (area.top, area.left):
        return b"" if block.is_one_array else b'<f t="shared" si="%d"/>' % shared[block]
    if block.is_one_array:
        attributes = f' t="array" ref="{area.address}"'
    elif area.size > 1:
        attributes = f' t="shared" ref="{area.address}" si="{shared.setdefault(block, len(shared))}"'
    else:
        attributes = ""
    return f"<f{attributes}>{_markup(render(node, area.top, area.left))}</f>".encode()


def _numerals(values: Floats) -> list[bytes]:
    """The shortest text that reads back as the same number. orjson is many times faster at it than repr."""
    is_whole = (values == np.rint(values)).all() and np.abs(values).max() < 1e15
    return _split(values.astype(np.int64) if is_whole else np.ascontiguousarray(values))


def _split(numbers: np.ndarray) -> list[bytes]:
    return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")


def _mixed(values: Floats, is_formula: bool) -> tuple[list[bytes], list[bytes]]:
    """For each cell, the end of its opening tag, and all that follows its formula."""
    keys = bits(values).tolist()
    distinct = dict(zip(keys, values.tolist(), strict=True))
    forms = {key: _form(unbox(boxed), is_formula) for key, boxed in distinct.items()}
    return [forms[key][0] for key in keys], [forms[key][1] for key in keys]


def _form(value: Value, is_formula: bool) -> tuple[bytes, bytes]:
    if value is None:
        return b">", b"<v>0</v></c>" if is_formula else b"</c>"
    if isinstance(value, bool):
        return b' t="b">', b"<v>%d</v></c>" % value
    if isinstance(value, CellError):
        return b' t="e">', f"<v>{value}</v></c>".encode()
    if not isinstance(value, str):
        return b">", f"<v>{repr(value).removesuffix('.0')}</v></c>".encode()
    text = _markup(value)
    if is_formula:
        return b' t="str">', f"<v>{text}</v></c>".encode()
    space = ' xml:space="preserve"' if value != value.strip() else ""
    return b' t="inlineStr">', f"<is><t{space}>{text}</t></is></c>".encode()


def _markup(text: str) -> str:
    return escape(encode_text(text)).decode()


def _woven(strands: list[Strand], rows: int) -> bytes:
    merged: list[Strand] = []
    for strand in strands:
        if isinstance(strand, bytes) and merged and isinstance(merged[-1], bytes):
            merged[-1] += strand
        else:
            merged.append(strand)
    parts = [strand if isinstance(strand, bytes) else b"" for strand in merged] * rows
    for position, strand in enumerate(merged):
        if isinstance(strand, list):
            parts[position :: len(merged)] = strand
    return b"".join(parts)
