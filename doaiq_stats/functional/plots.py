"""Pictures of fitted curves and their principal components."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from doaiq_stats._core.errors import InputError
from doaiq_stats._core.plotting import COLOURS, GREY, panels, plain, wrapped
from doaiq_stats.functional.readings import by_unit

if TYPE_CHECKING:
    from doaiq_stats.functional.model import SplineMixedModel

MOST_MODES = 6
MOST_CURVES = 100
MOST_UNIT_PANELS = 9


def axis_times(times: pd.Index) -> tuple[pd.Index, str]:
    """Times that matplotlib can draw, and what to add to the axis label."""
    if isinstance(times, pd.TimedeltaIndex):
        return times / pd.Timedelta(hours=1), " (hours)"
    return times, ""


def _spread_out(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def _label(figure: Figure, model: "SplineMixedModel", suffix: str) -> None:
    figure.supxlabel(plain(model.time) + suffix, fontsize="medium")
    figure.supylabel(plain(model.value), fontsize="medium")
    if model.boundary_.dtype.kind == "M":
        for axis in figure.axes:
            axis.tick_params("x", labelrotation=45)


def scree(table: pd.DataFrame) -> Figure:
    channels = list(table.groupby("channel", sort=False)) if "channel" in table else [("", table)]
    with wrapped(len(channels)) as (figure, axes):
        for axis, (channel, rows) in zip(axes, channels, strict=True):
            numbers = np.arange(1, len(rows) + 1)
            axis.bar(numbers, rows["share"], color=np.where(rows["kept"], COLOURS[0], GREY))
            axis.plot(numbers, rows["cumulative"], "o-", color=COLOURS[1], label="Cumulative")
            axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axis.set(xlabel="Component (kept in blue)", ylabel="Share of variance")
            axis.set_title(plain(channel))
            axis.legend(loc="center right")
    return figure


def modes(model: "SplineMixedModel") -> Figure:
    mean, functions = model.mean_curve()["mean"], model.eigenfunctions()
    times, suffix = axis_times(mean.index)
    table = model.variance_explained().query("kept").head(MOST_MODES)
    with wrapped(len(table), sharey=True) as (figure, axes):
        for axis, row in zip(axes, table.itertuples(), strict=True):
            swing = 2 * np.sqrt(row.eigenvalue) * functions[row.component]
            axis.plot(times, mean, color="black", label="Mean")
            axis.plot(times, mean + swing, label="+2 SD")
            axis.plot(times, mean - swing, "--", label="-2 SD")
            axis.set_title(f"{row.component}: {row.share:.1%}")
        figure.legend(handles=list(axes[0].lines), loc="outside right center")
        _label(figure, model, suffix)
    return figure


def scores(table: pd.DataFrame, data: pd.DataFrame | None, colour: Hashable) -> Figure:
    """The first score against each of the next few, or a lone score against the units."""
    groups = pd.Series("", table.index)
    if colour is not None:
        if data is None:
            raise InputError("colour names a column of data=; pass that table too.")
        groups = by_unit(data, table.index.name, colour).loc[table.index]
        if groups.nunique() > len(COLOURS):
            raise InputError(f"Column {colour!r} has over {len(COLOURS)} levels; group them first.")
    if table.shape[1] == 1:
        table = table.assign(**{"Unit, in order": np.arange(len(table))})
    first, *others = table.columns[: MOST_MODES + 1]
    with wrapped(len(others)) as (figure, axes):
        for axis, other in zip(axes, others, strict=True):
            for level, rows in table.groupby(groups.to_numpy(), dropna=False):
                axis.plot(rows[first], rows[other], ".", label=plain(level), rasterized=True)
            axis.set(xlabel=plain(first), ylabel=plain(other))
        if colour is not None:
            figure.legend(
                handles=list(axes[0].lines), title=plain(colour), loc="outside right center"
            )
    return figure


def curves(model: "SplineMixedModel", data: pd.DataFrame | None) -> Figure:
    """Some training curves about the mean; or some units of `data`, with readings and bands."""
    mean = model.mean_curve()["mean"]
    times, suffix = axis_times(mean.index)
    if data is None:
        blups = model.ranef_.iloc[_spread_out(len(model.ranef_), MOST_CURVES)]
        with panels(size=(5, 3.2)) as (figure, axes):
            fitted = model.splines() @ (model.fixef_ + blups).T
            axes[0, 0].plot(times, fitted.to_numpy(), color=COLOURS[0], alpha=0.3, linewidth=0.7)
            axes[0, 0].plot(times, mean, color="black")
            axes[0, 0].set_title(f"The mean, and {len(blups)} of {len(model.ranef_):,} units")
            _label(figure, model, suffix)
        return figure

    ids = model.ranef(data).index
    shown = ids[_spread_out(len(ids), MOST_UNIT_PANELS)]
    with wrapped(len(shown), size=(2.8, 2), sharex=True, sharey=True) as (figure, axes):
        for axis, unit in zip(axes, shown, strict=True):
            rows = data[data[model.unit] == unit]
            grid = pd.DataFrame({model.unit: unit, model.time: mean.index})
            band = model.predict_interval(grid, given=rows, of="curve")
            axis.fill_between(times, band["lower"], band["upper"], alpha=0.25, linewidth=0)
            axis.plot(times, model.predict(grid, given=rows))
            axis.plot(axis_times(pd.Index(rows[model.time]))[0], rows[model.value], "k.", ms=2)
            axis.set_title(plain(f"{model.unit} {unit}"))
        _label(figure, model, suffix)
    return figure
