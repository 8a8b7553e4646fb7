"""A curve's charts. Fill is always the provider's count of tokens over the window."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext, pgettext

from budgetui.base.pages.charts import Chart
from budgetui.catalog.book import PriceBook
from budgetui.context.useful_tokens import effective_cost
from budgetui.figures import MISSING, money, number, percent
from budgetui.prompts.probes.models import Curve
from budgetui.prompts.probes.recall.statistics import Point
from budgetui.prompts.probes.results import Results, point_of


def recall_chart(curve: Curve, points: Sequence[Point], target: float, cap: Point | None) -> Chart:
    trace = _line(
        curve, points, [point.recall for point in points], [_recall_text(point) for point in points]
    )
    if intervals := [(point.recall, *point.interval) for point in points if point.interval]:
        trace["error_y"] = {
            "array": [high - recall for recall, _, high in intervals],
            "arrayminus": [recall - low for recall, low, _ in intervals],
            "color": "var(--series-1)",
            "thickness": 1,
        }
    guides = [
        _guide(
            gettext("Target %(recall)s") % {"recall": percent(target)},
            xref="paper",
            x0=0,
            x1=1,
            y0=target,
            y1=target,
        )
    ]
    if cap:
        fill = cap.tokens / curve.window
        guides.append(_guide(gettext("Cap"), yref="paper", x0=fill, x1=fill, y0=0, y1=1))
    return Chart(
        _titled(curve, gettext("Recall against fill")),
        [trace],
        [
            gettext("Fill"),
            gettext("Tokens"),
            gettext("Answers"),
            gettext("Recall"),
            gettext("Confidence interval"),
        ],
        [
            [_fill(curve, p), number(p.tokens), number(p.answers), percent(p.recall), _interval(p)]
            for p in points
        ],
        _layout(curve, {"tickformat": ".0%", "range": [0, 1.05]}) | {"shapes": guides},
        height=340,
    )


def depth_chart(curve: Curve, results: Results) -> Chart | None:
    columns = sorted(results.answers.values(), key=lambda answers: point_of(answers).tokens)
    depths = sorted({answer.depth for answers in columns for answer in answers})
    if not depths:
        return None
    cells = [[[a.right for a in answers if a.depth == depth] for answers in columns] for depth in depths]
    texts = [[f"{sum(cell)}/{len(cell)}" if cell else MISSING for cell in row] for row in cells]
    fills = [_fill(curve, point_of(answers)) for answers in columns]
    names = list(map(_depth_name, depths))
    trace = {
        "type": "heatmap",
        "z": [[sum(cell) / len(cell) if cell else None for cell in row] for row in cells],
        "text": texts,
        "texttemplate": "%{text}",
        "hovertemplate": "%{text}<extra></extra>",
        "hoverongaps": False,
        "textfont": {"color": "var(--text)"},
        "colorscale": [[0, "var(--sunken)"], [1, "var(--heat)"]],
        "zmin": 0,
        "zmax": 1,
        "xgap": 2,
        "ygap": 2,
        "showscale": False,
    }
    layout = _layout(curve, _labelled(names) | {"autorange": "reversed"})
    layout["xaxis"] = _labelled(fills) | {"title": layout["xaxis"]["title"]}
    rows = [[name, *row] for name, row in zip(names, texts, strict=True)]
    title = _titled(curve, gettext("Right answers by depth and fill"))
    return Chart(title, [trace], [gettext("Depth"), *fills], rows, layout, height=110 + 36 * len(depths))


def cost_charts(curve: Curve, points: Sequence[Point], book: PriceBook, day: date) -> list[Chart]:
    """Effective cost, and the cost of a right answer. There are none where input has no price, or is free."""
    inputs = [book.input_cost(curve.model, point.tokens, day) for point in points]
    if not any(inputs):
        return []
    effective: list[Decimal | None] = []
    per_answer: list[Decimal | None] = []
    for point, cost in zip(points, inputs, strict=True):
        if cost is None or not point.recall:
            effective.append(None)
            per_answer.append(None)
            continue
        price = cost * 1_000_000 / point.tokens
        effective.append(
            effective_cost(input_tokens=point.tokens, recall=point.recall, price_per_million=price)
        )
        per_answer.append(cost / Decimal(str(point.recall)))
    return [
        _cost_chart(curve, points, gettext("Cost of 1,000 useful tokens"), effective),
        _cost_chart(curve, points, gettext("Cost of a correct answer"), per_answer),
    ]


def _cost_chart(curve: Curve, points: Sequence[Point], title: str, costs: Sequence[Decimal | None]) -> Chart:
    texts = [money(cost) for cost in costs]
    rows = [
        [_fill(curve, point), number(point.tokens), percent(point.recall), text]
        for point, text in zip(points, texts, strict=True)
    ]
    layout = _layout(curve, {"tickformat": "$,.3~r", "rangemode": "tozero"})
    trace = _line(curve, points, costs, texts, colour="var(--series-2)")
    return Chart(
        _titled(curve, title),
        [trace],
        [gettext("Fill"), gettext("Tokens"), gettext("Recall"), title],
        rows,
        layout,
        height=260,
    )


def _line(
    curve: Curve,
    points: Sequence[Point],
    values: Sequence[object],
    texts: list[str],
    colour: str = "var(--series-1)",
) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "x": [point.tokens / curve.window for point in points],
        "y": list(values),
        "text": [
            gettext("%(tokens)s tokens: %(figure)s") % {"tokens": number(point.tokens), "figure": text}
            for point, text in zip(points, texts, strict=True)
        ],
        "hovertemplate": "%{text}<extra></extra>",
        "line": {"color": colour},
    }


def _layout(curve: Curve, yaxis: dict[str, Any]) -> dict[str, Any]:
    title = {"text": gettext("Share of the window filled")}
    xaxis = {"title": title, "tickformat": ".0%", "rangemode": "tozero"}
    layout: dict[str, Any] = {"xaxis": xaxis, "yaxis": yaxis, "showlegend": False}
    if curve.generated:  # inside the picture, so that a screenshot says so too
        corner = {"xref": "paper", "yref": "paper", "x": 1, "y": 1, "xanchor": "right", "yanchor": "bottom"}
        layout["annotations"] = [{"text": gettext("Generated, not measured"), "showarrow": False, **corner}]
    return layout


def _guide(text: str, **ends: object) -> dict[str, Any]:
    label = {"text": text, "textposition": "start", "textangle": 0, "xanchor": "left"}
    label["yanchor"] = "top" if "xref" in ends else "bottom"
    return {
        "type": "line",
        "line": {"color": "var(--muted)", "width": 1, "dash": "dot"},
        "label": label,
        **ends,
    }


def _labelled(labels: list[str]) -> dict[str, Any]:
    return {"tickvals": list(range(len(labels))), "ticktext": labels, "showgrid": False, "zeroline": False}


def _titled(curve: Curve, title: str) -> str:
    return gettext("%(title)s (generated)") % {"title": title} if curve.generated else title


def _fill(curve: Curve, point: Point) -> str:
    return percent(point.tokens / curve.window)


def _interval(point: Point) -> str:
    if not point.interval:
        return MISSING
    return gettext("%(low)s to %(high)s") % {
        "low": percent(point.interval[0]),
        "high": percent(point.interval[1]),
    }


def _depth_name(depth: int) -> str:
    named = {0: pgettext("depth", "Start"), 50: pgettext("depth", "Middle"), 100: pgettext("depth", "End")}
    return named.get(depth) or gettext("%(share)s in") % {"share": percent(depth / 100, 0)}


def _recall_text(point: Point) -> str:
    return f"{percent(point.recall)} ({_interval(point)})" if point.interval else percent(point.recall)
