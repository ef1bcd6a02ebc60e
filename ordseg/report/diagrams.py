"""Coordinates for the page's drawings, which its template turns into SVG."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ordseg.order import ClassOrder
from ordseg.scores import Counts
from ordseg.scores.contacts import border_lengths

_ROW, _COLUMN, _MARGIN = 64, 150, 24
_MOST_ARCS = 12
_MOST_POINTS = 300
_CHART = (300, 120)


def order_diagram(order: ClassOrder, contacts: Counts) -> dict[str, Any]:
    """Classes in rows by depth, their edges, and arcs for the commonest contacts off the edges."""
    rows = np.unique(order.depth, return_inverse=True)[1] if order.edges else np.arange(len(order))
    columns = np.array([np.count_nonzero(rows[:k] == rows[k]) for k in range(len(order))])
    x, y = (_MARGIN + 60 + columns * _COLUMN).tolist(), (_MARGIN + rows * _ROW).tolist()
    borders = border_lengths(contacts)
    others = [(a, b) for a, b in np.argwhere(np.triu(borders)).tolist() if order.distance[a, b] > 1]
    shown = sorted(others, key=lambda pair: (order.cost[pair] == 0, -borders[pair]))[:_MOST_ARCS]
    arcs = []
    for a, b in shown:
        bulge = 60 + 26 * int(order.distance[a, b]) + 9 * min(a, b) % 27
        sag = _ROW * 0.7 if y[a] == y[b] else 0
        middle = (x[a] + x[b]) / 2 + bulge, (y[a] + y[b]) / 2 + sag
        arcs.append(
            {
                "path": f"M{x[a]},{y[a]} Q{middle[0] + bulge},{middle[1] + sag} {x[b]},{y[b]}",
                "middle": middle,
                "count": int(borders[a, b]),
                "forbidden": bool(order.cost[a, b]),
            }
        )
    return {
        "nodes": list(zip(order.names, x, y, strict=True)),
        "edges": [(x[a], y[a], x[b], y[b], int(borders[a, b])) for a, b in order.edges],
        "arcs": arcs,
        "width": max([max(x) + 60, *(arc["middle"][0] + 50 for arc in arcs)]) + _MARGIN,  # type: ignore[index]
        "height": max(y) + _ROW,
    }


def curves(history: Sequence[Mapping[str, float]]) -> list[dict[str, Any]]:
    """A small chart against the step for each loss, weight and headline score."""
    wanted = ("val/dice", "val/cs_argmax", "val/up", "val/loss", "train/", "weight/")
    names = [
        name
        for start in wanted
        for name in (history[-1] if history else ())
        if name == start or (start[-1] == "/" and name.startswith(start))
    ]
    charts = []
    for name in names:
        points = np.array([(row["step"], row[name]) for row in history if name in row])
        points = points[np.unique(np.linspace(0, len(points) - 1, _MOST_POINTS).astype(int))]
        low, high = points.min(axis=0), points.max(axis=0)
        shares = (points - low) / np.where(high > low, high - low, 1)
        line = " ".join(f"{x * _CHART[0]:.1f},{(1 - y) * _CHART[1]:.1f}" for x, y in shares)
        charts.append({"name": name, "line": line, "low": low, "high": high, "last": points[-1, 1]})
    return charts if len(history) > 1 else []
