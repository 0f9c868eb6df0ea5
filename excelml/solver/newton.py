"""Newton's method with the exact Hessian. Under constraints each step is a quadratic program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from excelml.book.values import Floats, Indices
from excelml.engine.program import Point
from excelml.solver.model import Duals, Model
from excelml.solver.quadratic import ROUNDING, Quadratic, Step, is_convex, minimise
from excelml.solver.run import Run

_ARMIJO = 1e-4
_SHORTEST = 1e-14
FAR = 1e40


class Local(NamedTuple):
    """Where a descent ended. It has `duals` if the optimality conditions hold there.

    `noise` is the least change of cost that means anything. `units` makes the variables comparable.
    `downhill` is a direction that curves down, and `receding` the variables that never settle.
    It `is_narrow` if the Hessian is nearly singular.
    """

    x: Floats
    rank: tuple[float, float]
    noise: float = 0.0
    units: Floats | None = None
    duals: Duals | None = None
    downhill: Floats | None = None
    receding: Indices | None = None
    is_flat: bool = False
    is_narrow: bool = False
    was_convex: bool = False

    def beats(self, other: Local) -> bool:
        if self.rank[0] or other.rank[0]:
            return self.rank[0] < other.rank[0] * (1 - 1e-6)
        return self.rank[1] < other.rank[1] - other.noise - 1e-9 * abs(other.rank[1])

    def is_near(self, x: Floats) -> bool:
        if self.duals is None or self.units is None:
            return False
        return bool(
            np.all(np.abs(x - self.x) <= 0.01 * np.abs(self.x) + np.sqrt(100 * self.noise) * self.units)
        )


def newton(
    model: Model, x: Floats, run: Run, steps: int, *, while_convex: bool = False, known: Sequence[Local] = ()
) -> Local:
    """Descend from x. It ends early at an optimum that is `known`, or with `while_convex` where it is not."""
    descent = _Descent(model, x, run)
    for _ in range(steps):
        run.check()
        if not descent.plan() or (while_convex and descent.downhill is not None) or not descent.advance():
            break
        if reached := next((local for local in known if local.is_near(descent.x)), None):
            return reached
    return descent.result()


class _Descent:
    def __init__(self, model: Model, x: Floats, run: Run) -> None:
        self.model, self.run = model, run
        self.x = model.bounds.clip(x)
        self.point = (
            model.program.at_start() if np.array_equal(self.x, model.start) else model.program.at(self.x)
        )
        self.all_bounds = model.bounds.joined(model.limits)
        self.is_free = not (np.isfinite(self.all_bounds.lower) | np.isfinite(self.all_bounds.upper)).any()
        self.prices = np.zeros(model.size + model.height)
        self.penalties = np.zeros(model.height)
        self.largest = np.abs(self.x)
        self.noise, self.last_gain, self.last_p, self.drifts = 0.0, np.inf, np.full(model.size, np.inf), 0
        self.faint_steps, self.took_all = 0, True
        self.is_planned = self.is_stationary = self.is_flat = self.is_narrow = False
        self.downhill: Floats | None = None
        self.receding: Indices | None = None
        self.units = np.ones(model.size)

    def result(self) -> Local:
        rank = self.model.rank(self.x) if self.model.height else (0.0, float(self.point.values[0]))
        rank = rank if np.isfinite(rank[1]) else (np.inf, np.inf)
        holds = self.is_stationary and not rank[0]
        duals = Duals(self.prices[self.model.size :], self.prices[: self.model.size]) if holds else None
        return Local(
            self.x,
            rank,
            self.noise,
            self.units,
            duals,
            self.downhill,
            self.receding,
            self.is_flat,
            self.is_narrow,
        )

    def plan(self) -> bool:
        """Find the step that the derivatives here call for."""
        model, point = self.model, self.point
        if np.isnan(point.values).any():
            return False
        jacobian = point.jacobian()
        self.gradient, self.rows = jacobian[0], jacobian[1:]
        room = self.all_bounds.in_units(np.concatenate([self.x, point.values[1:]]), 1.0)
        if not np.isfinite(jacobian).all():
            return False
        if not self.is_planned and not self.is_free:
            self._estimate_prices()
        self.is_planned = True
        hessian = point.hessian(np.concatenate([[1.0], -self.prices[model.size :]]))
        self.is_flat = not self.gradient.any() and not hessian.any()
        problem = Quadratic(hessian, self.gradient, self.rows, room)
        self.units, self.row_units = problem.units()
        problem = problem.in_units(self.units, self.row_units)
        if not np.isfinite(problem.hessian).all():
            return False
        cost, extent = (
            abs(float(point.values[0])),
            float(np.abs(self.x / self.units) @ (np.diag(hessian) != 0)),
        )
        first_order = np.abs(self.x) @ (
            np.abs(self.gradient) + np.abs(self.prices[model.size :]) @ np.abs(self.rows)
        )
        self.noise = float(
            ROUNDING * (10 * cost + first_order + np.sqrt(cost) * extent) + (1e-13 * extent) ** 2
        )
        self.problem = problem._replace(hessian=self._convex(problem))
        step = self._step(self.problem)
        if step is not None:
            self.step, self.prices = step, step.prices
        return step is not None

    def _estimate_prices(self) -> None:
        """By least squares, over the rows and bounds that nearly hold."""
        model, values = self.model, np.concatenate([self.x, self.point.values[1:]])
        reach = 1e-6 * np.concatenate([np.abs(self.x), np.abs(self.rows) @ np.abs(self.x)])
        at_lower, at_upper = values <= self.all_bounds.lower + reach, values >= self.all_bounds.upper - reach
        free, held = ~(at_lower | at_upper)[: model.size], (at_lower | at_upper)[model.size :]
        if held.any() and free.any():
            sizes = np.where(self.x == 0, 1.0, np.abs(self.x))[free]
            rows = self.rows[held][:, free] * sizes
            lengths = np.maximum(np.abs(rows).max(axis=1), 1e-300)
            fit = np.linalg.lstsq(rows.T / lengths, self.gradient[free] * sizes, rcond=1e-10)[0]
            self.prices[model.size :][held] = fit / lengths
        self.prices[: model.size] = self.gradient - self.prices[model.size :] @ self.rows
        self.prices *= np.where(self.prices > 0, at_lower, at_upper)

    def _convex(self, problem: Quadratic) -> Floats:
        """Curvature across a bound or row that holds is of no account, so it may be made positive."""
        hessian, size = problem.hessian, self.model.size
        self.downhill = None
        self.is_narrow = not is_convex(hessian, -1e-11)
        if not self.is_narrow or is_convex(hessian):
            return hessian
        is_held = (self.prices != 0) | (problem.bounds.lower == problem.bounds.upper)
        free, rows = ~is_held[:size], problem.rows[is_held[size:]]
        hessian = hessian * free * free[:, None] + np.diag(~free)
        stiffness = (rows * free).T @ (rows * free) * np.abs(hessian).max()
        for weight in (1.0, 1e2, 1e4) if len(rows) else (0.0,):
            if is_convex(stiffened := hessian + weight * stiffness):
                return stiffened
        curvatures, directions = np.linalg.eigh(stiffened)
        if curvatures[0] < -1e-9:
            self.downhill = directions[:, 0] * self.units
        flipped: Floats = (directions * np.abs(curvatures)) @ directions.T
        return flipped

    def _step(self, problem: Quadratic) -> Step | None:
        size = self.model.size
        damped = problem.hessian + np.diag(np.where(np.diag(problem.hessian) == 0, 1e-9, ROUNDING / 10))
        if self.is_free:
            try:
                p = np.linalg.solve(damped, -problem.gradient)
            except np.linalg.LinAlgError:
                return None
            p = p if p @ problem.gradient <= 0 else -p
            step: Step | None = Step(p, np.zeros(len(self.prices)), np.zeros(len(self.prices)))
        else:
            step = minimise(problem._replace(hessian=damped), self.x[:size] / self.units, self.run)
        return (
            None
            if step is None or not np.isfinite(step.p).all()
            else step.in_plain_units(self.units, self.row_units)
        )

    def _merit(self, point: Point) -> float:
        values = point.values
        return float(
            values[0] + self.penalties @ self.model.limits.excess(values[1:])
            if len(values) > 1
            else values[0]
        )

    def advance(self) -> bool:
        """Take as much of the step as pays. False once there is no more to do."""
        model, p = self.model, self.step.p
        wanted = 1.5 * np.abs(self.prices[model.size :])
        self.penalties = np.maximum(wanted, (self.penalties + wanted) / 2)
        excess = model.limits.excess(self.point.values[1:])
        gain = float(self.penalties @ excess - self.gradient @ p)
        length = float(np.abs(p / self.units).max())
        is_feasible = bool(np.all(excess <= 1e-11 * (np.abs(self.rows) @ np.abs(self.x)) + 1e-13))
        if np.all(np.abs(p) <= 1e-15 * self.largest) or length <= 1e-14 * np.abs(self.x / self.units).max():
            self.is_stationary, self.receding = True, None
            self._move(
                self.step.taken(self.x, model.bounds) * (self.step.sides[: model.size] != 0)
                + self.x * (self.step.sides[: model.size] == 0)
            )
            return False
        reach = np.maximum(self.largest, 1e-300)
        plain_length = float(np.abs(p / reach).max())
        # Gains that keep shrinking while the steps do not are the mark of an optimum at infinity.
        is_outward = (
            (np.abs(p) > 1e-3 * np.abs(self.x)) & (p * self.x > 0) & (self.step.sides[: model.size] == 0)
        )
        is_drifting = (
            gain < self.last_gain
            and plain_length > 0.95 * (np.abs(self.last_p) / reach).max()
            and is_outward.any()
        )
        self.drifts = self.drifts + 1 if is_drifting else 0
        if self.drifts > 2:
            self.receding = np.flatnonzero(is_outward)
        elif plain_length < 1e-4 and self.took_all:
            self.receding = None
        has_moved = self._search(gain)
        is_faint = gain <= self.noise and is_feasible
        if not has_moved:
            self.is_stationary = gain <= 1e3 * self.noise and self.receding is None
            return False
        if is_faint and gain >= self.last_gain / 1.5:
            self.is_stationary = self.receding is None
            return False
        if np.abs(self.x).max() > FAR:
            self.receding = np.flatnonzero(np.abs(self.x) > 1e-3 * FAR)
            return False
        self.faint_steps += is_faint
        if is_faint and (self.drifts > 5 or self.faint_steps > 15 or gain < 1e-5 * self.last_gain < np.inf):
            self.is_stationary = self.receding is None
            return False
        self.last_gain, self.last_p = gain, p
        return True

    def _move(self, x: Floats) -> None:
        if not np.array_equal(x, self.x) and not np.isnan((point := self.model.program.at(x)).values).any():
            self.x, self.point = x, point

    def _search(self, gain: float) -> bool:
        """An error value at a trial point only shortens the step."""
        model, merit, share = self.model, self._merit(self.point), 1.0
        x = self.step.taken(self.x, model.bounds)
        while share > _SHORTEST:
            point = model.program.at(x)
            enough = merit - _ARMIJO * share * gain + self.noise
            reached = self._merit(point)
            if share == 1 and model.row_degree > 1 and reached > enough:
                x, point = self._corrected(x, point)
                reached = self._merit(point)
            if share == 1 and enough < reached < merit + 1e-3 * abs(merit) + gain:
                self.noise = max(self.noise, self._rounding())
                enough = merit - _ARMIJO * gain + self.noise
            if reached <= enough:
                self.x, self.point, self.largest = x, point, np.maximum(self.largest, np.abs(x))
                self.run.offer_values(x, point.values, model)
                self.took_all = share == 1
                return share == 1 or reached < merit - self.noise
            rise = reached - merit + share * gain
            share *= min(max(share * gain / (2 * rise), 0.1), 0.5) if np.isfinite(rise) else 0.25
            x = model.bounds.clip(self.x + share * self.step.p)
        return False

    def _rounding(self) -> float:
        """How far rounding in all the formulas can move the cost, which cancellation hides from its size."""
        weights = np.concatenate([[1.0], self.penalties])
        adjoints = self.point.adjoints(weights, self.model.program.steps)
        effects = (
            np.nan_to_num(adjoint * self.point.data(step).ravel()) for step, adjoint in adjoints.items()
        )
        return float(1e-15 * np.sqrt(sum(effect @ effect for effect in effects)))

    def _corrected(self, x: Floats, point: Point) -> tuple[Floats, Point]:
        """A straight step leaves a curved row; aim again, allowing for how far it did."""
        bend = np.pad(
            point.values[1:] - self.point.values[1:] - self.rows @ self.step.p, (self.model.size, 0)
        )
        bend[self.model.size :] /= self.row_units
        step = self._step(self.problem._replace(bounds=self.problem.bounds.in_units(bend, 1.0)))
        if step is None:
            return x, point
        x = step.taken(self.x, self.model.bounds)
        return x, self.model.program.at(x)
