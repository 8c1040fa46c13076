"""Matplotlib figures as inline SVG."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from midge.report.markup import Html, tag

MAX_PANELS = 4
_MAX_POINTS = 1000
_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "image.composite_image": False,  # The slider shows one image at a time.
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser draws the text, so any script shows.
    "svg.hashsalt": "midge",
    "text.parse_math": False,  # A $ in a label is a dollar.
}


@contextmanager
def style() -> Iterator[None]:
    """The report's own look, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panels(count: int = 1, size: tuple[float, float] = (5.2, 3.6)) -> tuple[Figure, list[Axes]]:
    """A figure of `count` plots, two abreast."""
    rows, columns = (count + 1) // 2, min(count, 2)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def embedded(figure: Figure, description: str) -> Html:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    markup = svg.getvalue()
    return tag("figure", Html(markup[markup.index("<svg") :]), role="img", aria_label=description)


def some_rows(count: int) -> np.ndarray:
    """As many rows as a scatter plot can show."""
    return np.random.default_rng(0).permutation(count)[:_MAX_POINTS]


def short(name: str, length: int = 24) -> str:
    """A user's name for something, on one line and cut to fit a plot."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= length else name[: length - 1] + "…"
