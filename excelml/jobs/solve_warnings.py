"""What a user should know about an answer, beyond what the solver itself can see."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from excelml.book.problem import Constraint, Problem
from excelml.book.values import Floats, is_blank, same
from excelml.engine.engine import Engine
from excelml.errors import ModelError, Notice
from excelml.formula.address import Area
from excelml.formula.tree import Node, Ref
from excelml.solver.labels import listed
from excelml.xlsx.read import WorkbookFile

_MOST_TOLD = 3


def stand_ins(reasons: list[str]) -> Iterator[Notice]:
    if reasons:
        told = listed(reasons[:_MOST_TOLD], len(reasons))
        yield Notice(
            "stored-values-used", f"the values that the workbook stores are used as they are: {told}"
        )


def hidden_variables(file: WorkbookFile, problem: Problem) -> Iterator[Notice]:
    """A merged cell shows only the value of its first cell."""
    for sheet in dict.fromkeys(area.sheet for area in problem.variables):
        for merged in file.merged_areas(sheet):
            for area in problem.variables:
                shared = merged.overlap(area)
                if shared and shared != merged.nth(0):
                    why = f"the variable cell {shared.nth(shared.size - 1)} is merged into {merged.address}"
                    yield Notice("hidden-variable", f"{why}, so Excel does not show its value; unmerge it")
                    return


def empty_sides(engine: Engine, constraints: Iterable[Constraint], problem: Problem) -> Iterator[Notice]:
    """An address that was typed, and holds nothing at all, is likely to be a slip."""
    for left, _, right in constraints:
        for area in (left, *([right.area(problem.sheet)] if isinstance(right, Ref) else [])):
            if not any(map(area.overlap, problem.variables)) and _is_empty(engine, area):
                yield Notice(
                    "empty-cells", f"{area} is empty, so a constraint takes it for 0; check its address"
                )


def _is_empty(engine: Engine, area: Area) -> bool:
    try:
        return bool(is_blank(engine.values(area)).all())
    except ModelError:
        return False


def unused_inputs(
    engine: Engine, areas: Iterable[Area], problems: list[Problem], watched: Iterable[Area] = ()
) -> Iterator[Notice]:
    watching = [Ref.to(area) for area in watched]
    formulas = [(node, problem.sheet) for problem in problems for node in (*watching, *_formulas(problem))]
    for area in areas:
        alone = Engine(engine.book)
        alone.set(area, engine.values(area))
        if not any(_may_depend_on_changes(alone, *formula) for formula in formulas):
            yield Notice(
                "unused-input", f"the input {area} reaches no objective or constraint; check its address"
            )


def _may_depend_on_changes(engine: Engine, formula: Node, sheet: str) -> bool:
    try:
        return engine.depends_on_changes(formula, sheet)
    except ModelError:
        return True


def _formulas(problem: Problem) -> list[Node]:
    """All that an answer consists of, or is judged by."""
    cells = [*filter(None, [problem.objective]), *problem.variables, *(c.left for c in problem.constraints)]
    return [*map(Ref.to, cells), *(c.right for c in problem.constraints if c.right is not None)]


def standing(engine: Engine, problem: Problem) -> Floats | None:
    """The values of a model's cells, by which to tell later whether its answer still stands."""
    try:
        return np.concatenate([engine.evaluate(node, problem.sheet).ravel() for node in _formulas(problem)])
    except ModelError:
        return None


def upset(engine: Engine, problem: Problem, then: Floats | None) -> Iterator[Notice]:
    now = standing(engine, problem)
    if then is None or (now is not None and now.shape == then.shape and _are_close(now, then)):
        return
    why = "a later model changed its objective, variables or constraints, so its answer may no longer hold"
    yield Notice("models-interact", f"{why}; solve it again with --sheet")


def _are_close(now: Floats, then: Floats) -> bool:
    return bool((same(now, then) | np.isclose(now, then, rtol=1e-9, atol=0)).all())
