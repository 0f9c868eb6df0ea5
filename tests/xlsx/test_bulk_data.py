import xlsxwriter

import excelml


def test_a_large_sheet_is_checked_even_if_its_only_formula_comes_last(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "bulk.xlsx") as book:
        data, more = book.add_worksheet("Data"), book.add_worksheet("More")
        for sheet in (data, more):
            sheet.write_column("A1", range(30_000))
        more.write_formula("A30001", "=SUM(Data!A:A)", None, sum(range(30_000)))
    assert excelml.check(tmp_path / "bulk.xlsx")[:3] == (1, 1, 0)
