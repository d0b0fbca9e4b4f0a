"""The paper's Figures 2 to 4 from our own formulas, and two figures of ours."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rncproof import neuron
from rncproof.errors import InputError, missing_extra
from rncproof.files import make_folder, write_atomically
from rncproof.paper.cascades import Orbits
from rncproof.paper.instances import paper_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Curve = Callable[[NDArray[np.float64], float], NDArray[np.float64]]

_SMALL_WEIGHT, _LARGE_WEIGHT = Fraction(4, 5), Fraction(2)
_BLUE, _ORANGE, _GREEN, _GREY = "#0072b2", "#d55e00", "#009e73", "#a0a0a0"
# Text stays text, and the same figure gives the same bytes.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "rncproof", "font.size": 10}


def write_figures(folder: str | os.PathLike[str]) -> list[Path]:
    """Write each figure as SVG into the folder, which is made if it is missing."""
    if find_spec("matplotlib") is None:
        raise missing_extra("drawing the figures", "matplotlib", "plot")
    if not os.fspath(folder):
        raise InputError("the name of the folder for the figures is empty")
    make_folder(folder)

    from matplotlib import style
    from matplotlib.figure import Figure

    paths = []
    with style.context(["default", _STYLE]):
        for name, draw in FIGURES.items():
            figure, svg = Figure(figsize=(8, 3.8), layout="constrained"), io.BytesIO()
            draw(figure)
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
            paths.append(Path(folder, f"{name}.svg"))
            write_atomically(paths[-1], svg.getvalue())
    return paths


def _g(w: Fraction) -> Curve:
    return lambda x, v: x - np.tanh(float(w) * x + v)


def _pivot_and_tipping_point(w: Fraction) -> tuple[float, float]:
    pivot, tipping_point = neuron.pivot(w), neuron.tipping_point(w)
    assert pivot is not None and tipping_point is not None, "the weight is above 1"
    return float(pivot[0]), float(tipping_point[0])


def _frame(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)


def _family(axes: Axes, curve: Curve, marked: dict[str, tuple[float, str]]) -> None:
    x = np.linspace(-2, 2, 161)
    axes.axhline(0, color="black", linewidth=0.6)
    for v in (-2, -1.5, -1, 1, 1.5, 2):
        label = "v = ±1, ±1.5, ±2" if v == 2 else None
        axes.plot(x, curve(x, v), color=_GREY, linewidth=0.8, label=label)
    for label, (v, colour) in marked.items():
        axes.plot(x, curve(x, v), color=colour, linewidth=2, label=label)
    axes.set_xlim(-2, 2)


def _tangencies(figure: Figure) -> None:
    axes, (pivot, tipping_point) = figure.subplots(), _pivot_and_tipping_point(_LARGE_WEIGHT)
    marked = {
        f"v = v₋ = {tipping_point:.4f}": (tipping_point, _BLUE),
        "v = 0": (0, "black"),
        f"v = v₊ = −{tipping_point:.4f}": (-tipping_point, _ORANGE),
    }
    _family(axes, _g(_LARGE_WEIGHT), marked)
    for name, x, colour, offset in (("p₋", -pivot, _BLUE, -16), ("p₊", pivot, _ORANGE, 9)):
        axes.plot(x, 0, "o", color=colour)
        axes.annotate(
            name, (x, 0), (0, offset), textcoords="offset points", ha="center", color=colour
        )
    _frame(axes, f"g(x) = x − tanh({_LARGE_WEIGHT}x + v) touches 0 at the pivots", "x", "g(x)")
    figure.legend(loc="outside right center", frameon=False)


def _curve_and_slope(figure: Figure, w: Fraction) -> None:
    left, right = figure.subplots(1, 2)
    _family(left, _g(w), {"v = 0": (0, _BLUE)})
    _family(
        right, lambda x, v: 1 - float(w) / np.cosh(float(w) * x + v) ** 2, {"v = 0": (0, _BLUE)}
    )
    _frame(left, f"(a) g(x) = x − tanh({float(w):g}x + v)", "x", "g(x)")
    _frame(right, "(b) Its derivative", "x", "g′(x)")
    handles, labels = left.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)


def _fixpoints(figure: Figure) -> None:
    axes, (pivot, tipping_point) = figure.subplots(), _pivot_and_tipping_point(_LARGE_WEIGHT)
    bands = ((-1, -pivot, _BLUE), (-pivot, pivot, _GREEN), (pivot, 1, _ORANGE))
    for digit, (low, high, colour) in enumerate(bands, start=1):
        axes.axhspan(low, high, color=colour, alpha=0.12, linewidth=0)
        # Even steps in artanh x keep the flat ends of the curve smooth.
        first, last = np.arctanh(np.clip([low, high], -0.9999, 0.9999))
        x = np.tanh(np.linspace(first, last, 100))
        v = np.arctanh(x) - float(_LARGE_WEIGHT) * x
        stability = "repelling" if digit == 2 else "attracting"
        label = f"κ = {digit}, {stability}"
        axes.plot(v, x, "--" if digit == 2 else "-", color=colour, linewidth=2, label=label)
    axes.plot([tipping_point, -tipping_point], [-pivot, pivot], "o", color="black")
    axes.set_xticks([-1, -tipping_point, 0, tipping_point, 1], ["−1", "v₊", "0", "v₋", "1"])
    axes.set_yticks([-1, -pivot, 0, pivot, 1], ["−1", "p₋", "0", "p₊", "1"])
    axes.set(xlim=(-1.5, 1.5), ylim=(-1.05, 1.05))
    _frame(axes, f"The fixpoints of tanh({_LARGE_WEIGHT}x + v)", "input v", "fixpoint x")
    figure.legend(loc="outside right center", frameon=False, reverse=True)


def _counter(figure: Figure) -> None:
    left, right = figure.subplots(1, 2)
    orbits = Orbits(paper_model("counter"))
    inputs = [1] * 5 + [0] * 6 + [-1] * 9 + [0] * 6 + [1] * 4 + [0] * 5 + [1] * 2 + [0] * 3
    word = [f"{z:+}" if z else "0" for z in inputs]
    states = [orbits.after(word[:length]) for length in range(len(word) + 1)]
    a, b = (np.array([float(state[x][0]) for state in states]) for x in "ab")
    left.plot(np.cumsum([0, *inputs]), color=_GREY, label="running sum")
    left.plot(b / a, ".", color=_BLUE, label="b/a")
    _frame(left, "(a) The ratio counts", "letters read", "")
    left.legend(frameon=False)
    margins = abs(abs(b) - a / 2)  # The output changes at b = ±a/2.
    right.plot(np.log10(margins), ".-", color=_ORANGE)
    _frame(right, "(b) The margin falls to 0", "letters read", "log₁₀ of the output margin")


FIGURES: dict[str, Callable[[Figure], None]] = {
    "figure-2": _tangencies,
    "figure-3": lambda figure: _curve_and_slope(figure, _SMALL_WEIGHT),
    "figure-4": lambda figure: _curve_and_slope(figure, _LARGE_WEIGHT),
    "fixpoints": _fixpoints,
    "counter": _counter,
}
