"""What a caller asks of the solver, and what comes back."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from excelml.book.problem import Relation
from excelml.book.values import Floats
from excelml.errors import Notice
from excelml.formula.address import Area


class Status(StrEnum):
    OPTIMAL = "optimal"  # proved
    LOCAL = "local"  # the optimality conditions hold
    FEASIBLE = "feasible"  # the best found
    INFEASIBLE = "infeasible"  # proved
    UNBOUNDED = "unbounded"  # proved
    FAILED = "failed"


class Progress(NamedTuple):
    """`objective` is that of the best feasible point so far."""

    method: str
    seconds: float
    objective: float | None
    gap: float | None


class Options(NamedTuple):
    """`progress` is called a few times a second, once a solve has taken half a second.

    Turn `restarts` off for a problem that is known to have one optimum. It then gets no search either.
    """

    time_limit: float = 60.0
    gap: float = 0.0
    seed: int = 0
    progress: Callable[[Progress], None] | None = None
    sensitivity: bool = False
    restarts: bool = True


class VariableLine(NamedTuple):
    """`kind` is Excel's word: Contin, Integer, Binary or AllDiff. A range with no limit is infinite."""

    cell: Area
    label: str
    original: float
    value: float
    kind: str
    reduced_cost: float | None = None
    coefficient: float | None = None
    increase: float | None = None
    decrease: float | None = None


class ConstraintLine(NamedTuple):
    """One cell of a comparison. A plain bound has no price: it shows as its variable's reduced cost."""

    cell: Area
    label: str
    formula: str
    value: float
    relation: Relation
    right: float
    binding: bool
    slack: float
    is_bound: bool
    price: float | None = None
    increase: float | None = None
    decrease: float | None = None


class Report(NamedTuple):
    """The Answer and Sensitivity reports. Duals are changes in the objective as the user stated it.

    Only continuous models at an optimum have duals, and only linear ones have coefficients and ranges.
    """

    objective_label: str
    original_objective: float | None
    variables: list[VariableLine]
    constraints: list[ConstraintLine]
    has_duals: bool
    has_ranges: bool


class Solution(NamedTuple):
    """`values` holds the cells of `areas`, which do not overlap, area by area and row by row.

    With a `failure` they are the starting values. `stopped_by` is "time-limit", "interrupt" or None.
    `linear` says whether Excel's Simplex LP would take the model.
    """

    status: Status
    areas: list[Area]
    values: Floats
    objective: float | None
    gap: float | None
    stopped_by: str | None
    method: str
    linear: bool
    seconds: float
    warnings: list[Notice]
    failure: Notice | None = None
    report: Report | None = None

    @property
    def cells(self) -> list[Area]:
        return [cell for area in self.areas for cell in area.cells()]
