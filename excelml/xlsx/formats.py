"""Which cell styles show a number as a date or a time."""

from __future__ import annotations

import re

from excelml.xlsx.markup import Element

_BUILT_IN_DATES = {*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59), *range(71, 82)}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general|e[-+]', re.IGNORECASE)


def date_styles(styles: Element) -> list[int]:
    codes = {item.integer("numFmtId"): item.get("formatCode") for item in styles.all("numFmts", "numFmt")}

    def is_date(number: int) -> bool:
        if number not in codes:
            return number in _BUILT_IN_DATES
        return bool(set(_LITERAL.sub("", codes[number]).lower()) & set("ymdhs"))

    return [n for n, style in enumerate(styles.all("cellXfs", "xf")) if is_date(style.integer("numFmtId"))]
