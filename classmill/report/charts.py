"""Draw charts as SVG whose text stays text."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, MonthLocator
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

# Okabe and Ito's colours, which the colour-blind can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "classmill",
    "text.parse_math": False,
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.titlesize": 8.5,
    "date.converter": "concise",
    "legend.frameon": False,
}
_DOTS: dict[str, Any] = {"color": _COLOURS[0], "clip_on": False}
_WIDTH, _PANEL_WIDTH = 5.6, 1.92
PANELS_ACROSS = 6, 3  # in a large window, and in a small one
_LONGEST_LABEL = 48


class Point(NamedTuple):
    value: float | None
    low: float | None = None
    high: float | None = None


class _Drawing:
    def __init__(self, figure: Figure) -> None:
        self.figure, self.svg = figure, ""


@contextmanager
def _drawing(width: float, height: float, is_fitted: bool = True) -> Iterator[_Drawing]:
    # A glyph that the font lacks is for the browser to find.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        drawing = _Drawing(Figure((width, height), layout="constrained" if is_fitted else None))
        yield drawing
        text = io.StringIO()
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        drawing.figure.savefig(text, format="svg", metadata=nothing)
    drawing.svg = text.getvalue()[text.getvalue().index("<svg") :]


def _label(text: object) -> str:
    """XML cannot hold control characters."""
    plain = re.sub(r"[\x00-\x1f\x7f\ufffe\uffff]", " ", str(text))
    half = _LONGEST_LABEL // 2
    return plain if len(plain) <= _LONGEST_LABEL else f"{plain[: half - 1]}…{plain[-half:]}"


def _rows(drawing: _Drawing, labels: Sequence[object]) -> Axes:
    axes = drawing.figure.subplots()
    axes.set_yticks(range(len(labels)), list(map(_label, labels)))
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    return axes


def _legend(drawing: _Drawing, series: Mapping[str, Any]) -> None:
    if len(series) > 1:
        drawing.figure.legend(loc="outside upper right", ncols=min(len(series), 5))


def bars(
    labels: Sequence[object], series: Mapping[str, Sequence[float]], form: str = "{:,.0f}"
) -> str:
    thickness = 0.8 / len(series)
    with _drawing(_WIDTH, 0.4 + len(labels) * (0.1 + 0.17 * len(series))) as drawing:
        axes = _rows(drawing, labels)
        for number, (name, values) in enumerate(series.items()):
            places = [n - 0.4 + thickness * (number + 0.5) for n in range(len(labels))]
            drawn = axes.barh(
                places, values, thickness, color=_COLOURS[number % 6], label=_label(name)
            )
            axes.bar_label(drawn, [form.format(value) for value in values], padding=3)
        axes.margins(x=0.15)
        axes.xaxis.set_visible(False)
        axes.spines["bottom"].set_visible(False)
        _legend(drawing, series)
    return drawing.svg


def _errors(points: Sequence[Point]) -> tuple[list[float], list[list[float]]]:
    values = [math.nan if one.value is None else one.value for one in points]
    pairs = list(zip(values, points, strict=True))
    below = [0 if one.low is None else abs(value - one.low) for value, one in pairs]
    above = [0 if one.high is None else abs(value - one.high) for value, one in pairs]
    return values, [below, above]


def intervals(labels: Sequence[object], series: Mapping[str, Sequence[Point]], axis: str) -> str:
    with _drawing(_WIDTH, 0.9 + len(labels) * (0.16 + 0.12 * len(series))) as drawing:
        axes = _rows(drawing, labels)
        for number, (name, points) in enumerate(series.items()):
            values, errors = _errors(points)
            places = [n + 0.3 * (number - (len(series) - 1) / 2) for n in range(len(labels))]
            style = {"color": _COLOURS[number], "markersize": 5, "capsize": 2, "clip_on": False}
            axes.errorbar(values, places, xerr=errors, fmt="os"[number % 2], label=name, **style)  # type: ignore[arg-type]
        axes.set(xlim=(0, 1), xlabel=axis)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(axis="x", color="#e4e4e4")
        _legend(drawing, series)
    return drawing.svg


def _panels(drawing: _Drawing, titles: Sequence[str], across: int) -> list[Axes]:
    """At fixed places: fitting dozens of panels takes seconds."""
    down, panels = math.ceil(len(titles) / across), []
    for number, title in enumerate(titles):
        row, column = divmod(number, across)
        left, bottom = (column + 0.24) / across, 1 - (row + 0.8) / down
        panels.append(drawing.figure.add_axes((left, bottom, 0.7 / across, 0.6 / down)))
        panels[-1].set_title(_label(title), y=1.0)
        panels[-1].tick_params(labelsize=7)
    return panels


def _size_of(panels: int, across: int) -> tuple[float, float]:
    return _PANEL_WIDTH * across, 1.4 * math.ceil(panels / across)


def histograms(panels: Mapping[str, Sequence[tuple[float, float, int]]], across: int) -> str:
    """Each bin is a start, a width and a count."""
    with _drawing(*_size_of(len(panels), across), is_fitted=False) as drawing:
        for axes, bins in zip(_panels(drawing, list(panels), across), panels.values(), strict=True):
            corners = [
                xy
                for x, w, n in bins
                for xy in ((x, 0), (x, n), (x + w * 0.9, n), (x + w * 0.9, 0))
            ]
            axes.fill(*zip(*corners, strict=True), color=_COLOURS[0], linewidth=0)
            axes.set_ylim(bottom=0)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(3, integer=True))
            axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    return drawing.svg


def interval_panels(panels: Mapping[str, Mapping[str, Point]], across: int) -> str:
    with _drawing(*_size_of(len(panels), across), is_fitted=False) as drawing:
        for axes, points in zip(
            _panels(drawing, list(panels), across), panels.values(), strict=True
        ):
            values, errors = _errors(list(points.values()))
            axes.errorbar(range(len(points)), values, errors, fmt="o", markersize=3.5, **_DOTS)
            axes.set_xticks(range(len(points)), list(points))
            axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
            axes.set(xlim=(-0.5, len(points) - 0.5), ylim=(0, 1))
    return drawing.svg


def timeline(days: Sequence[date], totals: Sequence[int]) -> str:
    with _drawing(_WIDTH, 2.4) as drawing:
        axes = drawing.figure.subplots()
        axes.plot(days, totals, drawstyle="steps-post", marker="o", markersize=2, color=_COLOURS[0])  # type: ignore[arg-type]
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set(ylim=(0, None), ylabel="Classes")
    return drawing.svg


class Course(NamedTuple):
    """One model's points, by month."""

    label: str
    points: Mapping[date, Point]
    cutoff: date | None


def courses(models: Sequence[Course], axis: str, is_wide: bool) -> str:
    """A panel for each, on one time axis. A point stands in the middle of its month."""
    days = [day for one in models for day in (*one.points, one.cutoff) if day]
    month = timedelta(days=31)
    with _drawing(_WIDTH * (1 + is_wide), 0.5 + 1.45 * len(models)) as drawing:
        panels = drawing.figure.subplots(len(models), sharex=True, squeeze=False)[:, 0]
        for axes, one in zip(panels, models, strict=True):
            values, errors = _errors(list(one.points.values()))
            middles = [day + month / 2 for day in one.points]
            axes.errorbar(middles, values, errors, fmt="o", markersize=4, capsize=2, **_DOTS)
            axes.set_title(_label(one.label), loc="left")
            axes.set(
                ylim=(0, 1), xlim=(min(days) - month / 2, max(days) + 1.5 * month), ylabel=axis
            )
            axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
            axes.grid(axis="y", color="#e4e4e4")
            if one.cutoff:
                axes.axvline(one.cutoff, color=_COLOURS[5], linestyle="--", linewidth=1)
                axes.set_title(f"dashed: cutoff {one.cutoff}", loc="right", color=_COLOURS[5])
        step = 1 + (max(days) - min(days)).days // (365 if is_wide else 180)
        panels[-1].xaxis.set_major_locator(MonthLocator(interval=step))  # type: ignore[no-untyped-call]
        panels[-1].xaxis.set_major_formatter(DateFormatter("%Y-%m"))  # type: ignore[no-untyped-call]
    return drawing.svg


def scatter(points: Sequence[tuple[float, float]], across: str, up: str) -> str:
    """Of two shares."""
    with _drawing(_WIDTH, 2.8) as drawing:
        axes = drawing.figure.subplots()
        axes.plot(*zip(*points, strict=True), "o", alpha=0.5, markersize=4, **_DOTS)
        least = math.floor(10 * min(map(min, points)) - 0.01) / 10
        axes.set(xlim=(least, 1), ylim=(least, 1), xlabel=across, ylabel=up)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return drawing.svg
