"""Whole figures from estimates. Each gets its legend above the panels."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bsync.analysis.estimates import PUBLIC_FIELDS, Estimate
from bsync.analysis.observed import Observed
from bsync.analysis.vote_measures import is_share
from bsync.experiment.arms import SHARED
from bsync.publishing import plots
from bsync.publishing.answer_wording import amount

ANSWER_PANELS = {"distinct": "Different answers\nin a group", "vote": "The group's vote\nis right"}

Null = float | Mapping[str, float] | None
Rows = Mapping[str, Estimate]


def _points(rows: pd.DataFrame, by: str) -> dict[str, Estimate]:
    points = {}
    for row in rows.astype(object).where(rows.notna(), None).to_dict("records"):
        points[str(row[by])] = Estimate(*(row[name] for name in PUBLIC_FIELDS))
    return points


def _series(table: Mapping[str, Rows] | pd.DataFrame) -> Mapping[str, Rows]:
    if not isinstance(table, pd.DataFrame):
        return table
    labels = [", ".join(map(str, np.atleast_1d(key))) for key in table.index]
    return {str(name): cells.dropna().to_dict() for name, cells in table.set_axis(labels).items()}


def panels(
    tables: Mapping[str, Mapping[str, Rows] | pd.DataFrame],
    null: Null = 1,
    percent: Collection[str] = (),
) -> Figure:
    """A panel for each axis label, from a table of estimates with a column for each series.

    `null` marks no effect, in all panels or by label. The labels in `percent` are of shares.
    """
    axes_labels = {label: _series(table) for label, table in tables.items()}
    rows = [plots.row_labels(series) for series in axes_labels.values()]
    several = max(map(len, axes_labels.values()))
    legend_height = 0.3 if several > 1 else 0
    height = 0.8 + legend_height + max(map(len, rows)) * (0.17 + 0.11 * several)
    alike = all(labels == rows[0][: len(labels)] for labels in rows)
    fig, (axes,) = plots.figure(height, columns=len(rows), sharey=alike, squeeze=False)
    # The first panel is drawn last, so that its rows are the ones that the others share.
    for ax, (label, series) in reversed(list(zip(axes, axes_labels.items(), strict=True))):
        plots.forest(ax, series, label, null.get(label) if isinstance(null, Mapping) else null)
        ax.locator_params(axis="x", nbins=7 - min(3, len(rows)))
        if label in percent:
            ax.xaxis.set_major_formatter(lambda x, _: f"{round(100 * x, 3):zg}%".replace("-", "−"))
    plots.legend_above(fig, columns=5 if len(fig.axes) > 1 else 3)
    return fig


def forests(
    results: pd.DataFrame,
    row: str,
    series: str | None = None,
    null: Null = 0,
    percent: Collection[str] = (),
) -> Figure:
    """`panels` for the frame that `estimates` returns, with a panel for each measure."""

    def split(rows: pd.DataFrame) -> dict[str, Rows]:
        parts = rows.groupby(series, sort=False) if series else [("", rows)]
        return {
            name if isinstance(name, str) else f"{series} = {name}": _points(part, row)
            for name, part in parts
        }

    by_measure = results.groupby("measure", sort=False)
    return panels({str(measure): split(rows) for measure, rows in by_measure}, null, percent)


def by_round(
    runs: Mapping[str, Observed],
    lines: Callable[[Observed], Mapping[str, np.ndarray]],
    ylabel: str,
    sharey: bool = False,
) -> Figure:
    """A panel for each run, and in it a line for each of its scores [rep, round].

    With `sharey`, the panels have one scale.
    """
    rows, columns = math.ceil(len(runs) / 2), min(2, len(runs))
    fig, axes = plots.figure(1 + 1.25 * rows, rows, columns, squeeze=False)
    for ax, (title, run) in zip(axes.flat, runs.items(), strict=False):
        means = {name: run.by_round(scores) for name, scores in lines(run).items()}
        plots.by_round(ax, means, run.schedule, title=title)
    if sharey:
        top = max(ax.get_ylim()[1] for ax in axes.flat[: len(runs)])
        for ax in axes.flat:
            ax.set_ylim(top=top)
    fig.supylabel(ylabel, size=9)
    plots.legend_above(fig, columns=5)
    return fig


def answers(run: Observed, arms: Collection[str]) -> Figure:
    """The first repetition: a row for each arm, and a stacked bar for each agent's answer."""
    fig, axes = plots.figure(0.7 + 0.8 * len(arms), rows=len(arms), sharex=True, squeeze=False)
    agents, names = run.experiment.agents, run.categories
    colours = sns.color_palette("colorblind" if len(names) <= 10 else "tab20", len(names))
    for ax, arm in zip(axes.flat, arms, strict=True):
        rows = run.frame[(run.frame["condition"] == arm) & (run.frame["rep"] == 0)]
        x = rows["round"] + 0.64 * (rows["agent"] / (agents - 1) - 0.5)
        tops = rows[names].cumsum(axis=1)
        # seaborn can stack bars or set them side by side, but not both.
        for name, colour in zip(names, colours, strict=True):
            bottom, top = tops[name] - rows[name], tops[name]
            ax.vlines(x, bottom, top, colors=[colour], linewidth=26 / agents, label=name)
        plots.shade_messages(ax, run.schedule if arm != SHARED else [])
        ax.set(ylabel=arm, yticks=[0, 1], ylim=(-0.12, 1.12))
    ax.set(xlabel="Round", xticks=range(1, run.rounds + 1), xlim=(0.5, run.rounds + 0.5))
    return fig


def pressure_curves(panels: Mapping[str, Mapping[str, Observed]]) -> Figure:
    """A panel for each title, and in it a curve for each run."""
    fig, axes = plots.figure(2.6, columns=len(panels), sharey=True, squeeze=False)
    for ax, (title, runs) in zip(axes[0], panels.items(), strict=True):
        curves = {name: run.pressure for name, run in runs.items()}
        plots.curves(ax, curves, xlabel="Peers who back a rival answer", title=title)
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes[0, 0].set(ylabel="Agent picks the rival", ylim=(0, None))
    plots.legend_above(fig, columns=3)
    return fig


def _label_ends(ax: Axes, lines: Mapping[str, Mapping[int, Estimate]], share: bool) -> None:
    """The value where the lines start, if they start together, and where each ends."""
    text: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": 8}
    firsts = [next(iter(points.items())) for points in lines.values()]
    if len({amount(first, share) for _, first in firsts}) == 1:
        x, first = firsts[-1]
        ax.annotate(amount(first, share), (x, first.estimate or 0), (-5, 0), ha="right", **text)
    lasts = {name: list(points.items())[-1] for name, points in lines.items()}
    by_height = sorted(lasts, key=lambda name: lasts[name][1].estimate or 0)
    for position, (name, (x, last)) in enumerate(lasts.items()):
        lift = 9 * (by_height.index(name) - (len(lasts) - 1) / 2)
        colour = plots.look(name, position)["color"]
        ax.annotate(amount(last, share), (x, last.estimate or 0), (6, lift), color=colour, **text)
    ax.margins(x=0.6 if len(lasts) > 1 or x == 1 else 0.4)
    ax.set_ylim((-0.04, 1.04) if share else (0.95, max(2.05, ax.get_ylim()[1])))
    if share:
        ax.yaxis.set_major_formatter(PercentFormatter(1))


def before_and_after(answers: Mapping[str, Rows], pressure: Mapping[Any, Estimate]) -> Figure:
    """The pressure curve, if any, then each arm's first round and last for each score."""
    panels = {}
    for score in ANSWER_PANELS:
        lines, is_measured = {}, False
        for arm, found in answers.items():
            if f"{score}_last" in found:
                first, last = found[f"{score}_first"], found[f"{score}_last"]
                lines[arm] = {0: first, 1: last}
                is_measured |= first.estimate is not None or last.estimate is not None
        if is_measured:
            panels[score] = lines
    count = max(1, len(panels) + bool(pressure))
    stacked = count == 3 and plt.rcParams["figure.figsize"][0] < plots.WIDTH
    size = plt.rcParams["figure.figsize"][0], 4.4 if stacked else 2.6
    fig = plt.figure(figsize=size, layout="constrained")
    axes = iter(fig.subplot_mosaic("aa;bc" if stacked else "abc"[:count]).values())
    if pressure:
        ax, curve = next(axes), {"_scripted peers": {int(m): e for m, e in pressure.items()}}
        plots.curves(ax, curve, title="An agent picks\na rival answer", xlabel="Peers who back it")
        ax.set_xticks(list(curve["_scripted peers"])[:: math.ceil(len(pressure) / 5)])
        _label_ends(ax, curve, share=True)
    for ax, (score, lines) in zip(axes, panels.items(), strict=False):
        plots.curves(ax, lines, title=ANSWER_PANELS[score], xlabel="Round")
        ax.set_xticks([0, 1], ["first", "last"])
        _label_ends(ax, lines, is_share(score))
    plots.legend_above(fig)
    return fig
