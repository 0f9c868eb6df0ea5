"""The plainest logistic workbook (data, prob, LH, MLE, a chart) by pandas, statsmodels and XlsxWriter."""

import numpy as np
import pandas as pd
import xlsxwriter
from statsmodels.discrete.discrete_model import Logit
from xlsxwriter.utility import xl_col_to_name as letter

FIRST_ROW = 5


def build(source: str, out: str) -> float:
    frame = pd.read_csv(source)
    data = frame.to_numpy(float)
    rows, features, y = len(data), data.shape[1] - 1, data[:, -1]
    fit = Logit(y, np.column_stack([np.ones(rows), data[:, :-1]])).fit(disp=False)
    p = fit.predict()
    likelihoods = y * np.log(p) + (1 - y) * np.log(1 - p)

    outcome, intercept, prob, lh = (letter(features + k) for k in range(4))
    terms = "".join(f"-${letter(j)}$2*{x}#" for j, x in enumerate([intercept, *map(letter, range(features))]))
    prob_formula, lh_formula = f"=1/(1+EXP({terms}))", f"={outcome}#*LN({prob}#)+(1-{outcome}#)*LN(1-{prob}#)"
    last = FIRST_ROW + rows - 1
    with xlsxwriter.Workbook(out, {"constant_memory": True}) as book:
        sheet = book.add_worksheet("Model")
        sheet.write_row(0, 0, [*(f"b{j}" for j in range(features + 1)), "MLE"])
        sheet.write_row(1, 0, fit.params.tolist())
        sheet.write_formula(1, features + 1, f"=SUM({lh}{FIRST_ROW}:{lh}{last})", None, fit.llf)
        sheet.write_row(FIRST_ROW - 2, 0, [*frame.columns, "intercept", "prob", "LH"])
        records = zip(data.tolist(), p.tolist(), likelihoods.tolist(), strict=True)
        for row, (values, p_value, lh_value) in enumerate(records, FIRST_ROW - 1):
            for column, value in enumerate([*values, 1]):
                sheet.write_number(row, column, value)
            n = str(row + 1)
            sheet.write_formula(row, features + 2, prob_formula.replace("#", n), None, p_value)
            sheet.write_formula(row, features + 3, lh_formula.replace("#", n), None, lh_value)
        chart = book.add_chart({"type": "scatter"})
        for column in (outcome, prob):
            x, values = (f"=Model!${c}${FIRST_ROW}:${c}${last}" for c in ("A", column))
            chart.add_series({"categories": x, "values": values})
        sheet.insert_chart(FIRST_ROW - 2, features + 5, chart)
    return float(fit.llf)
