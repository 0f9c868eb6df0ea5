import csv
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

import excelml
from excelml.cli import cli
from tests.support.built import SPA, cells, edited
from tests.support.office import recalculated
from tests.support.tables import drawn, encoded

LOGISTIC = {"tol": 1e-10, "solver": "newton-cg"}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def built(table, **options):
    return excelml.build(table, "book.xlsx", **options).workbook.resolve()


def answers(book, rows):
    return next(iter(excelml.predict(book, rows).columns.values()))


def run(*words, exit_code=0):
    result = CliRunner().invoke(cli, ["predict", *map(str, words), "--json"], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("target", "options", "peer"),
    [
        ("quantity", {"model": "linear"}, LinearRegression()),
        ("quantity", {"model": "ridge", "alpha": 3}, Ridge(3)),
        ("quantity", {"model": "lasso", "alpha": 0.1}, Lasso(0.1, tol=1e-12)),
        ("quantity", {"model": "kernel-ridge", "gamma": 0.2}, KernelRidge(kernel="rbf", gamma=0.2)),
        ("quantity", {"model": "knn"}, KNeighborsRegressor()),
        ("two", {"model": "logistic", "C": 1}, LogisticRegression(**LOGISTIC)),
        ("three", {"model": "logistic", "C": 1}, LogisticRegression(**LOGISTIC)),
        ("two", {"model": "knn"}, KNeighborsClassifier()),
        ("two", {"model": "svm", "kernel": "linear"}, SVC(kernel="linear", tol=1e-9)),
        ("three", {"model": "svm", "gamma": 0.3}, SVC(gamma=0.3, tol=1e-9)),
    ],
)
def test_more_rows_than_the_sheet_has_match_scikit_learn(target, options, peer):
    table, new = drawn(50, target), drawn(450, target, seed=1)
    result = excelml.predict(built(table, standardize=True, **options), new[["y", "colour", "b", "a"]])
    peer = make_pipeline(StandardScaler(), peer).fit(encoded(table), table["y"])
    found, wanted = result.to_frame(), peer.predict(encoded(new)).tolist()
    assert found["predicted y"].tolist() == pytest.approx(wanted, abs=1e-6)
    if options["model"] == "logistic":
        assert found.iloc[:, -2].tolist() == pytest.approx(peer.predict_proba(encoded(new))[:, -1], abs=1e-6)
    assert (result.output, result.predicted) == (None, 450)
    assert {warning.code for warning in result.warnings} <= {"doubtful-rows"}


def test_a_basis():
    table, new = drawn(30, "quantity")[["a", "y"]], drawn(300, "quantity", seed=1)
    peer = make_pipeline(PolynomialFeatures(3), LinearRegression()).fit(table[["a"]], table["y"])
    assert answers(built(table, basis="poly", degree=3), new) == pytest.approx(peer.predict(new[["a"]]))


def test_scores_clusters_and_a_model_on_the_scores():
    table, new = drawn(40, "quantity").drop(columns="colour"), drawn(250, "quantity", seed=1)
    result = excelml.build(table, "book.xlsx", model=["pca", "kmeans", "linear"], components=1)
    found, x = excelml.predict("book.xlsx", new).columns, new[["a", "b"]]
    pca = PCA(1).fit(table[["a", "b"]])
    assert found["pca: PC1"] == pytest.approx(pca.transform(x)[:, 0])
    nearest = pairwise_distances_argmin(x.to_numpy(), np.array(result.models["kmeans"]["centroids"]))
    assert found["kmeans: cluster"] == (nearest + 1).tolist()
    line = LinearRegression().fit(pca.transform(table[["a", "b"]]), table["y"])
    assert found["linear: predicted y"] == pytest.approx(line.predict(pca.transform(x)))


def test_the_workbook_counts_as_it_stands_whoever_saved_it():
    table, new = drawn(30, "quantity"), drawn(250, "quantity", seed=1)

    def edit(book):
        cells(book, "ridge", "alpha")[0][0].value = 20
        cells(book, "ridge", "data")[1][0].value = table.loc[0, "y"] = 9.5
        book["Scoring"]["A400"] = "a note below the rows"

    changed = edited(built(table, model="ridge"), "changed.xlsx", edit)
    wanted = Ridge(20).fit(encoded(table), table["y"]).predict(encoded(new))
    for path in (changed, *recalculated(changed)):
        assert answers(path, new) == pytest.approx(wanted)


def test_an_edited_threshold_counts_and_a_stale_fit_is_named():
    def edit(book):
        cells(book, "logistic", "threshold")[0][0].value = 0.95
        cells(book, "logistic", "data")[1][-1].value = 80

    book, rows = built(SPA), pd.DataFrame({"age": [50, 70]})
    result = excelml.predict(edited(book, "changed.xlsx", edit), rows)
    assert (answers(book, rows), result.columns["predicted is_spa"]) == ([0, 1], [0, 0])
    assert [warning.code for warning in result.warnings] == ["not-solved"]


def test_a_scoring_row_that_was_typed_over_spoils_no_prediction():
    def edit(book):
        cells(book, "Scoring", "logistic_prediction")[1][0].value = 7

    result = excelml.predict(edited(built(SPA), "changed.xlsx", edit), pd.DataFrame({"age": [50, 70, 40]}))
    assert result.columns["predicted is_spa"] == [0, 1, 0]
    assert [warning.code for warning in result.warnings] == ["scoring-rows-differ"]


def test_rows_that_cannot_be_predicted_are_named_and_text_stays_text(tmp_path):
    book = built(drawn(30, "quantity"))
    lines = ["=note;A;B;Colour", '"=SUM(A1)";0,5;0;red', "007;0,5;0; RED", "café;0,5;0;mauve", "@x;;0;red"]
    (tmp_path / "new.csv").write_text("\n".join(lines), encoding="utf-8")
    found = run(book, "new.csv")
    assert (found["output"], found["predicted"]) == ("new.predicted.csv", 2)
    assert found["warnings"][0]["message"] == (
        "2 rows have no prediction: colour 'mauve' is not a known category (line 4); a is blank (line 5)."
    )
    with open("new.predicted.csv", encoding="utf-8-sig", newline="") as stream:
        columns = list(zip(*csv.reader(stream), strict=True))
    assert columns[0] == ("'=note", "'=SUM(A1)", "007", "café", "'@x")
    first = repr(answers(book, pd.DataFrame({"a": [0.5], "b": [0], "colour": ["red"]}))[0])
    assert columns[4] == ("predicted y", first, first, "", "")
    assert run(book, "new.csv", exit_code=2)["errors"][0]["code"] == "output-exists"


def test_blanks_are_filled_and_dates_read_as_in_training():
    table = pd.DataFrame({"day": pd.date_range("2026-01-01", periods=9), "a": [1, 4, 2, 8, None, 3, 9, 5, 8]})
    table["y"] = np.arange(9) + 2 * table["a"].fillna(5)
    book = built(table, fill="mean", features=["day", "a"])
    new = pd.DataFrame({"day": ["2026-01-03", "2026-01-05"], "a": [None, 2]})
    result = excelml.predict(book, new, "out.csv")
    assert result.columns == {
        "predicted y": pytest.approx([12, 8]),
        "message": ["a is blank, so it is filled in", None],
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [("age\n40\nforty\n", "line 3 (cell A3): 'forty' is not a number"), ("years\n40\n", "no column 'age'")],
)
def test_bad_tables(text, words, tmp_path):
    (tmp_path / "new.csv").write_text(text)
    assert words in run(built(SPA), "new.csv", exit_code=2)["errors"][0]["message"]
    assert not (tmp_path / "new.predicted.csv").exists()


def test_workbooks_that_cannot_predict():
    def later(book):
        cells(book, "About", "excelml_format")[0][0].value = 2

    for path, code in (
        (edited(built(SPA), "later.xlsx", later), "newer-format"),
        (edited(built(SPA), "other.xlsx", lambda book: book.remove(book["About"])), "not-our-workbook"),
        (built(SPA, model="overview"), "no-prediction"),
    ):
        assert run(path, SPA, "-o", "out.csv", exit_code=2)["errors"][0]["code"] == code
