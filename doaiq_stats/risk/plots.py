"""Pictures of silhouettes, distances, difficulties, latent spaces and confusions."""

from collections.abc import Hashable, Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from doaiq_stats._core.arrays import Bools, Floats, Ints
from doaiq_stats._core.plotting import COLOURS, panels, plain, wrapped
from doaiq_stats.risk.entropy import silhouette_histogram

_MOST_DOTS = 2000
_CONFUSIONS_SHOWN = 4
_EXAMPLES_SHOWN = 6


def histograms(silhouettes: Mapping[Hashable, Floats], *, bins: int, per_row: int = 3) -> Figure:
    """One panel a case. The scale is logarithmic, or the peak near 1 would hide the tail."""
    with wrapped(len(silhouettes), per_row=per_row, sharex=True, sharey=True) as (figure, axes):
        for axis, (name, values) in zip(axes, silhouettes.items(), strict=True):
            shares = silhouette_histogram(values, bins=bins).share
            # Without an outline, a peak narrower than a pixel would not be drawn.
            outline = {"edgecolor": COLOURS[0], "linewidth": 0.6}
            axis.stairs(shares, np.linspace(-1, 1, bins + 1), fill=True, **outline)
            axis.set(title=plain(name), yscale="log")
        figure.supxlabel("silhouette")
        figure.supylabel("share of points")
    return figure


def distance_histograms(edges: Floats, within: Ints, between: Ints, metric: str) -> Figure:
    """The distances within and between classes, overlaid."""
    with panels(size=(4.8, 3.0)) as (figure, [[axis]]):
        for name, counts in (("within a class", within), ("between classes", between)):
            axis.stairs(counts / counts.sum(), edges, fill=True, alpha=0.6, label=name)
        axis.set(xlabel=f"{metric} distance", ylabel="share of pairs")
        axis.legend()
    return figure


def difficulties(difficulty: NDArray[Any], difficult: Bools, measure: str) -> Figure:
    """Counts of points by difficulty, coloured by their side of the split."""
    counted = difficulty.dtype.kind == "i"
    edges = np.arange(difficulty.max() + 2) - 0.5 if counted else np.linspace(-1, 1, 51)
    with panels(size=(4.8, 3.0)) as (figure, [[axis]]):
        sides = [difficulty[~difficult], difficulty[difficult]]
        axis.hist(sides, edges, stacked=True, log=True, rwidth=0.9, label=["easy", "difficult"])
        axis.locator_params(axis="x", integer=counted)
        axis.set(xlabel=measure, ylabel="points")
        axis.legend()
    return figure


def latent_spaces(
    embeddings: Mapping[str, Floats], labels: NDArray[Any], difficult: Bools
) -> Figure:
    """3-D embeddings of one test set, coloured by class, with crosses for the difficult points."""
    classes, codes = np.unique(labels, return_inverse=True)
    palette = mpl.colormaps["tab10"](np.arange(len(classes)) % 10)
    layout: dict[str, Any] = {"per_row": 2, "size": (4.2, 3.8), "subplot_kw": {"projection": "3d"}}
    with wrapped(len(embeddings), **layout) as (figure, axes):
        for axis, (name, points) in zip(axes, embeddings.items(), strict=True):
            for side, marker, size in ((~difficult, ".", 4), (difficult, "x", 10)):
                rows = np.flatnonzero(side)
                rows = rows[:: 1 + len(rows) // _MOST_DOTS]
                style = {"marker": marker, "s": size, "linewidths": 0.6, "depthshade": False}
                axis.scatter(*points[rows].T, c=palette[codes[rows]], **style)
            axis.set_title(plain(name))
            axis.locator_params(nbins=4)
        if len(classes) <= 10:
            keys = [mpl.patches.Patch(color=colour) for colour in palette]
            figure.legend(keys, map(plain, classes), loc="outside lower center", ncols=10)
        figure.suptitle("The latent space: dots are easy test images, crosses difficult ones")
    return figure


def confusions(
    images: NDArray[Any], labels: NDArray[Any], predictions: Mapping[str, NDArray[Any]], title: str
) -> Figure:
    """The first model's confusion matrix, and images of its commonest confusions.

    Each image is captioned with its label and then every model's prediction.
    """
    if images.ndim == 4 and images.shape[-1] != 3:
        images = images.mean(axis=-1)
    first, *_ = predictions.values()
    classes, (truth, guess) = _shared_codes(labels, first)
    matrix = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(matrix, (truth, guess), 1)
    mistakes = matrix * ~np.eye(len(classes), dtype=bool)
    commonest = np.argsort(-mistakes, axis=None, kind="stable")[:_CONFUSIONS_SHOWN]
    with panels(1, 2, size=(4.6, 4.2)) as (figure, [[left, right]]):
        left.imshow(matrix, cmap="Blues")
        if len(classes) <= 20:
            for (row, column), count in np.ndenumerate(matrix):
                colour = "white" if count > matrix.max() / 2 else "black"
                left.text(column, row, count or "", ha="center", va="center", color=colour)
            left.set_xticks(range(len(classes)), map(plain, classes))
            left.set_yticks(range(len(classes)), map(plain, classes))
        left.set(title=plain(title), xlabel="predicted class", ylabel="true class")
        right.set_title(plain(f"true class: {', '.join(predictions)}"))
        right.set_axis_off()
        width, height = 1 / _EXAMPLES_SHOWN, 1 / _CONFUSIONS_SHOWN
        for line, cell in enumerate(commonest[mistakes.flat[commonest] > 0]):
            rows = np.flatnonzero(truth * len(classes) + guess == cell)[:_EXAMPLES_SHOWN]
            for place, row in enumerate(rows):
                box = (place * width, 1 - (line + 1) * height, 0.9 * width, 0.75 * height)
                inset = right.inset_axes(box)
                inset.imshow(images[row], cmap="gray_r")
                answers = ", ".join(str(answer[row]) for answer in predictions.values())
                inset.set_title(plain(f"{labels[row]}: {answers}"), size=8, color=COLOURS[1], pad=2)
                inset.set_axis_off()
    return figure


def _shared_codes(*columns: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    classes, codes = np.unique(np.concatenate(columns), return_inverse=True)
    return classes, codes.reshape(len(columns), -1)
