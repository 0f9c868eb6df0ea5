"""Fit a workbook of ours again, and keep all that its user added."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from excelml.book.appearance import Role
from excelml.book.values import unbox
from excelml.data.dataset import Dataset
from excelml.data.read import Source, read_table
from excelml.data.table import listed
from excelml.errors import InputError, ModelError, Notice
from excelml.formula.address import Area
from excelml.formula.tree import Ref
from excelml.jobs.build import Built, command_line, finish
from excelml.jobs.output import AnyPath, Output, beside
from excelml.jobs.refit_plan import RowChange, SheetPlan
from excelml.jobs.refit_references import Reference, references
from excelml.jobs.refit_rows import SheetRows, find_rows, sheet_dataset, table_dataset
from excelml.jobs.refit_survey import Survey, has_formula
from excelml.jobs.refit_write import Rewrite
from excelml.jobs.saved_model import SavedModel
from excelml.layout.draft import Draft, Finished
from excelml.layout.page import Rank
from excelml.layout.ranges import Patch
from excelml.models.about import ABOUT_SHEET, LEFT_OUT_SHEET, Origin
from excelml.models.assemble import assemble
from excelml.models.inventory import Kind, data_rows, meanings, read_inventory, store_inventory
from excelml.models.settings import OPTION_OF_INPUT, given
from excelml.xlsx.solver_names import StoredModel

_MOST_NAMED = 10
_ROWS_TO_TYPE = ("try_it", "new_rows")


def refit(
    book: AnyPath,
    data: Source | None = None,
    output: AnyPath | None = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    force: bool = False,
) -> Built:
    """Fit to the rows now in the workbook, or to `data`, with the stored settings and the edited inputs.

    Raises `InputError`, naming the cells, if anything of the user's would be overwritten or stranded.
    """
    saved = SavedModel(book)
    suffix = ".xlsm" if saved.path.suffix.lower() == ".xlsm" else ".xlsx"
    read = [book, *([data] if isinstance(data, str | os.PathLike) else [])]
    out = Output(output or beside(book, "refit", suffix), inputs=read, force=force)
    if out.path.suffix.lower() != suffix:
        raise InputError("bad-option", f"{out.path} must end in {suffix}, or Excel will not open it.")
    if data is None and (sheet, encoding) != (None, None):
        raise InputError("bad-option", "--sheet and --encoding describe DATA. Name it, or leave them out.")

    rows, surveys = _survey(saved)
    options, digest = _options(saved, surveys), saved.stored.digest
    if data is None:
        dataset = sheet_dataset(saved, rows)
    else:
        table = read_table(data, sheet=sheet, encoding=encoding)
        dataset, digest = table_dataset(saved, table), table.digest
        options |= {"sheet": sheet, "encoding": encoding}
        options = {option: value for option, value in options.items() if value is not None}
        del table
    spelt = {option: value for option, value in options.items() if option not in ("inputs", "live")}
    origin = Origin(digest, options, command_line(dataset.source, spelt))
    draft, models, notes, warnings = _assembled(dataset, origin)
    _retire_sheets(draft, surveys, is_new_table=data is not None)
    edited, lost = _carry_inputs(draft, surveys)
    finished, inventory = finish(draft, origin, dataset.source, edited)
    if untouched := {name: survey.record for name, survey in surveys.items() if name not in inventory}:
        store_inventory(finished.book, ABOUT_SHEET, inventory | untouched)

    change = _row_change(rows, data_rows(draft), dataset if data is None else None)
    plans = {
        own.name: SheetPlan(surveys[own.name], own, inventory[own.name], change)
        for own in finished.book.sheets
        if own.name in surveys
    }
    with saved.file.reading():
        pointers = list(dict.fromkeys(references(saved, surveys)))
        _refuse_loss(saved, finished, plans, lost, pointers)
    rewrite = Rewrite(saved, surveys, finished, plans)
    warnings += _cautions(saved, finished, plans, pointers, change)
    has_dependents = bool(pointers) or any(plan.overrides for plan in plans.values())
    with out.open() as stream:
        warnings += rewrite.write(stream, has_dependents)
    notes += _notes(options, plans, rewrite.redrawn)
    results = {model: finished.results[model] for model in models}
    return Built(out.path, results, (*dataset.notes, *notes), (*dataset.warnings, *warnings))


def _survey(saved: SavedModel) -> tuple[SheetRows, dict[str, Survey]]:
    records = read_inventory(saved.book, saved.about)
    if records is None or saved.stored.data_sheet not in records:
        raise saved.damaged("the hidden names that list its own cells are gone")
    sheets = {sheet.name: sheet for sheet in saved.book.sheets if sheet.name in records}
    if saved.stored.data_sheet not in sheets:
        raise saved.damaged(f"its sheet '{saved.stored.data_sheet}' was renamed or deleted")
    for name in saved.book.names:
        # A renamed sheet keeps its names, and so does a copy, which is the user's.
        owners = [owner for owner, record in records.items() if name.name in record.names]
        if name.sheet and name.sheet not in records and owners and not any(map(sheets.__contains__, owners)):
            raise saved.damaged(f"its sheet '{owners[0]}' was renamed '{name.sheet}'")
    rows = find_rows(saved)
    given = [item.area for item in records[saved.stored.data_sheet].items if item.kind is Kind.DATA]
    written = given[0]._replace(right=rows.named.right)
    if rows.named[:3] != written[:3]:
        raise saved.damaged(
            f"rows or columns were inserted or deleted above or before its data, {rows.named}"
        )
    return rows, {name: Survey(saved, sheet, records[name], written, rows) for name, sheet in sheets.items()}


def _options(saved: SavedModel, surveys: Mapping[str, Survey]) -> dict[str, Any]:
    """The stored ones, and under `inputs` each model's named input cells that the user ever changed."""
    options: dict[str, Any] = saved.stored.options | {"model": saved.stored.models}
    options.pop("solve", None)
    inputs = {model: dict(own) for model, own in options.pop("inputs", {}).items()}
    for model in filter(surveys.__contains__, saved.stored.models):
        edited = {item.area: values for item, values in surveys[model].inputs if item.area.size == 1}
        for name in surveys[model].record.names:
            defined = saved.book.name(name, model)
            area = defined.formula.area(model) if defined and isinstance(defined.formula, Ref) else None
            if area in edited and name not in _ROWS_TO_TYPE:
                value = unbox(edited[area].item())
                if not isinstance(value, float):
                    raise InputError("bad-input", f"The input {name}, in {area}, holds no number. Type one.")
                _check_input(name, area, value)
                inputs.setdefault(model, {})[name] = value
    return options | ({"inputs": inputs} if inputs else {})


def _check_input(name: str, area: Area, value: float) -> None:
    try:
        given({OPTION_OF_INPUT[name]: value} if name in OPTION_OF_INPUT else {})
    except InputError as error:
        wanted = error.message.partition(" ")[2]
        raise InputError("bad-input", f"The input {name}, in {area}, {wanted}") from None


def _assembled(dataset: Dataset, origin: Origin) -> tuple[Draft, list[str], list[str], list[Notice]]:
    try:
        return assemble(dataset, origin)
    except ModelError as error:
        if error.code != "separation":
            raise
        raise ModelError(
            error.code, f"{error} A penalty keeps them finite: build again with --C 1."
        ) from None


def _retire_sheets(draft: Draft, surveys: Mapping[str, Survey], is_new_table: bool) -> None:
    """A sheet that the new fit does not need is emptied, since the user may have things on it."""
    for name in surveys.keys() - {page.name for page in draft.pages}:
        # The rows that were left out of the first table still are.
        if is_new_table or name != LEFT_OUT_SHEET:
            draft.page(name, "The latest fit has nothing for this sheet, which may be deleted", Rank.WORKINGS)


def _carry_inputs(draft: Draft, surveys: Mapping[str, Survey]) -> tuple[set[Patch], list[Area]]:
    """Give the new input cells what was typed into the old. Returns them, and the old that have no heir."""
    filled, lost = set(), []
    for page in draft.pages:
        heirs = {(key, p.shape): p for p, key in meanings(page).items() if p.role is Role.INPUT}
        for item, values in surveys[page.name].inputs if page.name in surveys else ():
            if (heir := heirs.get((item.meaning, item.area.shape))) is None:
                lost.append(item.area)
            else:
                heir.cells.fill(values.copy())
                filled.add(heir)
    return filled, lost


def _row_change(rows: SheetRows, new: Area, from_sheet: Dataset | None) -> RowChange:
    """Rows move up when one above them is empty or is left out."""
    old, first_moved = rows.area, rows.area.bottom + 1
    if from_sheet is not None:
        moved = np.flatnonzero(from_sheet.lines - 1 != new.top + np.arange(from_sheet.size))
        first_moved = old.top + int(moved[0]) if len(moved) else first_moved
    return RowChange(old, new, first_moved, from_sheet is None)


def _refuse_loss(
    saved: SavedModel,
    finished: Finished,
    plans: Mapping[str, SheetPlan],
    lost: list[Area],
    pointers: list[Reference],
) -> None:
    faults = []
    lost = lost + [area for plan in plans.values() for area in plan.lost]
    if lost:
        faults.append(f"It would overwrite or displace your cells {_named(sorted(lost))}")
    taken = [own.name for own in finished.book.sheets if own.name not in plans and saved.book.sheet(own.name)]
    if taken:
        faults.append(f"It needs the name of your sheet {listed(taken)}")
    stranded = [
        f"{owner} (to {target if isinstance(target, Area) else target.name})"
        for owner, target in pointers
        if target.sheet in plans
        and (
            plans[target.sheet].stranded(target)
            if isinstance(target, Area)
            else finished.book.name(target.name, target.sheet) is None
        )
    ]
    if stranded:
        faults.append(f"It would strand the references of {_named(stranded)}: those cells move or vanish")
    if faults:
        raise InputError(
            "would-overwrite" if lost or taken else "would-strand",
            f"{saved.path.name} is not refitted. {'. '.join(faults)}. Move your cells to a sheet of your "
            "own, and refer to results by their names, such as coef.",
        )


def _named(things: list[Area] | list[str]) -> str:
    more = f" and {len(things) - _MOST_NAMED:,} more" if len(things) > _MOST_NAMED else ""
    return ", ".join(map(str, things[:_MOST_NAMED])) + more


def _cautions(
    saved: SavedModel,
    finished: Finished,
    plans: Mapping[str, SheetPlan],
    pointers: list[Reference],
    change: RowChange,
) -> Iterator[Notice]:
    changed = [
        area
        for plan in plans.values()
        for area in plan.overrides
        if any(item.kind is Kind.FORMULA for item, _ in plan.items.at(area))
        or any(map(has_formula, plan.survey.sheet.cells.overlapping(area)))
    ]
    if changed:
        why = "The fit and the printed results come from the original formulas."
        yield Notice("edited-formulas", f"Your changes to the formulas in {_named(changed)} are kept. {why}")
    short = [
        f"{owner} (to {target})"
        for owner, target in pointers
        if isinstance(target, Area) and target.sheet in plans and plans[target.sheet].falls_short(target)
    ]
    if short:
        why = f"The data now ends in row {change.new.bottom + 1}, beyond the references of {_named(short)}."
        yield Notice("short-reference", why)
    old = change.old
    plan = plans[old.sheet]
    if change.is_new_table and (
        stay := [a for a in plan.kept if a.top <= old.bottom and a.bottom >= old.top]
    ):
        yield Notice("cells-beside-rows", f"Your cells {_named(stay)} now stand beside the new table's rows.")
    for name in plans:
        if finished.book.name("solver_adj", name) and saved.book.name("solver_adj", name):
            before, after = (
                StoredModel(book, name).constraint_numbers() for book in (saved.book, finished.book)
            )
            if len(before) > len(after):
                yield Notice(
                    "solver-reset",
                    f"The Solver model of sheet {name} loses the constraints that were added to it.",
                )


def _notes(options: Mapping[str, Any], plans: Mapping[str, SheetPlan], redrawn: list[str]) -> Iterator[str]:
    for model, inputs in options.get("inputs", {}).items():
        yield from (f"For {model}, {name} is {value:g}, as typed." for name, value in inputs.items())
    if fresh := [name for name, plan in plans.items() if not plan.has_same_places and name != ABOUT_SHEET]:
        yield f"Laid out afresh, with our own formats and charts: {listed(fresh, 20)}."
    if redrawn:
        yield f"Charts were drawn afresh on {listed(redrawn, 20)}."
