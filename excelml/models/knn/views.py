"""What a reader sees of the neighbours: those of the row that is tried, the fit, and the score for each k."""

from __future__ import annotations

import numpy as np

from excelml.book.appearance import Role
from excelml.book.chart import GREY, Axis, Mark, Series
from excelml.layout.expression import Expr, flag
from excelml.layout.functions import IF, IFERROR, INDEX, MATCH, MIN_OF, ROUNDUP, SMALL, SQRT, SUM, SUMXMY2
from excelml.layout.numbers import COUNT, PERCENT, WHOLE
from excelml.layout.panels import Zone
from excelml.layout.ranges import Range
from excelml.models.knn.search import FAR, Search
from excelml.models.plots import curve, drawn, plain_inputs
from excelml.models.regions import Plane
from excelml.models.scores import accuracy, r_squared
from excelml.models.sums import Weighted
from excelml.models.task import Prediction, Supervised, Task

_FEWEST_LISTED, _MOST_LISTED = 10, 30
_CURVE_POINTS = 200
_KS = (1, 2, 3, 5, 10, 15, 25)
_MOST_SCORED = 250
_TRIED = 4


def nearest_rows(search: Search, x: Range, k: Range, chosen: int) -> Range:
    """Lists the training rows that are nearest to the one row of `x`, and returns their positions."""
    task, page = search.task, search.task.page
    length = min(max(chosen, _FEWEST_LISTED), _MOST_LISTED, int(task.training.sum()))
    every = page.workings.table("Distances from the row that is tried", task.dataset.size, zone=Zone.ROWS)
    squared = every.column("squared distance", SUMXMY2(task.x.row, x.whole))
    ordered = every.column(
        "as it is ordered", (squared + search.offset) * search.stretch, format="0.0000E+00"
    )

    table = page.table("Its nearest training rows", length, note="Rows of the data count from 1.")
    rank = table.column("rank", np.arange(1, length + 1), format=WHOLE)
    row = table.column("row", MATCH(SMALL(ordered, MIN_OF(rank, task.train.size)), ordered, 0), format=WHOLE)
    page.define("nearest_rows", row)
    page.define("nearest_distances", table.column("distance", SQRT(INDEX(squared, row))))
    target, labels = INDEX(task.y, row), task.outcome.labels
    shown = target if labels is None else INDEX(labels, target + 1)
    page.define(
        "nearest_targets",
        table.column(task.outcome.name, shown, format="General" if labels is not None else None),
    )
    table.column("counts", IF(rank <= k, "yes", "no"))
    return row


def fit_chart(task: Task, model: Supervised, x: Range, tried: Prediction, rows: Range, k: Range) -> None:
    """Regions for two features and classes, a curve for one input, and otherwise the errors."""
    outcome = task.outcome
    if task.x.width == 2 and outcome.classes:
        plane = Plane(task)
        spot = [task.features.unscaled(x[:, n], n) for n in range(2)]
        shading = plane.shading(model.predict(plane.grid, plane.nodes).value)
        links, star = _links(task, spot, plane.points.columns, rows, k)
        plane.chart(f"Predicted {outcome.name}", [*shading, links, *plane.classes(), star])
    elif task.x.width == plain_inputs(task) == 1 and task.features is task.source.features:
        _curve_chart(task, model, task.features.unscaled(x, 0), tried, rows, k)
    elif not outcome.classes:
        assert isinstance(model.prediction.value, Range)
        actual, predicted = drawn(task, ("actual", task.y), ("predicted", model.prediction.value))
        series = [Series("rows", actual, predicted), Series("no error", actual, actual, Mark.THIN, GREY)]
        task.page.chart(f"Predicted against actual {outcome.name}", "actual", "predicted", series)


def _curve_chart(task: Task, model: Supervised, at: Expr, tried: Prediction, rows: Range, k: Range) -> None:
    outcome, raw, name = task.outcome, task.source.raw, task.dataset.features[0].name
    table, along, x = curve(task, _CURVE_POINTS)
    fitted = model.predict(table, x)
    if len(outcome.classes) > 2:
        assert fitted.probability is not None
        headers = table.header(fitted.probability).columns
        series = [
            Series[Range](header, along, share, Mark.LINE)
            for header, share in zip(headers, fitted.probability.columns, strict=True)
        ]
        task.page.chart(
            f"Votes by {name}", name, Axis("share of the votes", 0, 1, number_format="0%"), series
        )
        return
    line = fitted.value if fitted.score is None else fitted.score
    assert isinstance(line, Range)
    links, star = _links(
        task, [at, tried.value if tried.score is None else tried.score], [raw, task.y], rows, k
    )
    across, up = drawn(task, (name, raw), (outcome.name, task.y))
    series = [Series("data", across, up), Series("prediction", along, line, Mark.LINE), links, star]
    height = f"share of {outcome.event(1)}" if outcome.classes else outcome.name
    task.page.chart(f"Predicted {outcome.name}, by {name}", name, height, series)


def _links(
    task: Task, spot: list[Expr], points: list[Range], rows: Range, k: Range
) -> tuple[Series[Range], Series[Range]]:
    """One line that runs from the tried point to each neighbour and back, and the point itself."""
    table = task.page.workings.table("From the row that is tried to its neighbours", 2 * rows.height)
    steps = np.arange(1, table.length + 1)
    rank = table.column("rank", steps // 2 * (1 - steps % 2), format=WHOLE)
    star = task.page.workings.table("The row that is tried", 1).column(["x", "y"], spot)
    is_neighbour = (rank > 0) * (rank <= k)
    x, y = (
        table.column(axis, IF(is_neighbour, INDEX(cells, INDEX(rows, rank + (rank == 0))), star[n]))
        for n, (axis, cells) in enumerate(zip("xy", points, strict=True))
    )
    return Series("its neighbours", x, y, Mark.THIN, GREY), Series(
        "tried", star[0], star[1], Mark.STARS, _TRIED
    )


def score_against_k(search: Search) -> None:
    """Live, on rows that do not vote for themselves: the test rows, or else each training row in turn."""
    task, workings = search.task, search.task.page.workings
    judged, tests = task.source.test or task.train, len(task.dataset.split.test)
    length = min(tests or task.dataset.size, _MOST_SCORED)
    ks = [k for k in _KS if k < max(task.training.sum(), 2)]
    measure, look = ("accuracy", PERCENT) if task.outcome.classes else ("R²", "0.0000")
    which = "test rows" if tests else "each row left out in turn"
    sample = f", on {length} evenly spaced rows" * (length < (tests or task.dataset.size))
    results = task.page.table("Other values of k", len(ks), note=f"{which.capitalize()}{sample}.")
    asked = task.page.validate(results.column("k", ks, Role.INPUT), minimum=1, whole=True)
    usable = MIN_OF(asked.T, task.train.size - int(not tests))
    names = [f" ({n + 1})" for n in range(len(ks))]
    k = workings.table("Other values of k", ["in use"]).column(
        [f"k{name}" for name in names], usable, format=COUNT
    )

    table = workings.table("Rows that score the other values of k", length, zone=Zone.ROWS)
    line = table.column("line", np.arange(1, length + 1), format=WHOLE)
    counts = table.column("counts", flag(line <= judged.size), format=WHOLE)
    rank = IF(judged.size > length, ROUNDUP(line * judged.size / length, 0), MIN_OF(line, judged.size))
    if not judged.is_all:
        numbered = workings.table("Rows that may be scored", task.dataset.size, zone=Zone.ROWS)
        rank = IFERROR(
            SMALL(numbered.column("row", IF(judged.weight == 1, search.position, ""), format=WHOLE), rank), 1
        )
    row = table.column("row", rank, format=WHOLE)
    y = table.column("target", INDEX(task.y, row))
    x = table.column(task.features.names, [INDEX(cells, row) for cells in task.x.columns])
    distances = search.distances(x)
    if not tests:
        distances += (search.position.whole == row.each) * FAR
    reaches = table.column([f"reach{name}" for name in names], search.reach(distances, k))
    score = accuracy if task.outcome.classes else r_squared
    scores = [
        score(
            Weighted(counts, SUM(counts)),
            y,
            search.decide(table, distances <= reach.each, k[n], names[n]).value,
        )
        for n, reach in enumerate(reaches.columns)
    ]
    task.page.define("other_k", asked)
    cells = task.page.define("other_k_scores", results.column(measure, scores, format=look))
    axis = Axis(measure, maximum=1, number_format="0%") if task.outcome.classes else Axis(measure)
    title = f"{measure[0].upper()}{measure[1:]} against k, {which}"
    task.page.chart(title, "k", axis, [Series(measure, asked, cells, Mark.LINE_AND_POINTS)])
