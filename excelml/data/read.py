"""A user's table, from wherever it is."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from excelml.data.delimited import read_delimited
from excelml.data.table import Table
from excelml.data.trim import no_rows
from excelml.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"

MAX_BYTES = 1_000_000_000
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp932"]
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
        return read_worksheet(path, sheet)._replace(digest=digest)
    _refuse("--sheet", sheet, f"{path.name}, which is not a workbook")
    text = _decode(path.name, content, encoding)
    del content
    return read_delimited(path.name, text)._replace(digest=digest)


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


def _decode(name: str, content: bytes, encoding: str | None) -> str:
    try:
        text = content.decode(encoding) if encoding else _detect(content)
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
            f"{name} is not text in UTF-8, UTF-16, Windows-1252 or CP932. Save it as CSV or .xlsx, or name its "
            "encoding with --encoding.",
        )
    return text.removeprefix("\ufeff").removesuffix("\x1a")


def _detect(content: bytes) -> str | None:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    return None if best is None else str(best)
