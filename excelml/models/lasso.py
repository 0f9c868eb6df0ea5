"""The lasso: least squares with a penalty on the coefficients' sizes, which sets some to exactly 0."""

from __future__ import annotations

import numpy as np

from excelml.book.appearance import Role
from excelml.errors import ModelError
from excelml.layout.calculation import Calculation
from excelml.layout.expression import Array, flag
from excelml.layout.functions import ABS, IF, MAX, MMULT, SQRT, SUMPRODUCT
from excelml.layout.numbers import COUNT, SCIENTIFIC
from excelml.layout.panels import PARAGRAPH_PIXELS, Zone
from excelml.layout.ranges import Range
from excelml.layout.text import wrapped
from excelml.models.checksum import freshness
from excelml.models.regression.charts import path_chart
from excelml.models.regression.equations import verdict
from excelml.models.regression.line import Line, alpha_input
from excelml.models.task import TOLERANCE, Task
from excelml.models.words import NOT_SOLVED, SOLVED

_CONVERGED = ("optimal", "local")
_POINTS = 19
# The path ends at this share of the α that makes every coefficient 0, or else at the sheet's own α.
_PATH_END = 1e-3
# A correlation with the residuals, or a share of the target's variance, that is only rounding.
_ROUNDING = 1e-10


class Lasso(Line):
    """The objective reads the sums of products, so a step of any solver costs the same for any row count."""

    def __init__(self, task: Task) -> None:
        self.status = task.status()
        self.alpha = alpha_input(task)
        super().__init__(task, "Sums of products", Role.SOLVED)
        coef, page = self.coef, task.page

        note = "Least squares subject to Σ|coef| ≤ this limit has these same coefficients."
        self.constraint = page.lines("The penalty as a constraint", note=note, zone=Zone.ANSWER)
        self.norm = self.constraint.add("Σ|coef|", SUMPRODUCT(ABS(coef)), note="the limit", name="l1_norm")
        squares = self.squares + SUMPRODUCT(coef, MMULT(self.products, coef) - 2 * self.with_target)
        errors = self.sums.add("sum of squared residuals", squares, note="yᵀy + coef·(XᵀX coef − 2 Xᵀy)")
        self.objective = task.fit.add(
            "objective",
            errors / (2 * task.train.size) + self.alpha * self.norm,
            note="MSE / 2 + α × Σ|coef|, which is minimised",
            name="objective",
        )
        page.minimise(self.objective, coef)
        if task.settings.solve and task.calculate().solve(page).status not in _CONVERGED:
            raise ModelError(
                "not-converged",
                f"The solver did not reach the optimum of lasso on {task.dataset.source}. "
                "Try --standardize, or a larger --alpha.",
            )

    def report(self) -> None:
        super().report()
        task = self.task
        task.objective = (
            "It minimises half the training rows' mean squared residual, plus α times the sum of the "
            f"coefficients' sizes. The intercept is not penalised. In scikit-learn: {self.call('Lasso')}."
        )
        kept = SUMPRODUCT(flag(self.coef != 0))
        task.fit.add("features kept", kept, format=COUNT, note="the others have coef 0", name="n_nonzero")
        largest = self.constraint.add(
            "α that keeps none",
            MAX(ABS(self.with_target)) / task.train.size,
            note="from here up, every coef is 0",
            name="alpha_max",
        )
        self.status.fill(verdict(task, self._duality_gap() <= TOLERANCE, NOT_SOLVED))
        if task.settings.solve:
            calculation = task.calculate()
            if calculation.value(self.status) != SOLVED:
                task.warn(
                    "not-converged", "The coefficients of lasso are short of the optimum. Try --standardize."
                )
            if not task.settings.live and (top := calculation.number(largest)) > 0:
                self._record_path(calculation, top)

    def _duality_gap(self) -> Range:
        """How far the objective can still fall, at most, as a share of itself. It is read from the rows."""
        task, alpha, size = self.task, self.alpha, self.task.train.size
        note = "Pull is the mean of feature × residual. At the optimum it is ±α, or less where coef is 0."
        self.table.note = wrapped(note, PARAGRAPH_PIXELS)
        pull = self.table.column("pull")[-task.x.width :, :]
        pull.fill(Array(self.imbalance(self.coef) / size))
        rounding = self.features.column(
            "rounding of pull", _ROUNDING * SQRT(self.diagonal(self.products) * self.squares) / size
        )
        lines = task.page.workings.lines("Test of the optimum")
        strongest = lines.add("strongest pull", MAX(ABS(pull) - rounding))
        note = "scaled by this, the residuals are a feasible point of the dual problem"
        scale = lines.add("scale", IF(strongest > alpha, alpha / strongest, 1), note=note)
        loss = lines.add("MSE / 2", task.train.mean(self.residual**2) / 2)
        gap = lines.add(
            "duality gap", (1 - scale) ** 2 * loss + alpha * self.norm - scale * SUMPRODUCT(pull, self.coef)
        )
        share = IF(gap > 0, gap / (loss + alpha * self.norm + _ROUNDING * self.squares / size), 0)
        return lines.add("as a share of the objective", share, format="0.0E+00")

    def _record_path(self, calculation: Calculation, top: float) -> None:
        """Down from the α that keeps no feature, each solve starting from the last one's answer."""
        task, alpha = self.task, calculation.number(self.alpha)
        alphas = np.geomspace(top, min(top * _PATH_END, alpha or top), _POINTS)
        alphas = np.unique([*alphas, alpha or top])
        path = np.zeros((len(alphas), task.x.width))
        is_reached = alphas >= top
        calculation.set(self.coef, 0)
        for point in np.flatnonzero(alphas < top)[::-1]:
            calculation.set(self.alpha, alphas[point])
            is_reached[point] = calculation.solve(task.page, keep=False).status in _CONVERGED
            path[point] = calculation.values(self.coef)[:, 0]
        alphas, path = alphas[is_reached], path[is_reached]

        table = task.page.workings.table("Coefficient path", len(alphas))
        along = task.page.define("path_alpha", table.column("α", alphas, Role.RECORDED, format=SCIENTIFIC))
        cells = task.page.define("path", table.column(task.features.names, path, Role.RECORDED))
        path_chart(task, self.alpha, along, cells, table.header(cells), np.abs(path).max(axis=0))
        freshness(task, despite=self.alpha)


def fit(task: Task) -> Lasso:
    return Lasso(task)
