"""Smooth models: descend, leave saddles, and start again elsewhere in case there is a better optimum."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from excelml.book.values import Floats
from excelml.solver.model import Model, Outcome
from excelml.solver.newton import FAR, Local, newton
from excelml.solver.run import Run, Stopped
from excelml.solver.solution import Status
from excelml.solver.space import Space, typical_sizes

# In elements of one evaluation: past the first, a descent that met no concavity is trusted; past the
# second, any that reached an optimum is.
_LARGE, _HUGE = 30_000, 1_000_000
_FEW_RESTARTS, _MOST_RESTARTS = 4, 150
_SPREADS = (0.5, 1.5, 1.0, 3.0)
_STARTS_FOR_ROOT = 24


def solve_smooth(model: Model, run: Run) -> Outcome:
    run.method = "smooth"
    restarts = _Restarts(model, run)
    try:
        restarts.run_all()
        restarts.leave_asymptote()
    except Stopped:
        if restarts.best is None or (model is run.model and run.best_rank < restarts.best.rank):
            raise
    assert restarts.best is not None
    return outcome_of(model, restarts.best)


def outcome_of(model: Model, local: Local) -> Outcome:
    if local.rank[0]:
        return Outcome(Status.FAILED, local.x if np.isfinite(local.rank[0]) else None)
    if not model.cost_degree:
        return Outcome(Status.OPTIMAL, local.x, 0.0)
    if np.abs(local.x).max() > FAR or local.rank[1] < -1e250:
        return Outcome(
            Status.FAILED, receding=np.flatnonzero(np.abs(local.x) >= 1e-3 * np.abs(local.x).max())
        )
    status = Status.FEASIBLE if local.duals is None else Status.LOCAL
    return Outcome(status, local.x, duals=local.duals, receding=local.receding)


def local_optimum(model: Model, x: Floats, run: Run, rounds: int = 6) -> Local:
    """Newton's method for as long as the model is convex; after that SciPy, with Newton's to finish."""
    x = model.bounds.clip(x)
    if not model.cost_degree or not model.fits_dense:
        best = Local(x, model.rank(x))
        if not model.cost_degree and not model.limits.excess(model.program.at(x).values[1:]).any():
            return best
    else:
        best = newton(model, x, run, 60, while_convex=True)
        if best.is_narrow and best.downhill is None and best.receding is None and not model.height:
            from excelml.solver.rebase import rebased

            best = rebased(model, best, run)
        if best.duals is not None or (best.receding is not None and best.downhill is None):
            return best._replace(was_convex=True)
        # Steps that looked convex may have led astray, where SciPy's careful ones from the start do not.
        if model.residuals or best.rank[0]:
            best = Local(x, model.rank(x))
    # For many variables under rows SciPy has only a first-order method, so Newton's goes first.
    is_middling = model.height and model.cost_degree and model.fits_dense and not model.is_small
    if is_middling and (found := _polished(model, best.x, run)).duals is not None:
        return found
    for _ in range(rounds if np.isfinite(best.rank[0]) else 0):
        found = _polished(model, _by_scipy(model, best, run), run)
        has_gained = found.beats(best)
        if not best.beats(found):
            best = found
        if best.duals is not None or not has_gained or np.abs(best.x).max() > FAR:
            break
    return best


def _by_scipy(model: Model, start: Local, run: Run) -> Floats:
    from excelml.solver.descent import descend, restore

    x, sizes = start.x, typical_sizes(model, start.x)
    if model.cost_degree:
        if start.units is not None and start.rank[1]:
            # A variable at 0 says nothing of its scale, but the curvature does.
            sizes = np.where(x == 0, np.minimum(sizes, start.units * np.sqrt(abs(start.rank[1]))), sizes)
        x = descend(model, x, sizes, run, 200)
        if not (miss := model.rank(x)[0]) or miss < min(start.rank[0], 1e-4) or not model.fits_dense:
            return x
        x = x if np.isfinite(miss) else start.x
    return restore(model, x, sizes, run)


def _polished(model: Model, x: Floats, run: Run, known: Sequence[Local] = ()) -> Local:
    """Newton's method, which carries on down the far side of each saddle."""
    if not model.cost_degree or not model.fits_dense:
        return Local(x, model.rank(x))
    local = newton(model, x, run, 50, known=known)
    for _ in range(10):
        if local.duals is None or local.downhill is None:
            break
        direction = local.downhill / np.abs(local.downhill / typical_sizes(model, local.x)).max()
        lengths = np.outer(4.0 ** np.arange(-6, 3), [1, -1]).ravel()
        trials = model.bounds.clip(local.x + lengths[:, None] * direction)
        values = model.program.values(trials)
        merits = values[:, 0] - (values[:, 1:] - model.program.at(local.x).values[1:]) @ local.duals.rows
        is_lower = merits < local.rank[1] - local.noise
        if not is_lower.any():
            break
        beyond = newton(model, trials[np.flatnonzero(is_lower)[:8][-1]], run, 50, known=known)
        if not beyond.beats(local):
            break
        local = beyond
    return local


def _is_asymptote(model: Model, x: Floats) -> bool:
    """Whether x has gone far, to where an equation is met only because its slope has faded as well."""
    if not (np.abs(x) > 10 * np.maximum(np.abs(model.start), 1.0)).any():
        return False
    point = model.program.at(x)
    slopes = point.sparse_jacobian()
    reach = slopes._replace(values=np.abs(slopes.values)).times(np.maximum(np.abs(x), 1.0))[1:]
    is_faded = model.limits.excess(point.values[1:]) >= 1e-4 * reach
    return bool((is_faded & (model.limits.lower == model.limits.upper)).any())


class _Restarts:
    """Each begins from the best of a batch of random points. They go on while new optima keep appearing."""

    def __init__(self, model: Model, run: Run) -> None:
        self.model, self.run = model, run
        self.best: Local | None = None
        self.optima: list[Local] = []

    def run_all(self) -> None:
        model, run = self.model, self.run
        self._note(best := local_optimum(model, model.start, run))
        size = model.program.elements + model.size**2 + (model.size + model.height) ** 3 // 100
        is_settled = best.duals is not None or best.receding is not None or not model.fits_dense
        is_trusted = not run.options.restarts or size > (_LARGE if best.was_convex else _HUGE)
        if not best.rank[0] and (not model.cost_degree or (is_settled and is_trusted and not best.is_flat)):
            return
        space, last_gain = Space(model, run), 0
        batch = int(np.clip(_HUGE // model.program.elements, 2, 64))
        most = int(np.clip(3 * _HUGE // size, _FEW_RESTARTS, _MOST_RESTARTS))
        for count in range(most):
            more = min(8 * max(len(self.optima) - 1, 0), 40)
            patience = 30 if best.is_flat else 12 if best.rank[0] else _FEW_RESTARTS + more
            if (
                count - last_gain >= patience
                or not (best.rank[0] or model.cost_degree)
                or np.abs(best.x).max() > FAR
            ):
                break
            run.check()
            x = self._next_start(space, best, count, batch)
            if x is not None and self._note(found := self._descent(x, best)):
                best, last_gain = found, count + 1

    def leave_asymptote(self) -> None:
        """A present value nears 0 at an endless rate, but the rate that is wanted is its root."""
        model, best = self.model, self.best
        if model.cost_degree or best is None or best.rank[0] or not _is_asymptote(model, best.x):
            return
        space = Space(model, self.run)
        starts = space.sample(_STARTS_FOR_ROOT, space.start, 2.0)
        for x in starts[np.abs(starts).max(axis=1).argsort()]:
            found = local_optimum(model, x, self.run, 1)
            if not found.rank[0] and not _is_asymptote(model, found.x):
                self.best = found
                return

    def _next_start(self, space: Space, best: Local, count: int, batch: int) -> Floats | None:
        around = space.start if count % 2 or best.receding is not None else best.x
        points = space.sample(batch, around, _SPREADS[count // 2 % len(_SPREADS)] + count / 30)
        if count >= _FEW_RESTARTS and count % 2 == 0 and not best.rank[0]:
            # With many optima, the next better one usually differs from the best in a few variables.
            moved = self.run.random.random(points.shape).argsort(axis=1) <= count % 3
            points = np.where(moved, points, best.x)
        costs, misses = self.model.measure(points)
        # The best of a batch tends to lie in the basin that is already known, so its size varies.
        usable = np.flatnonzero(np.isfinite(costs) & (costs != best.rank[1]) | (misses < best.rank[0]))
        usable = usable if count % 4 != 1 or best.rank[0] else usable[:3]
        if not len(usable):
            return None
        order = (
            costs[usable].argsort().argsort() + misses[usable].argsort(kind="stable").argsort() * misses.any()
        )
        chosen: Floats = points[usable[order.argmin()]]
        return chosen

    def _descent(self, x: Floats, best: Local) -> Local:
        if best.rank[0] or not self.model.cost_degree:
            return local_optimum(self.model, x, self.run, 1)
        found = _polished(self.model, x, self.run, self.optima)
        if found.duals is None and found.beats(best):
            further = local_optimum(self.model, found.x, self.run)
            return found if found.beats(further) else further
        return found

    def _note(self, found: Local) -> bool:
        """Whether it is the best so far."""
        is_new = all(found.beats(other) or other.beats(found) for other in self.optima)
        if found.duals is not None and is_new and not found.is_flat:
            self.optima.append(found)
        if (best := self.best) is not None:
            is_surer = best.duals is None and best.receding is None and found.duals is not None
            if best.beats(found) if is_surer else not found.beats(best):
                return False
            if found.duals is None and found.receding is None:
                found = found._replace(receding=best.receding)
        self.best = found
        self.run.offer(found.x, found.rank, self.model)
        return True
