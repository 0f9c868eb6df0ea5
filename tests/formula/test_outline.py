import pytest

from excelml.formula.outline import can_refill, moved, outline, refilled
from excelml.formula.parse import parse


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("(1.5-$A$2*EXP(-B9*2e-3))^2", "(10-$E$20*EXP(-AB10*.25))^3"),
        ("SUM(A1:B$2,C:$D,3:4)+LOG10(5)", "SUM(E7:AA$12,E:$F,30:400)+LOG10(1E+5)"),
        ("'Q1 é'!A1&\"B2\"&Jan:Dec!C3&#N/A&T1[Q4]", "'Q1 é'!E5&\"B2\"&Jan:Dec!D40&#N/A&T1[Q4]"),
    ],
)
def test_a_refilled_tree_is_the_parsed_one(first, second):
    tree, own, other = parse(first, 3, 4), outline(first, 3, 4), outline(second, 70, 2)
    assert own.skeleton == other.skeleton
    assert can_refill(tree, own)
    assert refilled(tree, other) == parse(second, 70, 2)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("A1", "$A1"),
        ('"1"', '"2"'),
        ("S1!A1", "S2!A1"),
        ("SIN(1)", "TAN(1)"),
        ("A:B", "1:2"),
        ("x1.a", "x2.a"),
    ],
)
def test_other_differences_make_another_skeleton(first, second):
    assert outline(first, 0, 0).skeleton != outline(second, 0, 0).skeleton


@pytest.mark.parametrize("text", ["SUM({1,2})", "[1]Other!A1", "#REF!A1+1"])
def test_parts_that_are_no_leaves_cannot_be_refilled(text):
    assert not can_refill(parse(text), outline(text, 0, 0))


@pytest.mark.parametrize("text", ["ZZZ1", "A0", "1e999"])
def test_what_lies_outside_excel_has_no_outline(text):
    assert outline(text, 0, 0) is None


def test_moving_keeps_the_spelling():
    assert moved('sum( Z9:$B$2, "A1", C:C ) + 1.50', 1, 1) == 'sum( AA10:$B$2, "A1", D:D ) + 1.50'
