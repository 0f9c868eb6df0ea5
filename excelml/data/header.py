"""Finding the header among a table's first rows, below any title."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from excelml.data.dates import read_moment
from excelml.data.spelling import TRUTH, fold, means_no_number, narrow, read_numeral, tidy
from excelml.formula.address import column_letters

# A source shows this many of its first rows that are not empty.
HEAD_ROWS = 80
_SAMPLE_ROWS = 9
_UNLIKELY = 0.05
_UNITS = "% $ € £ ¥ usd eur years yrs year days kg g mg m cm mm km s min h °c 歳 円 人 -"


class Header(NamedTuple):
    """`row` is the header's position among the rows, if there is one; the data begins at `start`."""

    row: int | None
    start: int


class _Cell(Enum):
    EMPTY = auto()
    VALUE = auto()
    WORD = auto()


def is_value(text: str) -> bool:
    """Whether this is a number, a date or a truth value, and so no name for a column."""
    return bool(read_numeral(text) or read_moment(text)) or text.strip().lower() in TRUTH


def _sort_of(text: str) -> _Cell:
    if is_value(text):
        return _Cell.VALUE
    return _Cell.EMPTY if means_no_number(fold(text)) else _Cell.WORD


def _filled(row: Sequence[str]) -> int:
    return sum(1 for text in row if text.strip())


def _is_caption(row: Sequence[str]) -> bool:
    """Such as `# exported today` or `Year: | 2024`."""
    first = next(text.strip() for text in row if text.strip())
    if _filled(row) <= 2 and first.endswith((":", "：")):
        return not all(text.strip().endswith((":", "：")) for text in row if text.strip())
    return first.startswith("#") and _filled(row) == 1


def find_header(rows: Sequence[Sequence[str]], lines: Sequence[int]) -> Header:
    """A header has words above the columns that hold values. No row given is empty."""
    sample = rows[max(len(rows) // 2, len(rows) - _SAMPLE_ROWS) :]
    width = sorted(map(_filled, sample))[len(sample) // 2]
    tallies: dict[int, Counter[_Cell]] = {}
    for row in sample:
        for place, text in enumerate(row):
            tallies.setdefault(place, Counter())[_sort_of(text)] += 1
    valued = [n for n, tally in tallies.items() if tally[_Cell.VALUE] >= max(tally[_Cell.WORD], 1)]
    if not valued:
        return _above_words(rows, width)

    def tally_of(position: int) -> Counter[_Cell]:
        row = rows[position]
        return Counter(_sort_of(row[place]) for place in valued if place < len(row))

    def is_data(position: int) -> bool:
        tally, row = tally_of(position), rows[position]
        return tally[_Cell.VALUE] > tally[_Cell.WORD] and 2 * _filled(row) > width and not _is_caption(row)

    def rank(position: int) -> tuple[int, bool, int, int]:
        """The fullest row is best, then the one below the last gap."""
        row = rows[position]
        is_aside = _is_caption(row) or row[0].startswith("# ")
        # The lower of two such rows is the header, unless it may be data with a stray word.
        words = {row[n] for n in valued if n < len(row) and _sort_of(row[n]) is _Cell.WORD}
        is_sure = len(words) == len(valued) > 1 and not _is_units(row)
        return (
            min(_filled(row), widest),
            not is_aside,
            lines[position] - position,
            position * (2 * is_sure - 1),
        )

    widest = max(_filled(row) for row in sample if any(map(is_value, row)))
    data = next((n for n in range(len(rows)) if is_data(n)), len(rows))
    # Facts about the table, such as `Year | 2024`, can pass for data until a gap and a header follow.
    for n in range(data + 1, min(data + 8, len(rows) - 1)):
        if lines[n] > lines[n - 1] + 1 and _filled(rows[n]) >= max(widest, 2):
            is_repeat = any(rows[n] == row for row in rows[:data])
            if tally_of(n)[_Cell.WORD] == len(valued) and not is_repeat and _is_list_of_facts(rows[:n]):
                return Header(n, n + 1)

    best = max((n for n in range(data) if tally_of(n)[_Cell.WORD]), key=rank, default=None)
    if data < len(rows) and (best is None or 2 * _filled(rows[best]) <= width):
        names = [rows[data][place] for place in valued if place < len(rows[data])]
        if tally_of(data)[_Cell.WORD] or _are_numbered_names(names) or _heads_categories(rows[data:]):
            return Header(data, data + 1)
        if best is None or (width > 1 and rows[best][0].strip() and _filled(rows[best]) == 1):
            return Header(None, data)
    if best is None:
        return Header(0, 1)
    return Header(best, best + 1 + (best + 1 < data and _is_units(rows[best + 1])))


def _is_list_of_facts(rows: Sequence[Sequence[str]]) -> bool:
    """Each row is a label, and at most one value."""
    return all(_filled(row) <= 2 and not is_value(next(filter(str.strip, row))) for row in rows)


def _above_words(rows: Sequence[Sequence[str]], width: int) -> Header:
    """In a table of words, the first full row is the header, unless each of its words comes again."""
    first = next((n for n, row in enumerate(rows) if 2 * _filled(row) > width and not _is_caption(row)), 0)
    others = [row for row in rows[first + 1 :] if row != rows[first] or len(row) == 1]
    recurs = all(any(row[n : n + 1] == [text] for row in others) for n, text in enumerate(rows[first]))
    return Header(None, first) if recurs else Header(first, first + 1)


def _are_numbered_names(texts: Sequence[str]) -> bool:
    """Years in order, or the 0, 1, 2 with which pandas names columns."""
    digits = [text.strip() for text in texts if text.strip()]
    if len(digits) < 2 or not all(text.isdecimal() and len(text) <= 4 for text in digits):
        return False
    numbers = list(map(int, digits))
    if len(numbers) > 2 and numbers == list(range(len(numbers))):
        return True
    return 1900 <= numbers[0] <= 2100 and all(b - a == 1 for a, b in pairwise(numbers))


def _heads_categories(rows: Sequence[Sequence[str]]) -> bool:
    """Whether a first row such as `2024 | region | sold` has words that are unlikely to be rare levels."""
    first, *others = rows
    chance = 1.0
    for place, text in enumerate(first):
        if _sort_of(text) is _Cell.WORD:
            levels = Counter(fold(row[place]) for row in others if place < len(row))
            if fold(text) in levels:
                return False
            # A word is new about as often as the others are seen only once.
            chance *= (1 + sum(count == 1 for count in levels.values())) / len(rows)
        elif is_value(text) and not _may_be_name(narrow(text)):
            return False
    return chance <= _UNLIKELY


def _may_be_name(text: str) -> bool:
    """A year, a question's number, a percentile or a month."""
    digits = text.removesuffix("%")
    return (digits.isdecimal() and len(digits) <= 4) or bool(read_moment(text))


def _is_units(row: Sequence[str]) -> bool:
    texts = [fold(text) for text in row if text.strip()]
    bracketed = [text[:1] + text[-1:] in ("()", "[]") and not is_value(text) for text in texts]
    return all(inside or text in _UNITS.split() for inside, text in zip(bracketed, texts, strict=True))


def describe_header(header: Header, lines: Sequence[int], line_word: str) -> list[str]:
    notes = []
    if header.row is None:
        notes.append(
            f"The table has no header: the data starts in {line_word} {lines[header.start]}, "
            "and the columns are named by letter."
        )
    elif header.row:
        notes.append(
            f"The header is {line_word} {lines[header.row]}; what stands above it is taken as a title."
        )
    if header.row is not None and header.start > header.row + 1:
        notes.append(f"{line_word.capitalize()} {lines[header.row + 1]} holds units and is left out.")
    return notes


def column_names(texts: Sequence[str], places: Sequence[int], notes: list[str]) -> list[str]:
    """Names that differ by more than letter case. A blank one becomes `column C`, a second `x` `x (2)`."""
    names = []
    given = {fold(text) for text in texts}
    used: dict[str, int] = {}
    for text, place in zip(texts, places, strict=True):
        name = stem = tidy(text) or f"column {column_letters(place)}"
        while fold(name) in used or (name != stem and fold(name) in given):
            used[fold(stem)] += 1
            name = f"{stem} ({used[fold(stem)]})"
        if name != stem:
            notes.append(f"Column {column_letters(place)} repeats the name '{stem}' and is called '{name}'.")
        used[fold(name)] = 1
        names.append(name)
    return names
