"""Let the formulas choose the method. Each is imported only when it is chosen."""

from __future__ import annotations

import numpy as np

from excelml.engine.links import Sparse
from excelml.engine.tensor import Degree
from excelml.solver.matrices import Matrices
from excelml.solver.model import Bounds, Model, Outcome
from excelml.solver.run import Run
from excelml.solver.solution import Status


def optimise(model: Model, run: Run) -> Outcome:
    if model.degree == Degree.KINKED and not model.permutations and (outcome := _without_kinks(model, run)):
        return outcome
    if not model.permutations and (outcome := _proved(model, run)):
        return outcome
    from excelml.solver.newton import newton

    run.method = "smooth"
    local = newton(model, model.start, run, 200)
    return Outcome(
        Status.LOCAL if local.duals else Status.FEASIBLE, local.x, duals=local.duals, receding=local.receding
    )


def _proved(model: Model, run: Run) -> Outcome | None:
    """For the kinds of model whose optimum can be proved."""
    if model.degree <= Degree.AFFINE:
        return _linear(model, Matrices.of(model), run)
    if model.row_degree > Degree.AFFINE or model.degree > Degree.SMOOTH or not model.fits_dense:
        return None
    from excelml.solver.convex import ConvexQuadratic, linear_least_squares

    if model.residuals and model.residuals.degrees.max() <= Degree.AFFINE and not model.integer.any():
        run.method = "least squares"
        outcome = linear_least_squares(model, model.residuals)
        return outcome if outcome.x is not None and not model.rank(outcome.x)[0] else None
    if model.cost_degree > Degree.QUADRATIC or not (quadratic := ConvexQuadratic(model)).is_convex:
        return None
    run.method = "quadratic"
    outcome = quadratic.solve(model, model.start, run)
    if not outcome.solved:
        from excelml.solver.linear import infeasibility, unboundedness

        matrices = Matrices.of(model)
        # Only along a direction in which it does not curve can a convex cost fall for ever.
        hessian, gradient, rows, _ = quadratic.problem
        flat = Sparse.from_dense(np.vstack([rows, hessian]) / quadratic.units)
        limits = model.limits.joined(Bounds(np.zeros(model.size), np.zeros(model.size)))
        directions = matrices._replace(costs=gradient / quadratic.units, rows=flat, limits=limits)
        return infeasibility(matrices, run) or unboundedness(directions, run)
    return outcome


def _linear(model: Model, matrices: Matrices, run: Run) -> Outcome:
    from excelml.solver.linear import solve_linear

    run.method = "integer" if matrices.integer.any() else "linear"
    return solve_linear(matrices, run)


def _without_kinks(model: Model, run: Run) -> Outcome | None:
    from excelml.solver.kinks import Unkinked

    unkinked = Unkinked(model)
    wider = unkinked.model
    if wider.degree <= Degree.AFFINE:
        matrices = Matrices.of(wider)
        exact = unkinked.exact_matrices(matrices)
        outcome: Outcome | None = _linear(wider, exact or matrices, run)
        if exact and outcome and outcome.status is Status.UNBOUNDED and outcome.x is not None:
            return outcome._replace(x=outcome.x[: model.size])
    else:
        outcome = _proved(wider, run)
    if outcome is None:
        return None
    return unkinked.real_outcome(outcome)
