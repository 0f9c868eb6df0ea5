"""Solve a problem on an engine's book, and verify the answer through the engine."""

from __future__ import annotations

import time

import numpy as np

from excelml.book.problem import Goal, Problem, Relation
from excelml.book.values import Floats, Indices
from excelml.engine.engine import Engine
from excelml.engine.tensor import Degree
from excelml.engine.trace import assign
from excelml.errors import ModelError, Notice
from excelml.solver import messages
from excelml.solver.methods import optimise
from excelml.solver.model import PRECISION, Conflict, Model, Outcome
from excelml.solver.run import Run, Stopped
from excelml.solver.solution import Options, Solution, Status
from excelml.solver.statement import NON_NEGATIVE, Statement

__all__ = ["Options", "Solution", "Status", "solve"]

_DEFAULTS = Options()
_MOST_PROBED = 200


def solve(engine: Engine, problem: Problem, options: Options = _DEFAULTS) -> Solution:
    """Leaves the answer set in the engine, or the starting values if there is none.

    Raises `ModelError` for a model that is broken, as opposed to one that has no solution.
    """
    began = time.perf_counter()
    statement = Statement(engine, problem)
    run = Run(statement.model, statement.sign, options, began)
    try:
        with run.catching_interrupt(), np.errstate(all="ignore"):
            solution = _solved(statement, run)
    except BaseException:
        assign(engine, statement.areas, statement.original)
        raise
    if solution.failure:
        assign(engine, statement.areas, statement.original)
    return solution


def _solved(statement: Statement, run: Run) -> Solution:
    model, problem = statement.model, statement.problem
    is_idle = problem.objective is not None and not statement.objective_moves
    notices = [messages.integers_ignored(statement), messages.idle_objective(statement) if is_idle else None]
    start_error = _start_error(statement)
    original_objective = statement.objective() if run.options.sensitivity else None
    outcome = _outcome(statement, run)
    is_lost = outcome.status is Status.FAILED and outcome.x is None and outcome.receding is None
    if start_error and is_lost and not run.stopped_by:
        raise ModelError("error-value", f"{start_error}, at the start and at all other values tried")
    failure = _failure(statement, outcome, run)
    if not failure and _is_flat(model, outcome, run):
        flat = messages.flat_objective(statement, statement.objective() or 0.0)
        is_underflow = statement.objective() == 0 and model.degree <= Degree.SMOOTH
        failure, outcome = flat if is_underflow else None, Outcome(Status.FEASIBLE, outcome.x)
        notices += [] if is_underflow else [flat]
    status, x, objective, gap, report = outcome.status, model.start, None, None, None
    if failure:
        status = Status.FAILED if outcome.solved else status
    else:
        assert outcome.x is not None
        x, objective, gap = outcome.x + 0.0, statement.objective(), outcome.gap
        status = Status.FEASIBLE if is_idle else status
        if start_error and (model.allows(model.start) or not model.integer.any()):
            notices.append(
                Notice("error-at-start", f"at the starting values {start_error}; began from others")
            )
        notices += _remarks(statement, outcome, x, run)
        if run.options.sensitivity:
            from excelml.solver.report import make_report

            report = make_report(statement, outcome, x, original_objective)
    is_linear = model.degree <= Degree.AFFINE
    warnings = [notice for notice in notices if notice]
    return Solution(
        status,
        statement.areas,
        x,
        objective,
        gap,
        run.stopped_by,
        run.method,
        is_linear,
        run.seconds,
        warnings,
        failure,
        report,
    )


def _start_error(statement: Statement) -> str | None:
    """What goes wrong at the starting values. It is raised if no other values can mend it."""
    program = statement.model.program
    if statement.problem.objective and not statement.objective_moves and statement.objective() is None:
        raise ModelError("error-value", messages.error_at_start(statement, np.zeros(1, np.intp)))
    broken = np.isnan(program.at_start().values)
    if not broken.any():
        return None
    lasting = broken & (program.degrees <= Degree.QUADRATIC) & np.isnan(program.at(0 * program.start).values)
    if lasting.any():
        raise ModelError("error-value", messages.error_at_start(statement, np.flatnonzero(lasting)))
    return messages.error_at_start(statement, np.flatnonzero(broken))


def _outcome(statement: Statement, run: Run) -> Outcome:
    model = statement.model
    none, crossed = np.empty(0, np.intp), np.flatnonzero(model.bounds.lower > model.bounds.upper)[:1]
    if len(crossed):
        return Outcome(
            Status.INFEASIBLE, conflict=Conflict(none, crossed, crossed, True, model.integer[crossed].any())
        )
    if (fixed := model.program.degrees[1:] == Degree.CONSTANT).any():
        hopeless = np.flatnonzero(fixed & (model.misses(model.start[None])[1][0] > PRECISION))[:1]
        if len(hopeless):
            return Outcome(Status.INFEASIBLE, conflict=Conflict(hopeless, none, none))
        model.limits.lower[fixed], model.limits.upper[fixed] = -np.inf, np.inf
    if not statement.objective_moves and not statement.problem.constraints:
        return Outcome(Status.FEASIBLE, model.start)
    try:
        outcome = _keeping_start(model, optimise(model, run), run)
    except Stopped:
        outcome = Outcome(Status.FAILED)
    if outcome.status is Status.FAILED and outcome.x is None and run.stopped_by:
        start = model.bounds.clip(np.where(model.integer, np.round(model.start), model.start))
        run.offer(start, model.rank(start), model)
        return Outcome(Status.FAILED if run.best_rank[0] else Status.FEASIBLE, run.best)
    return outcome


def _keeping_start(model: Model, outcome: Outcome, run: Run) -> Outcome:
    """Values that are already as good stay, so that a plan does not reshuffle between equal optima.

    Newton's method and the quadratic ones do not leave an optimum, and gain digits that the cost hides.
    """
    if not outcome.solved or outcome.x is None or run.method in ("smooth", "quadratic", "least squares"):
        return outcome
    if not model.allows(model.start):
        return outcome
    (kept, found), misses = model.measure(np.array([model.start, outcome.x]), 1e-9)
    return (
        outcome._replace(x=model.start) if not misses[0] and kept <= found + 1e-12 * abs(found) else outcome
    )


def _failure(statement: Statement, outcome: Outcome, run: Run) -> Notice | None:
    """Set the answer in the engine and check it there, or say why there is none."""
    if outcome.status is Status.INFEASIBLE and outcome.x is not None:
        return messages.no_point(statement, outcome.x, None)._replace(code="infeasible")
    if outcome.status is Status.INFEASIBLE:
        return messages.infeasible(statement, outcome.conflict)
    if outcome.status is Status.UNBOUNDED:
        return messages.unbounded(statement, outcome.x)
    if outcome.x is None and outcome.receding is not None:
        return messages.runs_away(statement, outcome.receding)
    if outcome.solved and outcome.x is not None:
        assign(statement.engine, statement.areas, outcome.x + 0.0)
        if _holds(statement):
            return None
    return messages.no_point(statement, outcome.x, run.stopped_by)


def _holds(statement: Statement) -> bool:
    lefts, rights = statement.sides()
    excess = (lefts - rights) / np.maximum(np.maximum(np.abs(lefts), np.abs(rights)), 1.0)
    for left, relation, _, first in statement.comparisons:
        part = excess[first : first + left.size]
        if not (relation is Relation.AT_LEAST or part.max() <= PRECISION):
            return False
        if not (relation is Relation.AT_MOST or part.min() >= -PRECISION):
            return False
    if not statement.objective_moves:
        return True
    objective, (*_, goal, target) = statement.objective(), statement.problem[:5]
    return objective is not None and (
        goal is not Goal.VALUE or abs(objective - target) <= PRECISION * max(abs(target), 1.0)
    )


def _is_flat(model: Model, outcome: Outcome, run: Run) -> bool:
    """Whether the cost has no slope at the answer, and the same value at points all around."""
    if model.cost_degree < Degree.SMOOTH or outcome.status is Status.OPTIMAL or outcome.x is None:
        return False
    cost = model.program.at_start().values[0]
    if model.rank(outcome.x)[1] != cost:
        return False
    if model.program.at(outcome.x).gradient(np.eye(1, 1 + model.height)[0]).any():
        return False
    from excelml.solver.space import Space

    costs = model.measure(Space(model, run).sample(32, outcome.x, 2.0))[0]
    return bool(np.all(costs[np.isfinite(costs)] == cost))


def _held_at_zero(statement: Statement, outcome: Outcome, x: Floats) -> Indices:
    """The variables that would go below 0 but for the non-negative setting."""
    model = statement.model
    at_zero = np.flatnonzero((statement.lower_entries == NON_NEGATIVE) & (x == 0) & ~model.integer)
    if outcome.duals is not None:
        held = at_zero[outcome.duals.variables[at_zero] > 0]
        # With more of them than rows, a linear model would have no optimum: the setting is plainly meant.
        return held[:0] if model.degree <= Degree.AFFINE and len(held) > max(model.height, 1) else held
    if model.degree <= Degree.AFFINE or not 0 < len(at_zero) <= _MOST_PROBED:
        return at_zero[:0]
    points = np.tile(x, (len(at_zero), 1))
    points[np.arange(len(at_zero)), at_zero] = -1e-3 * (np.abs(x).max() or 1.0)
    costs, misses = model.measure(points)
    gains: Indices = at_zero[(misses == 0) & (costs < model.rank(x)[1])]
    return gains


def _remarks(statement: Statement, outcome: Outcome, x: Floats, run: Run) -> list[Notice]:
    remarks = [messages.stopped(run.stopped_by, outcome.gap)] if run.stopped_by else []
    if outcome.receding is not None:
        remarks.append(messages.runs_away(statement, outcome.receding))
    if statement.problem.non_negative and len(held := _held_at_zero(statement, outcome, x)):
        remarks.append(messages.held_at_zero(statement, held))
    if statement.model.degree >= Degree.STEPPED and (cells := statement.model.program.at(x).hidden_errors()):
        remarks.append(messages.hidden_errors(statement, list(dict.fromkeys(cells))))
    return remarks
