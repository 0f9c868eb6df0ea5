"""Four classic Solver problems. All their figures are made up."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from excelml.book.appearance import Role
from excelml.book.chart import GREY, Axis, Mark, Series
from excelml.layout.draft import Draft
from excelml.layout.expression import Array
from excelml.layout.functions import DEVSQ, EXP, MMULT, SQRT, SUM, SUMPRODUCT, SUMSQ
from excelml.layout.numbers import COUNT, PERCENT
from excelml.layout.page import Page

READINGS = [88.6, 78.0, 70.1, 61.9, 56.6, 50.5, 46.9, 42.4, 39.9, 36.5, 35.0, 32.3, 31.3, 29.2, 28.6, 27.1]
_MONEY = "#,##0.00"


def _page(draft: Draft, name: str, title: str, question: str) -> Page:
    page = draft.page(name, title)
    page.intro.add(question)
    page.intro.add("Change the yellow cells, then choose Data > Solver > Solve, or run excelml solve.")
    return page


def product_mix(draft: Draft) -> Page:
    page = _page(draft, "Mix", "Product mix", "How much of each product earns a joinery the most this month?")
    products, resources = (
        ["stools", "chairs", "tables", "shelves"],
        ["timber, m²", "sawing, h", "finishing, h"],
    )
    answer = page.lines("Answer")
    plan = page.table("Plan", products, corner="product")
    made = plan.column("make", 0, Role.SOLVED, format=COUNT)
    demand = plan.column("can sell", [200, 160, 60, 120], Role.INPUT, format=COUNT)
    margin = plan.column("profit each", [14, 38, 95, 30], Role.INPUT, format=_MONEY)
    earned = plan.column("profit", made * margin, format=COUNT)

    table = page.table("What each one takes", resources, corner="resource")
    takes = [[0.5, 1, 4, 2], [0.5, 1, 1.5, 0.5], [0.5, 1, 2, 0.5]]
    needs = table.column(products, np.array(takes), Role.INPUT, format="0.0")
    table = page.table("Resources", resources, corner="resource")
    used = table.column("used", Array(MMULT(needs, made)), format=COUNT)
    held = table.column("available", [550, 320, 340], Role.INPUT, format=COUNT)
    table.column("spare", held - used, format=COUNT)

    profit = answer.add("total profit", SUM(earned), format=COUNT, note="maximised", name="profit")
    page.maximise(profit, made, subject_to=[used <= held, made <= demand, made >= 0], is_linear=True)
    bars = [
        Series("make", plan.labels, made, Mark.BARS),
        Series("can sell", plan.labels, demand, Mark.BARS, GREY),
    ]
    page.chart("The plan against demand", "product", "units", bars)
    return page


def transport(draft: Draft) -> Page:
    page = _page(draft, "Transport", "Transport", "Which depot should supply which town, at the least cost?")
    depots, towns = ["North depot", "Central depot", "Coast depot"], ["town A", "town B", "town C", "town D"]
    answer = page.lines("Answer")
    plan = page.table("Pallets to send", depots, corner="from")
    sent = plan.column(towns, 0, Role.SOLVED, format=COUNT)
    out = plan.column("in all", SUM(sent.row), format=COUNT)
    stock = plan.column("in stock", [320, 260, 220], Role.INPUT, format=COUNT)

    received = page.table("Pallets for each town", ["received"]).column(towns, SUM(sent.column), format=COUNT)
    ordered = page.table("", ["ordered"]).column(towns, [180, 210, 160, 200], Role.INPUT, format=COUNT)
    prices = np.array([[4.5, 6, 9, 11], [7, 5.5, 6.5, 8], [10, 8.5, 5, 4]])
    cost = page.table("Cost for each pallet", depots, corner="from").column(
        towns, prices, Role.INPUT, format=_MONEY
    )

    total = answer.add("total cost", SUMPRODUCT(sent, cost), format=_MONEY, note="minimised", name="cost")
    page.minimise(total, sent, subject_to=[out <= stock, received >= ordered, sent >= 0], is_linear=True)
    bars = [Series(depot, plan.header(sent), sent[n, :], Mark.BARS) for n, depot in enumerate(depots)]
    page.chart("Who supplies whom", "town", "pallets", bars)
    return page


def portfolio(draft: Draft) -> Page:
    page = _page(
        draft, "Portfolio", "Portfolio", "Which mix of assets earns the wanted return with the least risk?"
    )
    assets = ["bonds", "property", "home shares", "world shares", "gold"]
    answer = page.lines("Answer")
    table = page.table("Assets", assets, corner="asset")
    weight = table.column("weight", 0.2, Role.SOLVED, format=PERCENT)
    mean = table.column("expected return", [0.03, 0.055, 0.075, 0.085, 0.04], Role.INPUT, format=PERCENT)
    spread = table.column("volatility", [0.05, 0.12, 0.16, 0.18, 0.15], Role.INPUT, format=PERCENT)
    risk = table.column("weight × volatility", weight * spread, format="0.00%")

    limits = page.lines("Limits")
    wanted = limits.add("wanted return", 0.06, Role.INPUT, format=PERCENT)
    most = limits.add("most in one asset", 0.4, Role.INPUT, format=PERCENT)
    invested = limits.add("invested", SUM(weight), format=PERCENT, note="must be 100%")
    upper = np.zeros((5, 5))
    upper[np.triu_indices(5, 1)] = [0.2, 0.1, 0.05, 0.15, 0.55, 0.45, 0.1, 0.7, -0.05, 0]
    matrix = upper + upper.T + np.eye(5)
    note = "Keep it symmetric."
    correlation = page.table("Correlations", assets, note=note).column(
        assets, matrix, Role.INPUT, format="0.00"
    )

    variance = SUMPRODUCT(risk, MMULT(correlation, risk))
    variance = answer.add("variance", variance, format="0.000000", note="minimised", name="variance")
    answer.add("volatility", SQRT(variance), format=PERCENT)
    earned = answer.add("expected return", SUMPRODUCT(weight, mean), format=PERCENT)
    page.minimise(variance, weight, subject_to=[earned >= wanted, invested == 1, weight <= most, weight >= 0])
    bars = [Series("weight", table.labels, weight, Mark.BARS)]
    page.chart("The mix", "asset", Axis("weight", number_format="0%"), bars)
    return page


def curve_fit(draft: Draft) -> Page:
    page = _page(
        draft, "Fit", "Curve fit", "Which curve, room + excess × EXP(−rate × minutes), fits a cooling cup?"
    )
    answer = page.lines("Answer")
    table = page.table("Parameters", ["room, °C", "excess, °C", "rate, per minute"], corner="parameter")
    values = table.column("value", [20, 60, 0.1], Role.SOLVED, format="0.0000")
    room, excess, rate = (values[n] for n in range(3))

    rows = page.table("Readings", len(READINGS))
    minutes = rows.column("minutes", np.arange(len(READINGS)) * 4, Role.INPUT)
    measured = rows.column("measured, °C", READINGS, Role.INPUT, format="0.0")
    fitted = rows.column("fitted, °C", room + excess * EXP(-rate * minutes), format="0.00")
    residual = rows.column("residual", measured - fitted, format="0.00")

    squares = answer.add("sum of squares", SUMSQ(residual), note="minimised", name="SSE")
    answer.add("R²", 1 - squares / DEVSQ(measured))
    page.minimise(squares, values)
    series = [Series("measured", minutes, measured), Series("fitted", minutes, fitted, Mark.LINE)]
    page.chart("The cup cools", "minutes", "°C", series)
    return page


PROBLEMS: dict[str, Callable[[Draft], Page]] = {
    "product-mix": product_mix,
    "transport": transport,
    "portfolio": portfolio,
    "curve-fit": curve_fit,
}
