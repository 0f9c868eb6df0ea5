import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from excelml.errors import InputError
from tests.models.regression import answer, coefficients, data, quantities
from tests.support.built import expected, named, stored


def splines(knots):
    return SplineTransformer(n_knots=knots, knots="quantile", include_bias=False)


def test_the_quartic_of_degree_four(build):
    book, case = (
        stored(build(data("quartic100"), basis="poly", degree=4).workbook),
        "quartic_polynomial_degree4",
    )
    assert named(book, "linear", "intercept") == expected(case, "intercept")
    assert named(book, "linear", "coef") == expected(case, "coef")
    assert named(book, "linear", "train_score") == expected(case, "r2")


def test_the_sweep_of_degrees(build):
    book = stored(build(data("quartic100"), basis="poly", degree=range(1, 10)).workbook)
    assert named(book, "linear", "tried_train_score") == expected("quartic_polynomial_degree_sweep", "r2")
    assert named(book, "linear", "tried_cv_mse") == expected("quartic_polynomial_degree_sweep", "cv_mse")
    assert named(book, "linear", "best_degree") == 4


@pytest.mark.parametrize(
    ("options", "transformer"),
    [
        ({"basis": "poly", "degree": 3}, PolynomialFeatures(3, include_bias=False)),
        ({"basis": "spline"}, splines(5)),
        ({"basis": "spline", "knots": 2}, splines(2)),
    ],
)
def test_columns_are_scikit_learns_and_come_from_the_training_rows(build, options, transformer):
    frame = quantities(80, 3)
    built = build(frame, model="ridge", alpha=0.1, test_size=0.4, cv=3, shuffle=False, **options)
    train, test = train_test_split(frame, test_size=0.4, random_state=0)
    pipeline = make_pipeline(transformer, Ridge(0.1)).fit(train.iloc[:, :-1], train.y)
    assert coefficients(built) == pytest.approx([pipeline[-1].intercept_, *pipeline[-1].coef_])
    assert answer(built)["test_score"] == pytest.approx(pipeline.score(test.iloc[:, :-1], test.y))
    scores = cross_val_score(pipeline, train.iloc[:, :-1], train.y, cv=KFold(3))
    assert answer(built)["cv_score"] == pytest.approx(scores.mean())


def test_gaussians_sit_on_the_training_rows(build):
    frame = quantities(30, 2)
    built = build(frame, model="ridge", basis="gaussian", test_size=0.3)
    train = train_test_split(frame, test_size=0.3, random_state=0)[0].sort_index()
    fit = Ridge().fit(rbf_kernel(train.iloc[:, :-1]), train.y)
    assert coefficients(built) == pytest.approx([fit.intercept_, *fit.coef_])
    assert list(answer(built)["coef"]) == [f"near row {row + 1}" for row in train.index]


@pytest.mark.parametrize(
    ("options", "transform"),
    [
        ({"basis": "poly"}, PolynomialFeatures(include_bias=False).fit_transform),
        ({"basis": "spline"}, splines(5).fit_transform),
        ({"basis": "gaussian"}, rbf_kernel),
    ],
)
def test_logistic_takes_each_basis(build, two_classes, options, transform):
    frame = two_classes(50, 2)
    fit = LogisticRegression(C=2, solver="newton-cholesky", tol=1e-12).fit(
        transform(frame.iloc[:, :-1]), frame.y
    )
    assert coefficients(build(frame, C=2, **options)) == pytest.approx(
        [*fit.intercept_, *fit.coef_[0]], abs=1e-7
    )


def test_indicators_and_powers_that_would_repeat_are_not_expanded(build):
    frame = quantities(40, 1)
    frame.insert(0, "on", [0, 1] * 20)
    frame.insert(0, "shop", ["east"] * 25 + ["west"] * 15)
    assert list(answer(build(frame, basis="poly"))["coef"]) == ["shop=west", "on", "x0", "on*x0", "x0^2"]
    names = ["shop=west", "on", *(f"x0: spline {n}" for n in (1, 2, 3))]
    assert list(answer(build(frame, basis="spline", knots=2))["coef"]) == names


def test_tied_quantiles_share_one_knot(build):
    frame = quantities(60, 1)
    frame["x0"] = frame.x0.clip(lower=frame.x0.quantile(0.4))
    knots = np.unique(np.quantile(frame.x0, np.linspace(0, 1, 5)))[:, None]
    x = SplineTransformer(knots=knots, include_bias=False).fit_transform(frame[["x0"]])
    fit = LinearRegression().fit(x, frame.y)
    assert len(knots) == 4
    assert coefficients(build(frame, basis="spline")) == pytest.approx([fit.intercept_, *fit.coef_])


def test_very_uneven_knots_keep_their_digits(build):
    frame = quantities(80, 1)
    frame["x0"] = -np.exp(8 * frame.x0)
    fit = Ridge().fit(splines(5).fit_transform(frame[["x0"]]), frame.y)
    built = build(frame, model="ridge", basis="spline")
    assert coefficients(built) == pytest.approx([fit.intercept_, *fit.coef_], abs=1e-9)


def test_a_number_with_few_values_stays_straight_and_says_so(build):
    built = build(pd.DataFrame({"x": [1, 2, 3] * 4, "y": range(12)}), basis="spline")
    assert list(answer(built)["coef"]) == ["x"]
    assert [warning.code for warning in built.warnings] == ["few-values"]


@pytest.mark.parametrize(
    ("rows", "features", "options", "message"),
    [
        (20, 1, {"basis": "gaussian"}, "without a penalty.*-m ridge"),
        (501, 1, {"basis": "gaussian", "model": "ridge"}, "500 rows at most"),
        (40, 30, {"basis": "poly", "degree": 9}, "more than 500 columns.*lower --degree"),
        (40, 1, {"basis": "spline", "knots": 10**9}, "more than 500 columns.*fewer --knots"),
        (40, 1, {"basis": "spline", "knots": 1}, "--knots must be a whole number from 2"),
    ],
)
def test_refusals(build, rows, features, options, message):
    with pytest.raises(InputError, match=message):
        build(quantities(rows, features), **options)
