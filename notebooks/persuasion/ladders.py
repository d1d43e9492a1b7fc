"""Notebook 15's figure of how often groups or listeners are right, condition by condition."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bsync.notebook import Estimate, charts

KEY = """ The dashed line is a guess, and bars are 95% intervals. A hollow mark gets no verdict: the
    model is not shown to be able to do the tasks, its replies were not clearly letters, or too
    many were cut off or otherwise unusable."""
"""For the end of its caption."""


class Rung(NamedTuple):
    """One model's mark in one row."""

    level: Estimate
    lost_groups: bool
    is_withheld: bool

    def drawn(self) -> Estimate:
        """Its level. One that cannot be drawn has the reason in place of a verdict."""
        if self.level.low is None and self.lost_groups:
            return replace(self.level, estimate=None, verdict="too few left")
        return self.level if self.level.n else replace(self.level, verdict="not measured")


class Panel(NamedTuple):
    """One kind of task, with its `rungs` by model and then by row."""

    title: str
    guess: float
    rungs: Mapping[str, Mapping[str, Rung]]


def draw(panels: list[Panel], label: str, shaded: Collection[str]) -> Figure:
    """The panels side by side, with `label` on their axes and a band behind the `shaded` rows."""
    tables: dict[str, dict[str, dict[str, Estimate]]] = {}
    for panel in panels:
        tables[panel.title] = {}
        for name, rungs in panel.rungs.items():
            tables[panel.title][name] = {row: rung.drawn() for row, rung in rungs.items()}
    rows = list(next(iter(panels[0].rungs.values())))
    fig = charts.panels(tables, null={panel.title: panel.guess for panel in panels})
    fig.set_figheight(1.2 + 0.22 * len(rows))
    for ax, panel in zip(fig.axes, panels, strict=True):
        ax.set(title=panel.title, xlabel=label, xlim=(-0.04, 1.04), xticks=[0, 0.25, 0.5, 0.75, 1])
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        for note in ax.texts:  # Clear of the dashed line.
            note.set(x=0.98, ha="right")
        for place, row in enumerate(rows):
            if row in shaded:
                ax.axhspan(place - 0.5, place + 0.5, color="0.94", linewidth=0, zorder=-1)
        for rungs, (marks, *_) in zip(panel.rungs.values(), ax.containers, strict=True):
            (hollow,) = ax.plot(*marks.get_data())
            hollow.update_from(marks)
            hollow.set(markerfacecolor="white", label="_", zorder=3)
            hollow.set_markevery([rung.is_withheld for rung in rungs.values()])
    return fig
