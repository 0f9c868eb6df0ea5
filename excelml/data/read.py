"""A user's table, from wherever it is."""

from __future__ import annotations

import hashlib
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from excelml.data.delimited import read_delimited, split_rows
from excelml.data.table import Table
from excelml.data.trim import no_rows
from excelml.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from charset_normalizer import CharsetMatch

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"

MAX_BYTES = 1_000_000_000
_LEGACY_ENCODINGS = {"cp1252": "Windows-1252", "cp932": "Japanese (CP932)"}
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_table(source: Source, *, sheet: str | None = None, encoding: str | None = None) -> Table:
    """Read a delimited text file, a sheet of an .xlsx workbook, or a DataFrame."""
    if not isinstance(source, str | os.PathLike):
        from excelml.data.frame import read_frame

        _refuse("--sheet", sheet, "a DataFrame")
        _refuse("--encoding", encoding, "a DataFrame")
        return read_frame(source)

    path = Path(source)
    content = _content(path)
    digest = hashlib.sha256(content).hexdigest()
    if content.startswith((_ZIP, _OLD_OFFICE)):
        from excelml.data.worksheet import read_worksheet

        _refuse("--encoding", encoding, f"{path.name}, which is a workbook")
        return read_worksheet(path.name, content, sheet)._replace(digest=digest)
    _refuse("--sheet", sheet, f"{path.name}, which is not a workbook")
    text, notes = _decode(path.name, content, encoding)
    del content
    table = read_delimited(path.name, text)
    return table._replace(digest=digest, notes=notes + table.notes)


def read_rows(path: Path) -> tuple[list[list[str]], str]:
    """Every row of a delimited text file as it is spelt, with no header or types, and its separator."""
    content = _content(path)
    try:
        text = _decode(path.name, content, None)[0]
    except InputError:
        raise InputError("bad-encoding", f"{path.name} is not plain text. Save it as CSV in UTF-8.") from None
    return split_rows(path.name, text)


def _refuse(option: str, value: str | None, source: str) -> None:
    if value is not None:
        raise InputError("bad-option", f"{option} does not apply to {source}. Leave it out.")


def _content(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise InputError("unreadable-file", f"{path} is a folder. Name the table's file.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(
                "table-too-large", f"{path.name} is larger than 1 GB, the limit. Use a part of it."
            )
        content = path.read_bytes()
    except FileNotFoundError:
        raise InputError("missing-file", f"{path} does not exist. Check its name and folder.") from None
    except OSError as error:
        raise InputError(
            "unreadable-file", f"{path} cannot be read ({error.strerror}). Close it if it is open elsewhere."
        ) from None
    if not content:
        raise no_rows(path.name)
    return content


def _decode(name: str, content: bytes, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    """The text, and a note if its encoding had to be guessed."""
    guess = None if encoding else _guess(content)
    try:
        text = str(guess) if guess else content.decode(encoding) if encoding else None
    except LookupError:
        raise InputError(
            "bad-encoding", f"--encoding '{encoding}' is unknown. Try utf-8, cp1252 or cp932."
        ) from None
    except UnicodeError:
        raise InputError(
            "bad-encoding", f"{name} is not {encoding} text. Try it without --encoding."
        ) from None
    if text is None or "\0" in text:
        raise InputError(
            "bad-encoding",
            f"{name} is not text in UTF-8, UTF-16, Windows-1252 or CP932, or it holds NUL characters. "
            "Save it as CSV or .xlsx, or name its encoding with --encoding.",
        )
    legacy = guess and _LEGACY_ENCODINGS.get(guess.encoding)
    notes = (
        (f"{name} is read as {legacy} text. If its letters look wrong, give --encoding.",) if legacy else ()
    )
    return text.removeprefix("\ufeff").removesuffix("\x1a"), notes


def _guess(content: bytes) -> CharsetMatch | None:
    from charset_normalizer import from_bytes

    # The library judges prose, and a table is none: no reading is too untidy, and its order needs help.
    # Valid UTF-8 is never chance, and CP932 without one two-byte character is a Western £ or ° misread.
    matches = from_bytes(
        content,
        threshold=math.inf,
        cp_isolation=["utf_8", "utf_16", *_LEGACY_ENCODINGS],
        preemptive_behaviour=False,
    )
    return min(
        matches,
        key=lambda match: (
            match.encoding != "utf_8",
            match.encoding == "cp932" and not match.multi_byte_usage,
        ),
        default=None,
    )
