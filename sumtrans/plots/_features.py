"""Figures for toy features, and for comparing dictionaries."""

import numpy as np
import plotly.graph_objects as go

from sumtrans.plots import _style
from sumtrans.plots._style import Series


def feature_directions(weights: Series, *, title: str = "") -> go.Figure:
    """The rows of [feature, 2] as spokes from the origin, or one panel for each of a dict."""
    panels = _style.named("weights", weights, "feature 2")
    figure, cells = _style.grid(
        list(panels), 3, 240, title=title, x_title="dimension 0", y_title="dimension 1"
    )
    reach = 1.35 * max(float(np.abs(rows).max()) for rows in panels.values()) or 1
    for cell, rows in zip(cells, panels.values(), strict=True):
        for feature, (x, y) in enumerate(rows.tolist()):
            figure.add_scatter(
                x=[0, x],
                y=[0, y],
                name=f"feature {feature}",
                mode="lines+markers+text",
                text=["", str(feature)],
                textposition="top center" if y >= 0 else "bottom center",
                marker_size=[0, 8],
                line_color=_style.fill(feature)["color"],
                **cell,
            )
    figure.update_xaxes(range=[-reach, reach]).update_yaxes(range=[-reach, reach])
    return _style.square(figure).update_layout(showlegend=False)


def scatter(
    series: Series, *, x_title: str = "x", y_title: str = "y", title: str = "", log_x: bool = False
) -> go.Figure:
    """Points [n, 2], or a dict of them, each kind with a marker of its own."""
    figure, _ = _style.grid([""], 1, 300, title=title, x_title=x_title, y_title=y_title)
    for i, (name, points) in enumerate(_style.named("series", series, "n 2").items()):
        symbol = _style.DIGIT_SYMBOLS[i % len(_style.DIGIT_SYMBOLS)]
        figure.add_scatter(
            x=points[:, 0],
            y=points[:, 1],
            name=name,
            mode="markers",
            marker={"color": _style.fill(i)["color"], "symbol": symbol, "size": 11, "opacity": 0.8},
            showlegend=bool(name),
        )
    return figure.update_xaxes(type="log" if log_x else "linear")
