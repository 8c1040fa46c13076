"""What a network of one or two inputs has learned, with a slider over the epochs.

Every frame is drawn in the one figure, with an id that the page's script uses to show or hide it.
"""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from midge.graph import Graph
from midge.model import Model
from midge.model.score import float_outputs, target_names
from midge.report.drawing import MAX_PANELS, embedded, panels, short, some_rows
from midge.report.markup import Html, join, tag

_MAX_FRAMES = 40
_LINE_POINTS = 240
_MAP_SIDE = 72


def learned_function(
    model: Model, x: np.ndarray, y: np.ndarray, snapshots: Sequence[tuple[int, Graph]]
) -> Html:
    x = x.reshape(len(x), -1).astype(np.float64)
    low, high = x.min(0), x.max(0)
    high = np.where(high > low, high, low + 1)
    sides = np.linspace(low, high, _LINE_POINTS if len(low) == 1 else _MAP_SIDE).T
    points = np.stack(np.meshgrid(*sides), -1).reshape(-1, len(low))

    kept = np.unique(np.linspace(0, len(snapshots) - 1, min(len(snapshots), _MAX_FRAMES)).round()).astype(int)
    captions = [f"epoch {snapshots[index][0]}" for index in kept] + ["on the device"]
    frames = [float_outputs(replace(model, floats=snapshots[index][1]), points) for index in kept]
    whole = points.round().clip(x.min(0), x.max(0))
    frames.append(model.run(points if model.input_type == "f" else whole).outputs)

    rows = some_rows(len(x))
    inputs = model.columns if len(model.columns) == len(low) else [f"input {i}" for i in range(len(low))]
    figure, plots = panels(1 if model.labels else min(y.shape[1], MAX_PANELS), (5.2, 4))
    for target, axes in enumerate(plots):
        axes.set_xlabel(short(inputs[0]))
        if len(low) == 2:
            axes.set_ylabel(short(inputs[1]))
        if model.labels:
            _draw_classes(axes, model.labels, sides, frames, x[rows], y[rows])
        else:
            answers = [frame[:, target] for frame in frames]
            _draw_target(
                axes, target, short(target_names(model)[target]), sides, answers, x[rows], y[rows, target]
            )

    last = len(frames) - 1
    slider = tag(
        "input", type="range", id="epoch", min=0, max=last, value=last, data_captions=json.dumps(captions)
    )
    control = tag("label", "Epoch", slider, tag("output", captions[-1], id="caption"), class_="slider")
    legend = tag("p", "Dots are true values. The rest is the network's answer.")
    return join(
        [embedded(figure, "The learned function against the true one"), control if last else "", legend]
    )


def _draw_target(
    axes: Axes,
    panel: int,
    name: str,
    sides: np.ndarray,
    frames: list[np.ndarray],
    x: np.ndarray,
    y: np.ndarray,
) -> None:
    low, high = min(y.min(), frames[-1].min()), max(y.max(), frames[-1].max())
    if len(sides) == 1:
        axes.plot(x[:, 0], y, ".", color="silver")
        for index, frame in enumerate(frames):
            axes.plot(
                sides[0], frame, color="C0", gid=f"frame-{index}-{panel}", scaley=index == len(frames) - 1
            )
        margin = (high - low) / 10 or 1
        axes.set(ylabel=name, ylim=(low - margin, high + margin))
        return
    shades = Normalize(low, high)
    for index, frame in enumerate(frames):
        _map(axes, sides, colormaps["viridis"](shades(frame)), f"frame-{index}-{panel}")
    dots = axes.scatter(
        x[:, 0], x[:, 1], c=y, s=_dot_size(x), norm=shades, edgecolors="white", linewidths=0.5, clip_on=False
    )
    axes.figure.colorbar(dots, ax=axes, label=name)


def _draw_classes(
    axes: Axes,
    labels: Sequence[str],
    sides: np.ndarray,
    frames: list[np.ndarray],
    x: np.ndarray,
    y: np.ndarray,
) -> None:
    colours = colormaps["tab10"](np.arange(len(labels)) % 10)[:, :3]
    for index, frame in enumerate(frames):
        if len(sides) == 1:
            for label, probability in enumerate(frame.T[:10]):
                axes.plot(sides[0], probability, color=colours[label], gid=f"frame-{index}-{label}")
        else:
            # The likeliest label's colour, paler where the network is less sure.
            sureness = ((frame.max(1) * len(labels) - 1) / (len(labels) - 1)).clip(0, 1)
            _map(
                axes, sides, 1 - (1 - colours[frame.argmax(1)]) * 0.45 * sureness[:, None], f"frame-{index}-0"
            )
    if len(sides) == 1:
        x = np.column_stack([x, np.full(len(x), 1.06)])
        axes.set(ylabel="probability", ylim=(-0.03, 1.1))
    axes.scatter(
        x[:, 0],
        x[:, 1],
        c=colours[y],
        s=_dot_size(x),
        edgecolors="white",
        linewidths=0.5,
        clip_on=False,
        zorder=3,
    )
    keys = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours[:10]]
    legend = axes.legend(keys, ["label"] * len(keys), loc="upper left", bbox_to_anchor=(1, 1))
    # Set afterwards, since a legend drops any label that starts with an underscore.
    for text, name in zip(legend.get_texts(), labels, strict=False):
        text.set_text(short(name, 16))


def _map(axes: Axes, sides: np.ndarray, colours: np.ndarray, name: str) -> None:
    pixels = colours.reshape(_MAP_SIDE, _MAP_SIDE, -1)
    extent = sides[0, 0], sides[0, -1], sides[1, 0], sides[1, -1]
    axes.imshow(pixels, extent=extent, origin="lower", aspect="auto", interpolation="none", gid=name)


def _dot_size(x: np.ndarray) -> int:
    return 90 if len(x) < 20 else 18
