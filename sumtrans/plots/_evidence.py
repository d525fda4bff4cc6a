"""Figures for the causal tests, the probes and the open questions."""

import math

import numpy as np
import plotly.graph_objects as go

from sumtrans.plots import _style
from sumtrans.plots._general import bars, heatmap, histogram
from sumtrans.plots._style import Labels, Series, Values

_OUTCOMES = ("A + B", "A + B + 1", "A + B \N{MINUS SIGN} 1", "other")


def carry_outcomes(outcomes: Series, *, title: str = "") -> go.Figure:
    """The [2, 4] table of `carry.carry_outcomes`, or one panel for each of a dict of them."""
    tables = _style.named("outcomes", outcomes, "2 4")
    figure = heatmap(
        list(tables.values()),
        x=_OUTCOMES,
        y=["no carry", "carry"],
        facets=list(tables),
        x_title="predicted digit (mod 10)",
        y_title="sums with",
        value_title="share of sums",
        title=title or "What the model predicts, with and without a carry",
        decimals=2,
        columns=2 if len(tables) % 3 else 3,
        reach=1,
    )
    return figure.update_layout(height=figure.layout.height + 40)


def turn_angles(angles: Series, *, title: str = "") -> go.Figure:
    """How turns [batch] in radians, or a dict of them, are spread beside one digit's turn."""
    step = math.pi / 5
    marks = {"+\N{GREEK SMALL LETTER PI}/5": step, "-\N{GREEK SMALL LETTER PI}/5": -step}
    title = title or "How far the residual stream turns"
    return histogram(angles, x_title="turn (radians)", title=title, marks=marks)


def fourier_spectrum(shares: Series, *, title: str = "") -> go.Figure:
    """The shares [6] of frequencies 0 to 5 over the ten digits, or a dict of them."""
    return bars(
        _style.named("shares", shares, "6"),
        x_title="frequency (turns round the ten digits)",
        y_title="share of squared norm",
        title=title or "Fourier spectrum",
    )


def by_chain(values: Series, *, y_title: str = "accuracy", title: str = "") -> go.Figure:
    """A measure [num_digits] for each length of carry chain, or a dict of them."""
    x_title = "columns that the carry has travelled (0: no carry)"
    title = title or f"{y_title.capitalize()} by length of carry chain"
    return bars(values, x_title=x_title, y_title=y_title, title=title)


def digit_pairs(
    values: Values, *, facets: Labels | None = None, value_title: str = "value", title: str = ""
) -> go.Figure:
    """A number for each pair of digits [10, 10], or one panel for each of [10, 10, k]."""
    table = _style.array("values", values, "10 10", "10 10 k")
    figure = heatmap(
        np.moveaxis(table, 2, 0) if table.ndim == 3 else table,
        facets=facets,
        x_title="digit of B",
        y_title="digit of A",
        value_title=value_title,
        title=title,
        columns=2 if table.size == 400 else 3,
    )
    return _style.square(figure)
