"""What every figure shares: its look, its grid of panels, and the reading of its numbers."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
import torch
from numpy.typing import ArrayLike, NDArray
from plotly.subplots import make_subplots

from sumtrans._errors import UserError
from sumtrans.data import _num_digits, position_labels

Values = torch.Tensor | ArrayLike | Sequence[torch.Tensor]
"""A tensor of any dtype, with or without gradients; an array; or a list of those or of numbers."""
Series = Values | Mapping[str, Values]
"""One row of numbers, or several by name."""
Labels = Sequence[str | int]
Array = NDArray[np.float32]

INK = "#222222"
# The hues go once round the colour wheel, so 9 lies beside 0. Neighbours differ in lightness.
DIGIT_COLOURS = ("#b02a3c", "#f2904f", "#876300", "#9dbb45", "#00784a",
                 "#1fc4c4", "#0069a8", "#8fa5ff", "#7b3fb0", "#ec86c8")  # fmt: skip
DIGIT_SYMBOLS = ("circle", "cross", "square", "triangle-up", "diamond",
                 "x", "pentagon", "triangle-down", "star", "bowtie")  # fmt: skip
_SERIES_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#777777")
_HATCHES = ("", "/", ".", "x", "\\", "-", "+")

_AXIS = {"gridcolor": "#ebebeb", "zerolinecolor": "#bbbbbb", "automargin": True,
         "title": {"standoff": 8}}  # fmt: skip
_TEMPLATE = {
    "layout": {
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        # A swipe scrolls the page, and the toolbar has a strip of its own above the title.
        "dragmode": False,
        "modebar": {"remove": ["sendChartToCloud", "select", "lasso"]},
        "title": {"x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 32}, "font": {"size": 15}},
        # Below the figure, where it takes no width from a narrow one.
        "legend": {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}
_TOP, _BOTTOM = 88, 55
_TITLE_CHARS, _TITLE_LINE = 60, 20


def array(name: str, values: Values, *shapes: str) -> Array:
    """`values` as a float32 array, which must fit one of `shapes`, such as "facet 10 2"."""
    numbers = _numbers(name, values)
    for shape in map(str.split, shapes):
        sizes = zip(shape, numbers.shape, strict=False)
        fits = all(int(axis) == size for axis, size in sizes if axis.isdecimal())
        if fits and len(shape) == numbers.ndim and numbers.size:
            return numbers
    wanted = " or ".join(f"[{', '.join(shape.split())}]" for shape in shapes)
    raise UserError(f"{name} must have shape {wanted}, not {list(numbers.shape)}.")


def named(name: str, series: Series, *shapes: str) -> dict[str, Array]:
    """The arrays of a `Series` by name. A lone one has the name ""."""
    rows = series if isinstance(series, Mapping) else {"": series}
    if not rows:
        raise UserError(f"{name} is empty: there is nothing to draw.")
    return {str(key): array(name, values, *shapes) for key, values in rows.items()}


def labels(name: str, given: Labels | None, size: int) -> list[str]:
    """One text for each of `size` things; their numbers by default."""
    texts = [str(label) for label in (range(size) if given is None else given)]
    if len(texts) != size:
        raise UserError(f"{name} has {len(texts)} labels for {size} values.")
    return texts


def positions(seq: int) -> list[str]:
    return position_labels(_num_digits(seq))


def heads(count: int, layer: int | None) -> list[str]:
    return [f"head {head}" if layer is None else f"head {layer}.{head}" for head in range(count)]


def answer_digits(count: int) -> list[str]:
    return [f"C{digit}" for digit in range(count)]


def ticks(texts: Sequence[str]) -> dict[str, Any]:
    """Axis settings that write `texts` at 0, 1, ... Unlike categories, they may repeat."""
    return {"tickvals": list(range(len(texts))), "ticktext": list(texts), "showgrid": False,
            "zeroline": False}  # fmt: skip


def fill(series: int) -> dict[str, Any]:
    """A bar's colour, with a hatch that tells series apart without colour."""
    turn = series % len(_HATCHES)
    hatch = {"shape": _HATCHES[turn], "fillmode": "overlay", "fgcolor": "white", "size": 6}
    return {"color": _SERIES_COLOURS[turn], "pattern": hatch}


def grid(
    panels: Sequence[str],
    columns: int,
    panel_height: int,
    *,
    title: str,
    x_title: str,
    y_title: str,
) -> tuple[go.Figure, list[dict[str, int]]]:
    """An empty figure with one titled panel for each name, and each panel's row and col.

    It has no width of its own, and takes that of the notebook or page that shows it.
    """
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    gap = 62
    height = rows * panel_height + (rows - 1) * gap
    figure = make_subplots(
        rows,
        columns,
        subplot_titles=panels,
        horizontal_spacing=min(0.05, 0.3 / columns),
        vertical_spacing=gap / height if rows > 1 else 0,
        figure=go.Figure(layout={"template": _TEMPLATE}),
    )
    figure.update_annotations(font_size=13)
    lines = textwrap.wrap(title, _TITLE_CHARS) or [""]
    top = _TOP + _TITLE_LINE * (len(lines) - 1)
    figure.update_layout(
        title_text="<br>".join(lines),
        height=top + height + _BOTTOM,
        margin={"t": top, "b": _BOTTOM, "l": 50, "r": 12},
    )
    cells = [{"row": i // columns + 1, "col": i % columns + 1} for i in range(len(panels))]
    for cell in cells[-columns:]:
        figure.update_xaxes(title_text=x_title, **cell)
    figure.update_yaxes(title_text=y_title, col=1)
    return figure, cells


def square(figure: go.Figure) -> go.Figure:
    """Give each panel's axes one scale. A panel that must shrink stays under its title."""
    figure.for_each_yaxis(lambda axis: axis.update(scaleanchor=axis.anchor))
    figure.update_yaxes(constrain="domain", constraintoward="top")
    return figure.update_xaxes(constrain="domain")


def _numbers(name: str, values: Any) -> Array:
    if isinstance(values, torch.Tensor):
        return values.detach().to("cpu", torch.float32, copy=True).numpy()
    if isinstance(values, list | tuple):
        return np.array([_numbers(name, value) for value in values], dtype=np.float32)
    if values is None or values is ...:
        raise TypeError(f"{name} must hold numbers, not {values}.")
    return np.array(values, dtype=np.float32)
