"""Descend from one point with `scipy.optimize`, in even units. An error value only shortens a step."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize

from excelml.book.values import Floats
from excelml.engine.program import Point, Program
from excelml.solver.model import Bounds, Model
from excelml.solver.run import Run

# Its stubs refuse functions of arrays of any shape.
optimize: Any = scipy.optimize

_FIRST_STEP = 0.3


class _Scaled:
    """A program over the variables that are free to move, counted from x in units of `sizes`."""

    def __init__(self, model: Model, program: Program, x: Floats, sizes: Floats, run: Run) -> None:
        self.model, self.program, self.x, self.run = model, program, x, run
        self.free = model.bounds.lower < model.bounds.upper
        self.sizes = sizes[self.free]
        self.bounds = model.bounds.take(self.free).in_units(x[self.free], self.sizes)
        self.origin = self._last = np.zeros(len(self.sizes))
        self._point = program.at(x)

    def plain(self, u: Floats) -> Floats:
        x = self.x.copy()
        x[self.free] += u * self.sizes
        return self.model.bounds.clip(x)

    def at(self, u: Floats) -> Point:
        if not np.array_equal(u, self._last):
            self.run.check()
            self._last, self._point = u.copy(), self.program.at(x := self.plain(u))
            if self.program is self.model.program:
                self.run.offer_values(x, self._point.values, self.model)
        return self._point

    def jacobian(self, u: Floats) -> Floats:
        return np.nan_to_num(self.at(u).jacobian()[:, self.free] * self.sizes, posinf=1e150, neginf=-1e150)

    def gradient(self, u: Floats, weights: Floats) -> Floats:
        return np.nan_to_num(
            self.at(u).gradient(weights)[self.free] * self.sizes, posinf=1e150, neginf=-1e150
        )

    def output_units(self) -> Floats:
        """How far each output moves over one unit of the variables."""
        point = self.at(self.origin)
        slopes, sizes = point.sparse_jacobian(), np.zeros(len(self.x))
        sizes[self.free] = self.sizes
        units = np.sqrt(np.bincount(slopes.rows, (slopes.values * sizes[slopes.columns]) ** 2, slopes.height))
        units = np.maximum(units, 1e-4 * np.abs(point.values))
        return np.where((units > 0) & np.isfinite(units), units, 1.0)


def descend(model: Model, x: Floats, sizes: Floats, run: Run, steps: int) -> Floats:
    """`x` must give no error value. The result is not always better."""
    if model.fits_dense and model.residuals:
        scaled = _Scaled(model, model.residuals, x, sizes, run)
        return _least_squares(scaled, lambda u: scaled.at(u).values, scaled.jacobian, 10 * steps)
    scaled = _Scaled(model, model.program, x, sizes, run)
    if not len(scaled.sizes):
        return x
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return scaled.plain((_slsqp if model.is_small else _augmented_lagrangian)(scaled, steps))


def restore(model: Model, x: Floats, sizes: Floats, run: Run) -> Floats:
    """Meet the rows, whatever the cost, by least squares on what they miss."""
    scaled = _Scaled(model, model.program, x, sizes, run)
    units = scaled.output_units()[1:]

    def misses(u: Floats) -> Floats:
        values = scaled.at(u).values
        # An error in the cost must shorten the step too.
        return np.asarray((values[1:] - model.limits.clip(values[1:])) / units + 0 * values[0])

    def slopes(u: Floats) -> Floats:
        counts = (misses(u) != 0) | (model.limits.lower == model.limits.upper)
        return np.asarray(scaled.jacobian(u)[1:] * (counts / units)[:, None])

    return _least_squares(scaled, misses, slopes, 200)


def _least_squares(
    scaled: _Scaled, residuals: Callable[[Any], Floats], slopes: Callable[[Any], Floats], steps: int
) -> Floats:
    size = float(np.abs(residuals(scaled.origin)).max(initial=0.0))
    if not size or not len(scaled.sizes):
        return scaled.x
    # SciPy takes its first trust radius from the length of the start, so that is made 1 in each unit.
    try:
        with warnings.catch_warnings(action="ignore"):
            found = optimize.least_squares(
                lambda u: residuals(u - 1) / size,
                scaled.origin + 1,
                lambda u: slopes(u - 1) / size,
                scaled.bounds.in_units(-1.0, 1.0),
                ftol=1e-14,
                xtol=1e-14,
                gtol=None,
                max_nfev=steps,
            )
    except (ValueError, np.linalg.LinAlgError):
        # It steps off the bounds before it begins, and may meet an error value or an overflow there.
        return scaled.x
    return scaled.plain(found.x - 1)


def _slsqp(scaled: _Scaled, steps: int) -> Floats:
    units, (lower, upper) = scaled.output_units(), scaled.model.limits
    cost_only = np.eye(1, len(units))[0] * _FIRST_STEP / units[0]
    first = scaled.at(scaled.origin).values[0] * cost_only[0]

    def cost(u: Floats) -> float:
        values = scaled.at(u).values
        return 1e30 if np.isnan(values).any() else float(values[0] * cost_only[0] - first)

    def rows(kind: str, chosen: Any, limit: Floats, sign: float) -> dict[str, Any]:
        outputs = 1 + np.flatnonzero(chosen)
        factors = sign / units[outputs]
        return {
            "type": kind,
            "fun": lambda u: np.nan_to_num((scaled.at(u).values[outputs] - limit[chosen]) * factors),
            "jac": lambda u: scaled.jacobian(u)[outputs] * factors[:, None],
        }

    # SLSQP refuses equalities that repeat each other, and takes the same as two inequalities.
    is_equal = lower == upper
    if (
        is_equal.any()
        and np.linalg.matrix_rank(scaled.jacobian(scaled.origin)[1:][is_equal]) < is_equal.sum()
    ):
        is_equal[:] = False
    kinds = [
        ("eq", is_equal, lower, 1.0),
        ("ineq", np.isfinite(lower) & ~is_equal, lower - 1e-12 * units[1:] * (lower == upper), 1.0),
        ("ineq", np.isfinite(upper) & ~is_equal, upper + 1e-12 * units[1:] * (lower == upper), -1.0),
    ]
    constraints = [rows(*kind) for kind in kinds if kind[1].any()]
    found = optimize.minimize(
        cost,
        scaled.origin,
        jac=lambda u: scaled.gradient(u, cost_only),
        method="SLSQP",
        bounds=optimize.Bounds(*scaled.bounds),
        constraints=constraints,
        options={"maxiter": steps, "ftol": 1e-10},
    )
    reached: Floats = np.nan_to_num(found.x)
    return reached


def _augmented_lagrangian(scaled: _Scaled, steps: int) -> Floats:
    """L-BFGS-B on the cost plus a penalty whose centre follows the multipliers. It needs only gradients."""
    units = scaled.output_units()
    limits: Bounds = scaled.model.limits.in_units(0.0, units[1:])
    shifts, weight, u, last_miss = np.zeros(len(units) - 1), 10.0, scaled.origin, np.inf
    worst = abs(scaled.at(u).values[0] / units[0])

    def beyond(u: Floats) -> Floats:
        rows = scaled.at(u).values[1:] / units[1:] + shifts
        return rows - limits.clip(rows)

    def penalised(u: Floats) -> tuple[float, Floats]:
        nonlocal worst
        excess = beyond(u)
        value = float(scaled.at(u).values[0] / units[0] + weight * excess @ excess / 2)
        if not np.isfinite(value):
            return 2 * worst + 1, np.zeros(len(u))
        worst = max(worst, abs(value))
        return value, scaled.gradient(u, np.concatenate([[1.0], weight * excess]) / units)

    for _ in range(1 if not len(shifts) else 4 if scaled.model.fits_dense else 30):
        options = {"maxiter": 10 * steps, "ftol": 1e-15, "gtol": 1e-11, "maxls": 40}
        u = optimize.minimize(
            penalised, u, jac=True, method="L-BFGS-B", bounds=optimize.Bounds(*scaled.bounds), options=options
        ).x
        excess = beyond(u)
        miss, shifts = np.abs(excess - shifts).max(initial=0.0), excess
        if miss < 1e-7 and (scaled.model.fits_dense or not scaled.model.rank(scaled.plain(u))[0]):
            break
        if miss > last_miss / 4:
            weight, shifts = 10 * weight, shifts / 10
        last_miss = miss
    return u
