import excelml
from tests.support.handmade import LINKS, MAIN, parts_of, unzipped, zipped

KEPT = (
    f'<externalLink xmlns="{MAIN}"><externalBook><sheetNames><sheetName val="Empty"/>'
    '<sheetName val="Price list"/></sheetNames><sheetDataSet><sheetData sheetId="0"/><sheetData sheetId="1">'
    '<row r="1"><cell r="A1" t="str"><v>tea</v></cell><cell r="B1"><v>3</v></cell></row>'
    '<row r="2"><cell r="A2" t="str"><v>jam</v></cell><cell r="B2"><v>5</v></cell></row>'
    "</sheetData></sheetDataSet></externalBook></externalLink>"
)
ROWS = (
    '<row r="1"><c r="A1"><f t="shared" si="0" ref="A1:A2">\'[1]Price list\'!B1*2</f><v>6</v></c>'
    '<c r="B1"><f>VLOOKUP("jam",\'[1]Price list\'!A:B,2,FALSE)</f><v>4</v></c>'
    '<c r="C1"><f>[1]Empty!A1</f><v>9</v></c></row>'
    '<row r="2"><c r="A2"><f t="shared" si="0"/><v>10</v></c></row>'
)


def book(tmp_path, settings=""):
    parts = parts_of(ROWS, chain='<c r="A1" i="1"/>') | {"xl/link.xml": KEPT}
    references = f'<externalReferences><externalReference r:id="far"/></externalReferences>{settings}'
    link = f'<Relationship Id="far" Type="{LINKS}/externalLink" Target="link.xml"/>'
    for part, end, new in (
        ("xl/workbook.xml", "</workbook>", references),
        ("xl/_rels/workbook.xml.rels", "</Relationships>", link),
    ):
        parts[part] = parts[part].replace(end, new + end)
    (tmp_path / "book.xlsx").write_bytes(zipped(parts))
    return tmp_path / "book.xlsx"


def test_check_computes_links_from_the_cells_that_the_file_keeps(tmp_path):
    result = excelml.check(book(tmp_path))
    assert result[:4] == (4, 2, 1, 1)
    assert [(each.cell, each.computed) for each in result.differences] == [("Sheet1!B1", 5)]
    assert [warning.code for warning in result.warnings] == ["unsupported", "links-not-followed"]


def test_a_shared_link_keeps_its_own_address_when_its_first_cell_is_replaced(tmp_path):
    loaded = excelml.load(book(tmp_path))
    assert loaded.sheets == ["Sheet1"]
    loaded["A1"] = 1
    assert b"<f>'[1]Price list'!B2*2</f>" in unzipped(loaded.save().workbook)["xl/worksheets/sheet1.xml"]


def test_precision_as_displayed_is_told(tmp_path):
    result = excelml.check(book(tmp_path, '<calcPr fullPrecision="0"/>'))
    assert "precision-as-displayed" in [warning.code for warning in result.warnings]
