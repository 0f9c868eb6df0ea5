"""A template's first sheet: what to do, and what became of the table."""

from __future__ import annotations

from excelml.book.appearance import Role
from excelml.layout.draft import Draft
from excelml.layout.expression import Expr, Term
from excelml.layout.functions import IF, SUM
from excelml.layout.numbers import COUNT, GENERAL
from excelml.layout.page import Page, Rank
from excelml.layout.panels import Zone
from excelml.layout.ranges import Range
from excelml.models.catalogue import MODELS
from excelml.models.template.grid import Grid
from excelml.models.template.pasted import IGNORE, TARGET, Pasted, Wants

_LONG_NAME = "0" * 24


class Start:
    """Its inputs come first, since the table's reading depends on them, and `report` adds the rest."""

    def __init__(self, draft: Draft, model: str, grid: Grid, wants: Wants) -> None:
        self.model, self.grid, self.wants = model, grid, wants
        self.page = page = draft.page("Start", f"{MODELS[model].title}: a template", Rank.SUMMARY)
        self.steps = page.lines("How to use it", zone=Zone.ANSWER)
        self.lines = page.lines("Your table", zone=Zone.ANSWER)
        self.positive = self.standardize = None
        choice = page.lines("Your choices")
        if wants.classes == 2:
            note = "leave it empty for the last in sorted order, such as 1 or yes"
            cell = choice.add("positive class", None, Role.INPUT, note=note)
            self.positive = page.define("positive", cell)
        if wants.scaling:
            note = "choose yes if the features are in different units"
            self.standardize = page.define(
                "standardize", choice.add("standardize", "no", Role.INPUT, note=note)
            )
            self._offer(self.standardize, ["no", "yes"])

        words = [TARGET, IGNORE] if wants.target else [IGNORE]
        note = f"To overrule what is shown, choose {' or '.join(words)} in a yellow cell."
        self.columns = page.table("Its columns", [f"column {letter}" for letter in grid.letters], note=note)
        self.columns.column("header", IF(grid.entries.T > 0, grid.name.T, grid.header.T & "")).make_room(
            [_LONG_NAME]
        )
        self.choices = page.define("choices", self.columns.column("your choice", None, Role.INPUT))
        self._offer(self.choices, words)

    def _offer(self, cells: Range, words: list[str]) -> None:
        table = self.grid.page.workings.table("", len(words))
        self.page.validate(cells, choices=table.column("drop-down", words))

    def report(self, source: Pasted, page: Page, status: Range, good: str) -> None:
        """`page` is the model's own."""
        self._instruct(source, page)
        grid, lines = self.grid, self.lines
        self.page.signal(lines.add("status", status, name="status"), good)
        lines.add("rows used", source.train.size, format=COUNT, note=_sample_note(grid), name="rows_used")
        if self.wants.whole_rows:
            note = IF(source.left_out > 0, "the first is because " & source.first_fault, "")
            lines.add("rows left out", source.left_out, format=COUNT, note=note, name="rows_left_out")
        lines.add("features", source.width(source.raw), format=COUNT, name="features_used")
        if self.wants.target:
            lines.add("target", source.target_name, format=GENERAL, name="target")
        if source.classes and self.wants.classes == 2:
            lines.add("positive class", source.classes.labels[1], format=GENERAL, name="positive_class")
        self.page.define("uses", self.columns.column("used as", source.use.T).make_room([_LONG_NAME]))

    def _instruct(self, source: Pasted, page: Page) -> None:
        wants, data = self.wants, self.grid.page.name
        target = {0: "a number", 2: "two classes, as text or 0 and 1"}.get(
            wants.classes, f"up to {wants.classes} classes, as text or numbers"
        )
        steps = [
            (
                "Paste",
                f"Copy your table, with its headers, and paste it over the sample at A1 of sheet {data}.",
            ),
            (
                "",
                f"It takes {source.dataset.size:,} rows and {len(source.names)} features: columns of numbers.",
            ),
        ]
        if wants.target:
            steps.append(("", f"The last column is the target, which is predicted: {target}."))
        steps.append(("Check", "See below which rows and columns are used."))
        if page.aim:
            steps += [
                ("Solve", f"On sheet {page.name}, choose Data > Solver > Solve. The dialog is filled in."),
                ("", "No Solver on the Data tab? Tick it in File > Options > Add-ins > Go."),
            ]
        how = "Its status says when to solve again." if page.aim else "They follow every change at once."
        steps.append(("Read", f"The results are on sheet {page.name}. {how}"))
        if self.model != "overview":
            steps.append(("Apply", "Put new rows on sheet Scoring."))
        number = 0
        for word, text in steps:
            number += bool(word)
            self.steps.add(word and f"{number}. {word}", text)


def _sample_note(grid: Grid) -> Expr:
    left = grid.is_own_row.height - SUM(grid.is_own_row)
    rest = IF(left > 0, "not counting " & left & " left from the sample", "")
    return IF(grid.is_sample == 1, "this is the sample, which is made up", rest)


def summary(source: Pasted, wants: Wants) -> Term:
    """One live line for the top of the model's sheet."""
    text = source.train.size & " rows of " & IF(source.grid.is_sample == 1, "the sample", "your table")
    if wants.whole_rows:
        text &= IF(source.left_out > 0, ", and " & source.left_out & " left out", "")
    if wants.target:
        text = text & ". Target: " & source.target_name
    if source.classes and wants.classes == 2:
        text = text & ". Positive class: " & source.classes.labels[1]
    if source.is_standardised is not None:
        text &= IF(source.is_standardised, ". Features are standardised", "")
    return IF(source.train.size > 0, text & ".", "No rows are in use.")
