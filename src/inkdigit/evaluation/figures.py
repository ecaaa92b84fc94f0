"""The figures of reports and studies. None uses pyplot, so they need no display and leave no global state."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from inkdigit.evaluation.metrics import Scores, wilson_interval

# Paul Tol's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#999999", "#332288", "#ee7733", "#222222")
SPLITS = ("train", "validation", "held_out", "test")
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "grid.color": "#e8e8e8",
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "svg.fonttype": "none",  # The browser then draws the text, in any script.
    "svg.hashsalt": "inkdigit",
    "text.parse_math": False,  # A dollar sign in a class or file name is just that.
}
styled = matplotlib.rc_context(STYLE)
Line = tuple[Sequence[float], Sequence[float]]


class Panel(NamedTuple):
    """Named lines, each (x, y), on one pair of axes."""

    x_label: str
    y_label: str
    lines: Mapping[str, Line]
    log_y: bool = False


class Tile(NamedTuple):
    """A small picture with a caption, and a red frame if it is `marked`."""

    picture: NDArray[Any]
    caption: str = ""
    marked: bool = False


@styled
def render(figure: Figure, kind: Literal["png", "svg"]) -> bytes:
    """Return the bytes of a picture file."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format=kind, dpi=130, metadata={"Date": None} if kind == "svg" else {})
    return buffer.getvalue()


@styled
def line_figure(panels: Sequence[Panel]) -> Figure:
    """Draw panels side by side."""
    figure = Figure(figsize=(4.6 * len(panels), 3.2), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for x, y in panel.lines.values():
            axes.plot(x, y, marker="o" if len(x) <= 20 else "", markersize=3)
        if panel.log_y and any(value > 0 for _, y in panel.lines.values() for value in y):
            axes.set_yscale("log")
            low, high = axes.get_ylim()
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("{x:g}" if high < 10 * low else "")
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
        axes.legend(axes.lines, list(panel.lines))
    return figure


def curve_panels(curves: Mapping[str, Sequence[float]]) -> list[Panel]:
    """Return the loss and the accuracy of each split that a run's `curves` hold."""
    x_label = "epoch" if "epoch" in curves else "step"
    panels = []
    for measure, y_label, scale in (("loss", "cross-entropy", 1), ("accuracy", "accuracy, %", 100)):
        lines = {
            split.replace("_", " "): (curves[x_label], (scale * np.array(values, float)).tolist())
            for split in SPLITS
            if (values := curves.get(f"{split}_{measure}"))
        }
        if lines:
            panels.append(Panel(x_label, y_label, lines, log_y=measure == "loss"))
    return panels


def roc_curves(scores: Scores) -> dict[str, tuple[NDArray[np.float64], NDArray[np.float64], float]]:
    """Return the fall-out, the recall and the area under them, for each class that can be told from the rest."""
    from sklearn.metrics import auc, roc_curve

    curves = {}
    for place, label in enumerate(scores.labels):
        if (inside := scores.truth == place).any() and not inside.all():
            fall_out, recall, _ = roc_curve(inside, scores.probabilities[:, place])
            curves[label] = (fall_out, recall, float(auc(fall_out, recall)))
    return curves


@styled
def roc_figure(scores: Scores) -> Figure:
    """Draw each class against the rest: the ten with the least area, if there are more."""
    curves = roc_curves(scores)
    weakest = sorted(curves, key=lambda label: curves[label][2])[: len(COLOURS)]
    shown = {label: curve for label, curve in curves.items() if label in weakest}
    figure = Figure(figsize=(4.6, 3.6), layout="constrained")
    axes = figure.subplots()
    # A good classifier's curves hug the corner, so the axes zoom in on it.
    least = 1 / max(len(scores.truth), 10)
    for fall_out, recall, _ in shown.values():
        axes.plot(fall_out.clip(min=least), recall, linewidth=1.1)
    lowest = min((float(np.interp(10 * least, *curve[:2])) for curve in shown.values()), default=0)
    bottom = max(0.0, min(lowest - 0.01, 0.95))
    axes.set(xscale="log", xlim=(least, 1), ylim=(bottom, 1 + (1 - bottom) / 50), xlabel="fall-out", ylabel="recall")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    entries = [f"{label[:12]}: {area:.5f}" for label, (_, _, area) in shown.items()]
    axes.legend(axes.lines, entries, title="class: area", loc="lower right", ncols=2, fontsize=8, columnspacing=1)
    return figure


@styled
def calibration_figure(scores: Scores) -> Figure:
    """Draw accuracy against confidence, with the 95% interval of each level."""
    figure = Figure(figsize=(4.6, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.axline((0, 0), (1, 1), color="#999999", linewidth=1, linestyle="--", label="perfectly calibrated")
    for part in scores.calibration:
        interval = wilson_interval(round(part.accuracy * part.images), part.images)
        axes.plot([part.confidence] * 2, interval, color=COLOURS[0], alpha=0.35)
    _, confidence, accuracy = zip(*scores.calibration, strict=True)
    axes.plot(confidence, accuracy, marker="o", markersize=4, color=COLOURS[0], label="measured, with 95% interval")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="confidence", ylabel="accuracy")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(loc="lower right")
    return figure


@styled
def tile_figure(tiles: Sequence[Tile], columns: int = 10, title: str = "") -> Figure:
    """Draw pictures in a grid. Grey ones appear as dark ink on white."""
    rows = max(1, math.ceil(len(tiles) / columns))
    pitch = 1.4 if any(tile.caption for tile in tiles) else 1.1
    figure = Figure(figsize=(0.8 * columns, 0.73 * pitch * rows + 0.4), layout="constrained")
    axes = figure.subplots()
    for place, tile in enumerate(tiles):
        _draw_tile(axes, tile, 1.1 * (place % columns), pitch * (place // columns))
    axes.set(xlim=(-0.05, 1.1 * columns), ylim=(pitch * rows, -0.05), title=title, aspect="equal")
    axes.set_axis_off()
    return figure


def _draw_tile(axes: Axes, tile: Tile, left: float, top: float) -> None:
    axes.imshow(
        tile.picture, "gray_r", vmin=0, vmax=255, extent=(left, left + 1, top + 1, top), interpolation="nearest"
    )
    frame = (left + np.array([0, 1, 1, 0, 0]), top + np.array([0, 0, 1, 1, 0]))
    axes.plot(*frame, color="#cc3311" if tile.marked else "#cccccc", linewidth=2 if tile.marked else 0.5)
    axes.text(left + 0.5, top + 1.05, tile.caption, ha="center", va="top", fontsize=8)


def filter_pictures(filters: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Return (filters, height, width, 3) pictures, each at its own full contrast. Grey filters run blue to red."""
    signed = filters / np.abs(filters).max(axis=(1, 2, 3), keepdims=True, initial=1e-12)
    shades = (signed + 1) / 2
    colours = shades if filters.shape[3] == 3 else matplotlib.colormaps["RdBu_r"](shades[..., 0])[..., :3]
    return np.asarray(np.rint(255 * colours), np.uint8)
