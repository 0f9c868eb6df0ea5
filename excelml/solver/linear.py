"""Linear and integer programs, by HiGHS."""

from __future__ import annotations

from typing import Any

import highspy
import numpy as np

from excelml.book.values import Floats
from excelml.solver.matrices import Matrices
from excelml.solver.model import Bounds, Conflict, Duals, Outcome, Ranges
from excelml.solver.run import Run
from excelml.solver.solution import Status

_State = highspy.HighsModelStatus
# Below this many entries a linear program is solved sooner than presolve could look at it.
_SMALL = 20_000


def solve_linear(matrices: Matrices, run: Run, start: Floats | None = None) -> Outcome:
    program = LinearProgram(matrices, run)
    program.is_shown = True
    if start is not None and program.is_integer and start.any() and matrices.allows(start):
        program.highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start / program.units)
    state = program.solve()
    if state in (_State.kInfeasible, _State.kUnbounded, _State.kUnboundedOrInfeasible):
        return without_optimum(matrices, run)
    if not program.has_point():
        return Outcome(Status.FAILED)
    x, proved = program.point(), state == _State.kOptimal
    if matrices.integer.any():
        gap = program.highs.getInfo().mip_gap
        proved = proved and (run.options.gap == 0 or gap <= 1e-9)
        known_gap = 0.0 if proved else gap if np.isfinite(gap) else None
        return Outcome(
            Status.OPTIMAL if proved else Status.FEASIBLE, program.with_whole_numbers(x), known_gap
        )
    if not proved:
        return Outcome(Status.FEASIBLE, x)
    return Outcome(
        Status.OPTIMAL, x, 0.0, program.duals(), program.ranges() if run.options.sensitivity else None
    )


def without_optimum(matrices: Matrices, run: Run) -> Outcome:
    """Tell a model with no point from one with no limit, and say what makes it so."""
    return infeasibility(matrices, run) or unboundedness(matrices, run) or Outcome(Status.FAILED)


def infeasibility(matrices: Matrices, run: Run) -> Outcome | None:
    """None if there is a point."""
    constraints = LinearProgram(matrices._replace(costs=np.zeros_like(matrices.costs)), run)
    state = constraints.solve()
    if state == _State.kInfeasible:
        return Outcome(Status.INFEASIBLE, conflict=constraints.conflict())
    return Outcome(Status.FAILED) if run.stopped_by else None


def has_no_point(matrices: Matrices, run: Run) -> bool:
    return (
        LinearProgram(matrices._replace(costs=np.zeros_like(matrices.costs)), run).solve()
        == _State.kInfeasible
    )


def unboundedness(matrices: Matrices, run: Run) -> Outcome | None:
    """Given that there is a point, a direction that keeps every constraint and lowers the cost is proof."""
    bounds, limits = (
        Bounds(np.where(np.isfinite(lower), 0.0, -reach), np.where(np.isfinite(upper), 0.0, reach))
        for (lower, upper), reach in ((matrices.bounds, _units(matrices)[1]), (matrices.limits, np.inf))
    )
    rays = LinearProgram(
        matrices._replace(bounds=bounds, limits=limits, integer=np.zeros_like(matrices.integer)), run
    )
    if rays.solve() != _State.kOptimal:
        return None
    ray = rays.point()
    return (
        Outcome(Status.UNBOUNDED, ray)
        if matrices.costs @ ray < -1e-9 * np.abs(matrices.costs * ray).sum()
        else None
    )


class LinearSeries:
    """Continuous programs of one shape, each started from the basis of the one before."""

    def __init__(self) -> None:
        self._program: LinearProgram | None = None

    def solve(self, matrices: Matrices, run: Run) -> tuple[Status | None, Floats | None]:
        """The optimum, or that there is no point. Anything else has no status, and needs `solve_linear`."""
        if self._program is None:
            self._program = LinearProgram(matrices, run)
        else:
            self._program.run = run
            self._program.change(matrices)
        state = self._program.solve()
        if state == _State.kOptimal:
            return Status.OPTIMAL, self._program.point()
        return Status.INFEASIBLE if state == _State.kInfeasible else None, None


class LinearProgram:
    """HiGHS drops tiny coefficients and its tolerances are absolute, so it gets the model in even units."""

    def __init__(self, matrices: Matrices, run: Run) -> None:
        self.run = run
        self.is_shown = False
        self.is_integer = bool(matrices.integer.any())
        rows = matrices.rows
        self.highs = highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        if self.is_integer:
            highs.setOptionValue("mip_rel_gap", float(run.options.gap))
            highs.setOptionValue("mip_abs_gap", 0.0)
            highs.setOptionValue("random_seed", abs(run.options.seed) % 2**31)
            highs.cbMipInterrupt.subscribe(self._watch_branching)
        elif len(rows.values) < _SMALL:
            highs.setOptionValue("presolve", "off")
        else:
            highs.cbSimplexInterrupt.subscribe(self._watch)
        self._load(matrices)

    def change(self, matrices: Matrices) -> None:
        """Take other numbers for the same variables and rows, and keep the basis."""
        old, highs = self.matrices, self.highs
        if matrices.rows is old.rows and matrices.costs is old.costs and matrices.bounds is old.bounds:
            self.matrices, self.limits = matrices, matrices.limits.in_units(0.0, self.row_units)
            height = len(self.row_units)
            highs.changeRowsBounds(height, np.arange(height, dtype=np.int32), *self.limits)
            highs.changeObjectiveOffset(matrices.offset / self.cost_unit)
            return
        basis = highs.getBasis()
        self._load(matrices)
        if basis.valid:
            highs.setBasis(basis)

    def _load(self, matrices: Matrices) -> None:
        self.matrices, rows = matrices, matrices.rows
        self.row_units, self.units, self.cost_unit = _units(matrices)
        self.bounds = matrices.bounds.in_units(0.0, self.units)
        self.limits = matrices.limits.in_units(0.0, self.row_units)
        self.highs.passModel(
            rows.width,
            rows.height,
            len(rows.values),
            int(highspy.MatrixFormat.kRowwise),
            int(highspy.ObjSense.kMinimize),
            matrices.offset / self.cost_unit,
            matrices.costs * self.units / self.cost_unit,
            *self.bounds,
            *self.limits,
            rows.starts.astype(np.int32),
            rows.columns.astype(np.int32),
            rows.values * self.units[rows.columns] / self.row_units[rows.rows],
            matrices.integer.astype(np.int32),
        )

    def _watch(self, event: Any) -> None:
        if self.run.must_stop():
            event.interrupt()

    def _watch_branching(self, event: Any) -> None:
        if self.is_shown and np.isfinite(cost := event.data_out.mip_primal_bound):
            self.run.show(cost * self.cost_unit, event.data_out.mip_gap)
        self._watch(event)

    def solve(self) -> highspy.HighsModelStatus:
        self.highs.setOptionValue("time_limit", self.highs.getRunTime() + self.run.seconds_left)
        self.highs.run()
        state = self.highs.getModelStatus()
        if state == _State.kTimeLimit:
            self.run.stopped_by = "time-limit"
        return state

    def has_point(self) -> bool:
        return bool(self.highs.getInfoValue("primal_solution_status")[1] == highspy.kSolutionStatusFeasible)

    def point(self) -> Floats:
        return self.matrices.bounds.clip(np.array(self.highs.getSolution().col_value) * self.units)

    def with_whole_numbers(self, x: Floats) -> Floats:
        """Round the integers and solve for the rest, so that nothing leaks through a big coefficient."""
        integer, (lower, upper) = self.matrices.integer, self.matrices.bounds
        rounded = np.where(integer, np.round(x), x)
        if integer.all() or (self.run.stopped_by and self.matrices.allows(rounded)):
            return rounded
        fixed = Bounds(np.where(integer, rounded, lower), np.where(integer, rounded, upper))
        rest = LinearProgram(self.matrices._replace(bounds=fixed, integer=np.zeros_like(integer)), self.run)
        rest.highs.run()
        return rest.point() if rest.highs.getModelStatus() == _State.kOptimal else rounded

    def duals(self) -> Duals:
        solution = self.highs.getSolution()
        return Duals(
            np.array(solution.row_dual) * self.cost_unit / self.row_units,
            np.array(solution.col_dual) * self.cost_unit / self.units,
        )

    def ranges(self) -> Ranges | None:
        ranging = self.highs.getRanging()[1]
        if not ranging.valid:
            return None
        size = len(self.units)
        costs = (np.array(end.value_[:size]) for end in (ranging.col_cost_dn, ranging.col_cost_up))
        lowest, highest = (np.array(end.value_) for end in (ranging.row_bound_dn, ranging.row_bound_up))
        # A row that does not bind keeps its price of 0 until its limit reaches it.
        basic = np.array(
            [state == highspy.HighsBasisStatus.kBasic for state in self.highs.getBasis().row_status]
        )
        values = np.array(self.highs.getSolution().row_value)
        lowest = np.where(basic, np.where(np.isfinite(self.limits.upper), values, -np.inf), lowest)
        highest = np.where(basic, np.where(np.isfinite(self.limits.lower), values, np.inf), highest)
        limits = np.where(np.isfinite(self.limits.lower), *self.limits)
        return Ranges(
            self.matrices.costs,
            _room(self.matrices.costs, *(end * self.cost_unit / self.units for end in costs)),
            _room(*(side * self.row_units for side in (limits, lowest, highest))),
        )

    def conflict(self) -> Conflict:
        """Leave out ever smaller groups of rows, then of bounds, for as long as the rest still conflict."""
        height, size = len(self.row_units), len(self.units)
        row_numbers, numbers = np.arange(height, dtype=np.int32), np.arange(size, dtype=np.int32)
        self.highs.setOptionValue("presolve", "on" if self.is_integer else "off")

        def conflicts(kept: Any) -> bool:
            rows, lower, upper = np.split(kept, [height, height + size])
            self.highs.changeRowsBounds(height, row_numbers, *self.limits.only(rows, rows))
            self.highs.changeColsBounds(size, numbers, *self.bounds.only(lower, upper))
            return self.solve() == _State.kInfeasible

        kept = np.concatenate([np.ones(height, bool), *map(np.isfinite, self.bounds)])
        groups = [height + np.flatnonzero(kept[height:]), np.arange(height)]
        if not self.is_integer:
            proof = self._in_proof()
            if proof is not None and conflicts(kept & proof):
                kept &= proof
        while groups and not self.run.must_stop():
            group = groups.pop()
            group = group[kept[group]]
            kept[group] = False
            if len(group) and not conflicts(kept):
                kept[group] = True
                groups += np.array_split(group, 2) if len(group) > 1 else []
        rows, lower, upper = map(np.flatnonzero, np.split(kept, [height, height + size]))
        return Conflict(rows, lower, upper, irreducible=not self.run.stopped_by)

    def _in_proof(self) -> Any:
        """The rows and bounds that HiGHS's own proof of infeasibility uses."""
        _, found, ray = self.highs.getDualRay()
        if not found:
            return None
        rows = self.matrices.rows
        used = np.abs(ray) > 0
        touched = np.bincount(rows.columns[used[rows.rows]], minlength=rows.width) > 0
        return np.concatenate([used, touched, touched])


def _room(values: Floats, lowest: Floats, highest: Floats) -> tuple[Floats, Floats]:
    return np.maximum(highest - values, 0.0), np.maximum(values - lowest, 0.0)


def _units(matrices: Matrices) -> tuple[Floats, Floats, float]:
    """Powers of two for the rows, the variables and the cost. Ordinary magnitudes are left alone."""
    rows, costs = matrices.rows, np.abs(matrices.costs)
    row_units, units = np.ones(rows.height), np.ones(rows.width)
    sizes = np.abs(rows.values)
    if len(sizes) and not 1e-4 < sizes.min() <= sizes.max() < 1e9:
        logs, row_of = np.log2(sizes), rows.rows
        row_logs, column_logs = np.zeros(rows.height), np.zeros(rows.width)
        in_row = np.maximum(np.diff(rows.starts), 1)
        in_column = np.maximum(np.bincount(rows.columns, minlength=rows.width), 1)
        for _ in range(4):
            row_logs = np.bincount(row_of, logs + column_logs[rows.columns], rows.height) / in_row
            column_logs = np.bincount(rows.columns, row_logs[row_of] - logs, rows.width) / in_column
            column_logs[matrices.integer] = 0.0
        row_units, units = 2.0 ** np.round(row_logs), 2.0 ** np.round(column_logs)
    largest = float((costs * units).max())
    return (
        row_units,
        units,
        1.0 if largest == 0 or 0.1 < largest < 1e9 else 2.0 ** round(np.log2(largest) - 5),
    )
