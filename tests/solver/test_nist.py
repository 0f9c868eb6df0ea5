"""NIST's certified regressions, typed as ordinary sheets."""

import json
import re

import numpy as np
import pytest

from excelml.formula.address import column_letters
from tests.solver.sheets import solved
from tests.support.outside import shared

NONLINEAR = json.loads(shared("nist/nonlinear.json").read_text(encoding="utf-8"))
LINEAR = json.loads(shared("nist/linear.json").read_text(encoding="utf-8"))


def fitted(case, start):
    rows, count = case["n"], len(case["parameters"])
    columns = {name: column_letters(5 + n) for n, name in enumerate(case["data"])}
    places = {name: f"{letter}1" for name, letter in columns.items()}
    places |= {name: f"$A${n}" for n, name in enumerate(case["parameters"], 1)}

    def typed(formula):
        return re.sub(r"\b[a-z]\d*\b", lambda name: places[name[0]], formula)

    cells = {f"{letter}1:{letter}{rows}": case["data"][name] for name, letter in columns.items()}
    cells[f"A1:A{count}"] = start
    cells[f"C1:C{rows}"] = typed(case["model"])
    cells[f"D1:D{rows}"] = f"=({typed(case['response'][1:])}-C1)^2"
    cells["B1"] = f"=SUM(D1:D{rows})"
    return solved(cells, "min B1", f"A1:A{count}")


def digits(solution, case):
    return -np.log10(max(np.abs(solution.values / case["certified"] - 1).max(), 1e-16))


@pytest.mark.parametrize("start", ["start1", "start2"])
@pytest.mark.parametrize("case", NONLINEAR, ids=lambda case: case["name"])
def test_nonlinear_fits_reach_six_certified_digits(case, start):
    solution = fitted(case, case[start])
    assert digits(solution, case) >= 6
    assert (solution.status, solution.warnings) == ("local", [])


@pytest.mark.parametrize("case", LINEAR, ids=lambda case: case["name"])
def test_linear_fits_are_about_as_accurate_as_qr(case):
    solution = fitted(case, 0)
    assert solution.status == "optimal"
    assert digits(solution, case) >= min(case["float64_digits"]["householder_qr"], 12) - 1
