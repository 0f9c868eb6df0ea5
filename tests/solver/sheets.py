"""Solve a small sheet, stated as in Solver's dialog."""

import re

from excelml.book.problem import Constraint, Goal, Problem, Relation
from excelml.formula.parse import parse
from excelml.solver.solve import Options, solve
from tests.support.books import SHEET, area, engine_of


def constraint(text):
    left, relation, right = re.fullmatch(r"(\S+) (\S+) ?(.*)", text).groups()
    return Constraint(area(left), Relation(relation), parse(right) if right else None)


def problem_of(goal, change, *constraints, **settings):
    """`goal` is "max B1", "min B1", "value B1 5" or None."""
    if goal:
        word, cell, *target = goal.split()
        settings.update(objective=area(cell), goal=Goal(word), target=float(*target))
    variables = tuple(map(area, change.split(",")))
    return Problem(SHEET, variables, constraints=tuple(map(constraint, constraints)), **settings)


def solved(cells, goal, change, *constraints, non_negative=False, ignore_integers=False, **options):
    problem = problem_of(
        goal, change, *constraints, non_negative=non_negative, ignore_integers=ignore_integers
    )
    return solve(engine_of(cells), problem, Options(**options))


def codes(solution):
    return [warning.code for warning in solution.warnings]
