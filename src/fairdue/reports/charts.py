"""Matplotlib charts as inline SVG, the same on every run."""

import io
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from markupsafe import Markup
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLE: dict[Any, Any] = {
    "svg.hashsalt": "fairdue",
    "svg.fonttype": "none",
    "text.parse_math": False,  # a name with $ in it is not a formula
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}


def chart(draw: Callable[["Axes"], object], *, x: str, y: str, height: float = 3.2) -> Markup:
    """Let `draw` fill a pair of labelled axes, and return them as SVG."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(7.5, height), layout="constrained")
        draw(figure.add_subplot(xlabel=x, ylabel=y))
        svg = io.StringIO()
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"])
        )
    text = svg.getvalue()
    return Markup(text[text.index("<svg") :])


def line_chart(lines: Mapping[str, tuple[ArrayLike, ArrayLike]], *, x: str, y: str) -> Markup:
    """Draw one named line for each pair of x and y values."""

    def draw(axes: "Axes") -> None:
        drawn = [axes.plot(xs, ys)[0] for xs, ys in lines.values()]
        if len(lines) > 1:
            axes.legend(drawn, list(lines), loc="upper left", bbox_to_anchor=(1, 1))

    return chart(draw, x=x, y=y)
