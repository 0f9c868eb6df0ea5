"""`excelml refit`."""

from __future__ import annotations

from typing import Any

import click

from excelml.cli.build import outcome
from excelml.cli.frame import Job, Outcome


@click.command("refit", cls=Job, writes=True, on_failure={"workbook": None, "models": {}})
@click.argument("book")
@click.argument("data", required=False)
@click.option("--sheet", metavar="NAME", help="The sheet of an .xlsx table.")
@click.option("--encoding", metavar="E", help="The text encoding, if it is guessed wrongly.")
def command(book: str, data: str | None, **options: Any) -> Outcome:
    """Fit a workbook of ours again, to its own rows or to DATA, and write BOOK.refit.xlsx."""
    from excelml.jobs.refit import refit

    return outcome(refit(book, data, **options))
