"""Let the formulas choose the method."""

from __future__ import annotations

import numpy as np

from excelml.engine.tensor import Degree
from excelml.solver.matrices import Matrices
from excelml.solver.model import Model, Outcome
from excelml.solver.run import Run
from excelml.solver.solution import Status


def optimise(model: Model, run: Run) -> Outcome:
    if max(model.cost_degree, model.row_degree) <= Degree.AFFINE:
        from excelml.solver.linear import solve_linear

        run.method = "linear"
        return solve_linear(Matrices.of(model), run)
    run.method = "Newton"
    x, one = model.start, np.ones(1)
    for _ in range(200):
        point = model.program.at(x)
        g, h = point.gradient(one), point.hessian(one)
        d = np.sqrt(np.abs(np.diag(h))) + 1e-300
        step = -np.linalg.lstsq(h / d / d[:, None], g / d, rcond=1e-15)[0] / d
        if -g @ step < 1e-13 * abs(point.values[0]):
            return Outcome(Status.LOCAL, x + step)
        for _ in range(60):
            if model.program.at(x + step).values[0] <= point.values[0]:
                break
            step /= 2
        x = x + step
    return Outcome(Status.FEASIBLE, x)
