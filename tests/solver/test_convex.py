"""Quadratics, and ABS, MAX and MIN, against other libraries' answers."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog, minimize, nnls
from sklearn.linear_model import LassoLars, LogisticRegression, QuantileRegressor
from sklearn.svm import SVC

from excelml.formula.address import column_letters
from tests.solver.sheets import codes, solved


def regression(x, y, objective):
    """The intercept is in E1 and the weights follow it; residuals are in column B."""
    rows, last = len(x) + 1, column_letters(4 + x.shape[1])
    cells = {
        f"A2:A{rows}": y,
        f"F2:{last}{rows}": x,
        f"B2:B{rows}": f"=A2-$E$1-SUMPRODUCT($F$1:${last}$1,F2:{last}2)",
        "C1": objective.format(r=f"B2:B{rows}", w=f"F1:{last}1"),
        "C2": f"=SUMPRODUCT(ABS(F1:{last}1))",
    }
    return cells, "min C1", f"E1:{last}1"


def table(rows=60, columns=6, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    return x, 2 + x[:, 0] - 2 * x[:, 1] + random.normal(size=rows)


def test_twenty_predictors():
    x = np.tile(np.vstack([np.zeros(20), np.eye(20)]), (2, 1))
    solution = solved(*regression(x, 3 + x @ np.arange(1, 21), "=SUMSQ({r})"))
    assert solution.values == pytest.approx([3, *range(1, 21)], abs=1e-12)


def test_least_squares_held_by_the_non_negative_setting_says_so():
    x, y = table()
    solution = solved(*regression(x, y, "=SQRT(SUMSQ({r})/60)"), non_negative=True)
    assert solution.values == pytest.approx(nnls(np.column_stack([np.ones(60), x]), y)[0], abs=1e-12)
    assert (solution.status, codes(solution)) == ("optimal", ["non-negative-binds"])


def test_a_repeated_column_still_fits():
    x, y = table(columns=2)
    solution = solved(*regression(x[:, [0, 1, 1]], y, "=SUMSQ({r})"))
    assert solution.objective == pytest.approx(
        np.linalg.lstsq(np.column_stack([np.ones(60), x]), y)[1][0], rel=1e-12
    )


@pytest.mark.parametrize("alpha", [0.01, 0.2, 5])
def test_lasso_has_exact_zeros(alpha):
    x, y = table()
    expected = LassoLars(alpha=alpha).fit(x, y)
    solution = solved(*regression(x, y, f"=SUMSQ({{r}})/120+{alpha}*C2"))
    assert solution.status == "optimal"
    assert solution.values == pytest.approx([expected.intercept_, *expected.coef_], abs=1e-11)
    assert np.array_equal(solution.values[1:] == 0, expected.coef_ == 0)


def test_lasso_as_a_constraint():
    x, y = table()
    expected = LassoLars(alpha=0.2).fit(x, y)
    solution = solved(*regression(x, y, "=SUMSQ({r})"), f"C2 <= {float(np.abs(expected.coef_).sum())!r}")
    assert solution.values[1:] == pytest.approx(expected.coef_, abs=1e-10)


@pytest.mark.parametrize("alpha", [1e-2, 1e-4, 1e-6])
def test_lasso_on_nearly_collinear_columns_meets_its_optimality_conditions(alpha):
    random = np.random.default_rng(0)
    t = random.uniform(size=100)
    x, y = np.exp(-5 * (t[:, None] - t) ** 2), t**4 - t + random.normal(0, 0.05, 100)
    intercept, *weights = solved(*regression(x, y, f"=SUMSQ({{r}})/200+{alpha}*C2")).values
    pulls, is_used = x.T @ (y - intercept - x @ weights) / 100 / alpha, np.array(weights) != 0
    assert np.abs(pulls).max() <= 1 + 1e-8
    assert pulls[is_used] == pytest.approx(np.sign(weights)[is_used], abs=1e-8)
    assert 0 < is_used.sum() < 10


@pytest.mark.parametrize("objective", ["=SUMPRODUCT(ABS({r}))", "=SUM(D2:D62)", "=SUM(D102:D162)"])
def test_least_absolute_deviations(objective):
    x, y = table(rows=61)
    expected = QuantileRegressor(alpha=0).fit(x, y)
    cells, *rest = regression(x, y, objective)
    solution = solved({**cells, "D2:D62": "=MAX(B2,-B2)", "D102:D162": "=IFERROR(ABS(B2),0)"}, *rest)
    assert solution.status == "optimal"
    assert solution.values == pytest.approx([expected.intercept_, *expected.coef_], abs=1e-9)


def test_minimax():
    x, y = table()
    ones = np.ones((60, 1))
    rows = np.block([[ones, x, -ones], [-ones, -x, -ones]])
    expected = linprog(np.eye(8)[-1], rows, np.concatenate([y, -y]), bounds=(None, None))
    solution = solved(*regression(x, y, "=SUMPRODUCT(MAX(ABS({r})))"))
    assert solution.status == "optimal"
    assert solution.values == pytest.approx(expected.x[:-1], abs=1e-10)


def test_a_logistic_fit_with_an_abs_penalty():
    x, y = table()
    signs = np.sign(y - 2)
    expected = LogisticRegression(
        l1_ratio=1, C=0.2, solver="saga", tol=1e-13, max_iter=10**5, random_state=0
    ).fit(x, signs)
    cells, *rest = regression(x, signs, "=0.2*SUM(D2:D61)+C2")
    solution = solved({**cells, "D2:D61": "=LN(1+EXP(-A2*(A2-B2)))"}, *rest)
    assert solution.status == "local"
    assert solution.values[1:] == pytest.approx(expected.coef_[0], abs=1e-7)


def test_a_hinge_loss_gives_the_support_vector_machine():
    x, y = table(columns=3)
    signs = np.sign(y - 2)
    cells, *rest = regression(x, signs, "=SUMSQ({w})/2+SUM(D2:D61)")
    solution = solved({**cells, "D2:D61": "=MAX(0,A2*B2)"}, *rest)
    assert solution.status == "optimal"
    assert solution.values[1:] == pytest.approx(
        SVC(kernel="linear", tol=1e-9).fit(x, signs).coef_[0], abs=1e-5
    )


@pytest.mark.parametrize(
    ("rows", "gamma", "bound"),
    [(80, None, 1), (80, 0.5, 10), (300, None, 100), (520, 2, 3), (200, None, 1e4)],
)
def test_support_vector_duals_meet_their_optimality_conditions(rows, gamma, bound):
    x, y = table(rows, 4)
    y, last = np.sign(y - 2), f"{column_letters(6 + rows)}{rows}"
    kernel = x @ x.T if gamma is None else np.exp(-gamma * ((x[:, None] - x) ** 2).sum(axis=2))
    cells = {
        f"B1:B{rows}": y,
        f"C1:C{rows}": "=A1*B1",
        f"H1:{last}": kernel,
        f"D1:D{rows}": f"{{=MMULT(H1:{last},C1:C{rows})}}",
        "E1": "=SUM(A:A)-SUMPRODUCT(C:C,D:D)/2",
        "E2": "=SUM(C:C)",
    }
    solution = solved(cells, "max E1", f"A1:A{rows}", f"A1:A{rows} <= {bound}", "E2 = 0", non_negative=True)
    a = solution.values
    offsets = y - kernel @ (a * y)
    margins = y * (np.median(offsets[(a > 0) & (a < bound)]) - offsets)
    assert solution.status == "optimal"
    assert max(-margins[a < bound].min(), margins[a > 0].max(), abs(a @ y)) < 1e-9


@pytest.mark.parametrize("seed", range(20))
def test_random_quadratics_with_flat_directions_and_repeated_rows(seed):
    random = np.random.default_rng(seed)
    factor, linear = random.normal(size=(3, 6)), random.normal(size=6)
    rows, inside = random.integers(-2, 3, (6, 6))[[0, 0, 1, 2, 3, 4, 4, 5]], random.integers(0, 3, 6)
    limits = rows @ inside + [0, 0, 0, 1, 0, 2, 2, 0]
    expected = minimize(
        lambda x: np.sum((factor @ x) ** 2) + linear @ x,
        inside,
        method="SLSQP",
        bounds=[(0, 4)] * 6,
        constraints=[
            {"type": "eq", "fun": lambda x: rows[0] @ x - limits[0]},
            {"type": "ineq", "fun": lambda x: limits[2:] - rows[2:] @ x},
        ],
        tol=1e-13,
    )
    units = 10.0 ** random.integers(-6, 7, 6)
    cells = {
        "A2:F13": np.vstack([factor, linear, rows]) / units,
        "A15:F15": 4 * units,
        "G2:G13": "=SUMPRODUCT($A$1:$F$1,A2:F2)",
        "H6:H13": limits,
        "H1": "=SUMSQ(G2:G4)+G5",
    }
    solution = solved(
        cells, "min H1", "A1:F1", "A1:F1 <= A15:F15", "G6:G7 = H6:H7", "G8:G13 <= H8:H13", non_negative=True
    )
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(expected.fun, abs=1e-7)


def test_a_quadratics_multipliers_have_the_users_sign():
    cells = {"B1": "=10-A1^2-A2^2-(A3+1)^2", "B2": "=A1+A2"}
    report = solved(cells, "max B1", "A1:A3", "B2 >= 2", non_negative=True, sensitivity=True).report
    assert [line.reduced_cost for line in report.variables] == pytest.approx([0, 0, -2])
    assert (report.constraints[0].price, report.has_ranges) == (pytest.approx(-2), False)


def test_quadratics_with_no_optimum_are_proved_so():
    cells = {"B1": "=(A1-A2)^2-A1", "B2": "=A1+A2"}
    assert solved(cells, "min B1", "A1:A2", "B2 >= 1").status == "unbounded"
    assert solved(cells, "min B1", "A1:A2").status == "unbounded"
    assert solved(cells, "min B1", "A1:A2", "B2 <= -1", non_negative=True).status == "infeasible"


def test_a_quadratic_with_whole_numbers_is_proved():
    x, y = table(columns=3)
    x, y = x @ [[1, 0.9, 0.8], [0, 0.3, 0.2], [0, 0, 0.3]], 1.7 * y
    grid = np.array(list(itertools.product(range(-20, 21), repeat=3)))
    solution = solved(*regression(x, y, "=SUMSQ({r})"), "F1:H1 int")
    assert solution.status == "optimal"
    assert solution.values[1:].tolist() == grid[(y - grid @ x.T).var(axis=1).argmin()].tolist()


@pytest.mark.parametrize("seed", range(8))
def test_kinks_that_are_not_convex_are_exact_between_bounds(seed):
    a, b, c, d = np.random.default_rng(seed).integers(1, 9, 4)
    formula = f"=ABS(A1-{a})+{b}*MIN(A1,A2,{c})-MAX(0,ABS(A1-A2)-{d})-ABS(A2-{a})"
    x, y = np.meshgrid(*[np.arange(0, 10.25, 0.25)] * 2)
    values = abs(x - a) + b * np.minimum(np.minimum(x, y), c) - np.maximum(0, abs(x - y) - d) - abs(y - a)
    for goal, expected in (("max", values.max()), ("min", values.min())):
        solution = solved({"B1": formula}, f"{goal} B1", "A1:A2", "A1:A2 <= 10", non_negative=True)
        assert (solution.status, solution.objective) == ("optimal", pytest.approx(expected))


def test_a_restart_does_not_displace_an_optimum_where_every_slope_vanishes():
    cells = {"B1": "=2*MAX(A1^2,A2^2)", "B2": "=2-2*A1"}
    assert solved(cells, "min B1", "A1:A3", "A1:A3 <= 5", "A1:A3 >= -4", "B2 >= 2").objective == 0
