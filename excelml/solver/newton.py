"""Newton's method with the exact Hessian. Under constraints each step is a quadratic program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from excelml.book.values import Floats, Indices
from excelml.engine.program import Point
from excelml.engine.tensor import Degree
from excelml.solver.expansion import Expansion
from excelml.solver.model import Duals, Model
from excelml.solver.quadratic import Step
from excelml.solver.run import Run

_ARMIJO = 1e-4
_SHORTEST = 1e-14
# A variable that has come this far is on its way to infinity.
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
        noise = min(self.noise, other.noise) or max(self.noise, other.noise)
        return self.rank[1] < other.rank[1] - noise - 1e-9 * abs(other.rank[1])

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
    if np.isnan(descent.point.values).any():
        return Local(descent.x, (np.inf, np.inf))
    prices, is_stationary = None, None
    for _ in range(steps):
        run.check()
        here = Expansion(model, descent.x, descent.point, prices)
        descent.noise = here.noise
        if (while_convex and here.downhill is not None) or (step := here.step(run)) is None:
            break
        prices, is_stationary = step.prices, descent.advance(here, step)
        if is_stationary and here.was_overpriced(step):
            is_stationary, descent.penalties = None, np.zeros(model.height)
        if is_stationary is not None:
            break
        if reached := next((local for local in known if local.is_near(descent.x)), None):
            return reached
    # What a point gains from the rows' tolerance must not count for it.
    rank = model.rank(descent.x)[0] if model.height else 0.0, descent.merit(descent.point)
    duals = step.duals if is_stationary and step and not rank[0] else None
    shape = here.downhill, descent.receding, here.is_flat, here.is_narrow
    return Local(descent.x, rank, descent.noise, here.units, duals, *shape)


class _Descent:
    """Steps are judged by a merit: the cost, plus a penalty above each row's price for what it misses."""

    def __init__(self, model: Model, x: Floats, run: Run) -> None:
        self.model, self.run, self.x = model, run, model.bounds.clip(x)
        is_start = np.array_equal(self.x, model.start)
        self.point = model.program.at_start() if is_start else model.program.at(self.x)
        self.penalties = np.zeros(model.height)
        self.noise = 0.0
        self.receding: Indices | None = None
        self._largest = np.maximum(np.abs(self.x), 1e-300)
        self._last_gain, self._last_p, self._took_all = np.inf, np.full(model.size, np.inf), True
        self._drifts = self._faint_steps = 0

    def advance(self, here: Expansion, step: Step) -> bool | None:
        """Take as much of the step as pays. Once there is no more to do, say whether this is an optimum."""
        if self._is_negligible(step.p, here.units):
            self._settle_on_bounds(step)
            self.receding = None
            return True
        wanted = 1.5 * np.abs(step.duals.rows)
        self.penalties = np.maximum(wanted, (self.penalties + wanted) / 2)
        excess = self.model.limits.excess(self.point.values[1:])
        is_feasible = np.all(excess <= 1e-11 * (np.abs(here.rows) @ np.abs(self.x)) + 1e-13)
        gain = float(self.penalties @ excess - here.gradient @ step.p)
        self._watch_drift(step, gain)
        if not self._search(here, step, gain):
            return gain <= 1e3 * self.noise and self.receding is None
        if np.abs(self.x).max() > FAR:
            self.receding = np.flatnonzero(np.abs(self.x) > 1e-3 * FAR)
            return False
        # Once the cost cannot show a gain, steps still add digits until they have converged or stall.
        if gain <= self.noise and is_feasible:
            self._faint_steps += 1
            has_converged, has_stalled = gain < 1e-5 * self._last_gain < np.inf, gain >= self._last_gain / 1.5
            if has_converged or has_stalled or self._drifts > 5 or self._faint_steps > 15:
                return self.receding is None
        self._last_gain, self._last_p = gain, step.p
        return None

    def _is_negligible(self, p: Floats, units: Floats) -> bool:
        is_rounding = np.abs(p / units).max() <= 1e-14 * np.abs(self.x / units).max()
        return bool(is_rounding or np.all(np.abs(p) <= 1e-15 * np.minimum(self._largest, 1.0)))

    def _settle_on_bounds(self, step: Step) -> None:
        x = step._replace(p=np.zeros(len(self.x))).taken(self.x, self.model.bounds)
        if not np.array_equal(x, self.x) and not np.isnan((point := self.model.program.at(x)).values).any():
            self.x, self.point = x, point

    def _watch_drift(self, step: Step, gain: float) -> None:
        """Gains that keep shrinking while the steps do not are the mark of an optimum at infinity."""
        p, (lower, upper) = step.p, self.model.bounds
        length, last_length = (np.abs(each / self._largest).max() for each in (p, self._last_p))
        is_outward = (
            (np.abs(p) > 1e-3 * np.abs(self.x)) & (p * self.x > 0) & np.isinf(np.where(p > 0, upper, lower))
        )
        is_drifting = gain < self._last_gain and length > 0.95 * last_length and is_outward.any()
        self._drifts = self._drifts + 1 if is_drifting else 0
        if self._drifts > 2:
            self.receding = np.flatnonzero(is_outward)
        elif length < 1e-4 and self._took_all:
            self.receding = None

    def merit(self, point: Point) -> float:
        return float(point.values[0] + self.penalties @ self.model.limits.excess(point.values[1:]))

    def _search(self, here: Expansion, step: Step, gain: float) -> bool:
        """Whether it moved to some purpose. An error value at a trial point only shortens the step."""
        model, merit, share = self.model, self.merit(self.point), 1.0
        x, point = self._full_step(here, step, merit, gain)
        while share > _SHORTEST:
            reached = self.merit(point)
            if reached <= merit - _ARMIJO * share * gain + self.noise:
                self.x, self.point, self._took_all = x, point, share == 1
                self._largest = np.maximum(self._largest, np.abs(x))
                self.run.offer_values(x, point.values, model)
                return share == 1 or reached < merit - self.noise
            rise = reached - merit + share * gain
            share *= min(max(share * gain / (2 * rise), 0.1), 0.5) if 0 < rise < np.inf else 0.25
            x = model.bounds.clip(self.x + share * step.p)
            point = model.program.at(x)
        return False

    def _full_step(self, here: Expansion, step: Step, merit: float, gain: float) -> tuple[Floats, Point]:
        """A good step may seem to fail because it leaves a curved row, or through rounding alone."""
        model, enough = self.model, merit - _ARMIJO * gain + self.noise
        point = model.program.at(x := step.taken(self.x, model.bounds))
        if model.row_degree > Degree.AFFINE and self.merit(point) > enough:
            bend = point.values[1:] - self.point.values[1:] - here.rows @ step.p
            if corrected := here.step(self.run, bend):
                point = model.program.at(x := corrected.taken(self.x, model.bounds))
        if enough < self.merit(point) < merit + 1e-3 * abs(merit) + gain:
            self.noise = max(self.noise, self._rounding())
        return x, point

    def _rounding(self) -> float:
        """How far rounding in all the formulas can move the cost, which cancellation hides from its size."""
        adjoints = self.point.adjoints(np.concatenate([[1.0], self.penalties]), self.model.program.steps)
        effects = (np.nan_to_num(slope * self.point.data(step).ravel()) for step, slope in adjoints.items())
        rounding = float(1e-15 * np.sqrt(sum(effect @ effect for effect in effects)))
        return rounding if np.isfinite(rounding) else 0.0
