"""One style, and the plots that most notebooks need.

seaborn sets the style, and draws what starts from rows of data. It computes its own error bars,
so estimates, which come with their intervals, are drawn with matplotlib's `errorbar`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bsync.analysis.estimates import Estimate

WIDTH = 6.0
"""Inches: the paper's column, so that figures are set at their natural size."""

PALETTE = sns.color_palette("colorblind").as_hex()
BLUE, ORANGE, GREEN, RED, PURPLE = PALETTE[:5]
GREY = (0.42, 0.42, 0.42)
DASHED: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 0}
"""For a line that marks no effect."""
LOOKS = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (PURPLE, "D"), (RED, "v"), (GREY, "X"))
NAMED_LOOKS = {
    "nosync": (GREY, "X"),
    "self": (BLUE, "o"),
    "peers": (GREEN, "^"),
    "sync": (RED, "v"),
    "CAF": (RED, "v"),
    "irrelevant": (PURPLE, "D"),
    "null": ("#d4b400", "s"),
    "published": ("black", "d"),
    "SmolVLM-256M-Instruct": ("#8c510a", "p"),
    "noise": ("#8c510a", "p"),
    "SmolVLM-500M-Instruct": ("#56b4e9", "h"),
    "SmolLM2-1.7B-Instruct": ("#332288", "o"),
    "Granite-3.3-2B-Instruct": ("#b2185b", "s"),
    "SmolLM3-3B": ("#7a8f1f", "D"),
}
TERMS = {
    "nosync": "nosync sees no message",
    "self": "self sees its own last answer",
    "peers": "peers sees its own and its peers’ answers",
    "sync": "sync, the source’s protocol, sees its own blended with its peers’",
    "irrelevant": "irrelevant sees its own and an off-topic sentence",
}
IN_WORDS = {
    "nosync": "No message (nosync)",
    "self": "Own answer (self)",
    "peers": "Own and peers’ answers (peers)",
    "sync": "The source’s message (sync)",
    "irrelevant": "Own answer and an aside (irrelevant)",
}
"""For a legend. `look` knows each by its last word."""
_ARM = re.compile(r"(?:^|/|, |against |of |own )(nosync|self|peers|sync|irrelevant)(?=$|/)")


def use_style(width: float = WIDTH) -> None:
    """Set the paper's style, for figures that are `width` inches wide."""
    ours = {
        "figure.figsize": (width, 3),
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "legend.columnspacing": 1.2,
        "legend.handletextpad": 0.5,
        "pdf.fonttype": 42,
        "text.parse_math": False,  # Users' names may hold dollar signs.
    }
    nine_points = 9 / 9.6
    sns.set_theme("paper", "ticks", PALETTE, "DejaVu Sans", font_scale=nine_points, rc=ours)


def key_to_arms(fig: Figure) -> str:
    """For the caption: what each arm that the figure names is shown."""
    named = set()
    for text in fig.findobj(Text):
        named.update(_ARM.findall(text.get_text()))
    terms = [term for arm, term in TERMS.items() if arm in named]
    return f" Arms: {'; '.join(terms)}." if terms else ""


def figure(height: float, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure of the style's width and this height in inches, with its axes, as `subplots`."""
    size = (plt.rcParams["figure.figsize"][0], height)
    return plt.subplots(rows, columns, figsize=size, layout="constrained", **options)


def look(name: str, position: int) -> dict[str, Any]:
    """Colour and marker differ together, so that neither is needed alone."""
    colour, marker = NAMED_LOOKS.get(
        name.rpartition(" ")[2].strip("()"), LOOKS[position % len(LOOKS)]
    )
    return {"color": colour, "marker": marker, "markersize": 4.5}


def looks(names: Iterable[str]) -> dict[str, Any]:
    """`look` for each of these names, as seaborn's arguments `palette` and `markers`."""
    found = {name: look(name, position) for position, name in enumerate(names)}
    return {
        "palette": {name: each["color"] for name, each in found.items()},
        "markers": {name: each["marker"] for name, each in found.items()},
    }


def in_points(axis: Axis) -> None:
    """Label an axis of gaps between shares in points, so that 0.05 reads 5."""
    axis.set_major_formatter(PercentFormatter(1, decimals=0, symbol=""))


def legend_above(fig: Figure, columns: int = 4) -> None:
    """One legend for all panels, in place of their own. Long labels get fewer columns."""
    entries: dict[str, Any] = {}
    for ax in fig.axes:
        own = ax.get_legend()
        if own:  # seaborn gives each panel one.
            for text, handle in zip(own.get_texts(), own.legend_handles, strict=True):
                entries[text.get_text()] = handle
            own.remove()
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        characters_in_a_row = round(18 * fig.get_figwidth())
        fitting = characters_in_a_row // (max(map(len, entries)) + 6)
        columns = max(1, min(columns, fitting))
        fig.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=columns)


def _bars(estimates: Iterable[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    """The values, and how far their intervals reach below and above them."""
    rows = [(e.estimate, e.low, e.high) for e in estimates]
    value, low, high = np.array(rows, float).reshape(-1, 3).T
    return value, np.abs([value - low, high - value])


def row_labels(series: Mapping[str, Mapping[str, Estimate]]) -> list[str]:
    """The rows that `forest` draws for these series, from the top."""
    return list(dict.fromkeys(chain.from_iterable(series.values())))


def forest(
    ax: Axes, series: Mapping[str, Mapping[str, Estimate]], xlabel: str, null: float | None = 1
) -> None:
    """A row per label, and in each row a point with its interval per series."""
    labels = row_labels(series)
    step = min(0.25, 0.75 / max(1, len(series)))

    def height(name: str, label: str) -> float:
        sharing = [other for other, rows in series.items() if label in rows]
        return labels.index(label) + step * (sharing.index(name) - (len(sharing) - 1) / 2)

    for position, (name, rows) in enumerate(series.items()):
        y = [height(name, label) for label in rows]
        value, error = _bars(rows.values())
        style = look(name, position)
        if not name:
            style["color"] = "0.2"
        ax.errorbar(value, y, xerr=error, linestyle="", label=name or None, **style)
    for row, label in enumerate(labels):
        if row and len(series) > 1:
            ax.axhline(row - 0.5, color="0.88", linewidth=0.6, zorder=0)
        absent = [r[label] for r in series.values() if label in r and r[label].estimate is None]
        if absent:
            where = ax.get_yaxis_transform()
            ax.text(0.02, row, str(absent[0]), transform=where, va="center", color=GREY, size=8)
    if null is not None:
        ax.axvline(null, **DASHED)
    ax.set_yticks(range(len(labels)), labels)
    ax.set(xlabel=xlabel, ylim=(len(labels) - 0.5, -0.5))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.tick_params(axis="y", length=0)


def curves(
    ax: Axes, series: Mapping[str, Mapping[Any, Estimate]], null: float | None = None, **labels: str
) -> None:
    """A line with its intervals per series, over a numeric axis."""
    is_empty = True
    for position, (name, points) in enumerate(series.items()):
        value, error = _bars(points.values())
        is_empty &= bool(np.isnan(value).all())
        x = np.array(list(points), float) + 0.06 * (position - (len(series) - 1) / 2)
        ax.errorbar(x, value, error, elinewidth=0.7, label=name, **look(name, position))
    if is_empty:
        ax.text(0.5, 0.6, "not measured", transform=ax.transAxes, ha="center", color=GREY)
        ax.tick_params(bottom=False, labelbottom=False)
    if null is not None:
        ax.axhline(null, **DASHED)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(**labels)


def shade_messages(ax: Axes, rounds: Iterable[int]) -> None:
    """Shade the rounds that show a message."""
    shade: dict[str, Any] = {"color": "0.92", "linewidth": 0, "zorder": -1}
    for round in rounds:
        ax.axvspan(round - 0.5, round + 0.5, label="with a message", **shade)


def by_round(
    ax: Axes, arms: Mapping[str, Sequence[Estimate]], messages: Iterable[int], **labels: str
) -> None:
    """Each arm's score by round, with the rounds that show a message shaded."""
    shade_messages(ax, messages)
    series = {arm: dict(enumerate(scores, 1)) for arm, scores in arms.items()}
    curves(ax, series, None, **{"xlabel": "Round", **labels})
    last = max(map(len, arms.values()))
    ax.set(xlim=(0.5, last + 0.5), ylim=(0, None))
    if last <= 12:
        ax.set_xticks(range(1, last + 1))
