"""What the two-class and softmax sheets share: the penalty, the test of the optimum, and the fit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from excelml.book.values import Floats
from excelml.layout.expression import Array, Expr
from excelml.layout.functions import EXP, IF, IFERROR, INDEX, MIN_OF, MINVERSE, MMULT, SQRT, SUMPRODUCT, SUMSQ
from excelml.layout.page import Page
from excelml.layout.panels import Label
from excelml.layout.ranges import Range
from excelml.models.collinear import refuse_collinear
from excelml.models.task import SOLVED, Task

# Past this size of z, 1 - prob has lost half its digits. Separated classes drive z far beyond it.
MODERATE_Z = 15
_LARGEST_EXPONENT = 700


def probability(z: Expr) -> Expr:
    """1/(1+EXP(-z)), for any z."""
    return 1 / (1 + EXP(MIN_OF(-z, _LARGEST_EXPONENT)))


def penalty_input(task: Task) -> Range | None:
    strength = task.settings.C
    if strength is None or math.isinf(strength):
        return None
    return task.parameter(
        "C", float(strength), "penalty_C", "the smaller it is, the stronger the penalty", minimum=1e-300
    )


def objective(task: Task, likelihood: Range, slopes: Range, strength: Range | None) -> Range:
    """The cell to maximise."""
    call = "LogisticRegression(C=%s)" % ("inf" if strength is None else f"{task.settings.C:g}")
    penalty = (
        ""
        if strength is None
        else ", less the sum of the squared coefficients over 2C. The intercept is not penalised"
    )
    task.objective = (
        f"It maximises MLE, the sum of the training rows' log-likelihoods{penalty}. In scikit-learn: {call}."
    )
    if strength is None:
        return likelihood
    penalised = likelihood - SUMSQ(slopes) / (2 * strength)
    return task.fit.add(
        "penalised MLE", penalised, note="MLE − Σ coef² / 2C, which is maximised", name="objective"
    )


def check_features(task: Task) -> Floats:
    """The training rows' features, which without a penalty must not repeat one another."""
    x = task.calculate().values(task.x)
    x = x if task.training.all() else x[task.training]
    if not task.is_trial:
        refuse_collinear(task, x, "give a penalty such as --C 1")
    return x


def check_separation(task: Task, x: Floats) -> None:
    from excelml.models.logistic.separation import refuse_separation

    codes = task.calculate().values(task.y)[task.training, 0].astype(np.intp)
    refuse_separation(task, x, codes)


class Curvature(NamedTuple):
    """The inverse of an information matrix H is `inverse` divided by `scale` down and across."""

    scale: Range
    inverse: Range

    def form(self, vector: Range) -> Expr:
        """vᵀH⁻¹v, for a column v that is already divided by `scale`."""
        return SUMPRODUCT(vector, MMULT(self.inverse, vector))


def invert(page: Page, names: Sequence[Label], information: Range) -> Curvature:
    """Scaled to a unit diagonal first, so that the units of the features cost no digits."""
    size = len(names)
    table = page.table("The same, scaled to a unit diagonal", names)
    position = table.column("term", np.arange(1, size + 1))
    diagonal = INDEX(information, position, position)
    scale = table.column("scale", IF(diagonal > 0, SQRT(diagonal), 1))
    unit = table.column(names, Array(IF(position == position.T, 1, information / scale / scale.T)))
    return Curvature(scale, page.table("Its inverse", names).column(names, Array(MINVERSE(unit))))


def measures_of_fit(task: Task, likelihood: Range, null: Expr, parameters: int) -> None:
    note = "McFadden's: 1 − MLE / the MLE of the intercept alone"
    task.fit.add("pseudo-R²", IFERROR(1 - likelihood / null, "n/a"), note=note, name="pseudo_r_squared")
    task.fit.add(
        "AIC", 2 * parameters - 2 * likelihood, note="for comparing models: lower is better", name="AIC"
    )


def warn_if_unsolved(task: Task, status: Range, advice: str) -> None:
    if task.settings.solve and task.calculate().value(status) != SOLVED:
        task.warn("not-converged", f"The coefficients of logistic are short of the optimum. {advice}")
