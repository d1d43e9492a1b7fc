"""The figures and tables of the calibration notebook, which computes what they show."""

from collections.abc import Callable, Iterable, Mapping
from io import BytesIO
from typing import Any

import ipywidgets as widgets
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from bsync.publishing import plots
from bsync.publishing.tables import published, table

VOTER_TESTS = {
    "vote_last gap": "Vote is right",
    "accuracy_last gap": "Agent is right",
    "right_to_wrong gap": "Right to wrong",
    "wrong_to_right gap": "Wrong to right",
    "distinct_last gap": "Different answers",
    "independent_votes_last gap": "Independent votes",
    "rise": "Rise in pressure",
    "leader": "Leader",
    "leader, no control": "Leader, no control",
}
LABEL_TESTS = {
    "diversity by interval alone": "Diversity, untested",
    "diversity": "Diversity",
    "convergence": "Convergence",
}
MEASURES = {"caf": "CAF", "caf_matched": "Matched CAF", "diversity": "Diversity"}
PERSONAS = {0: "identical agents", 0.5: "personas differ", 1: "personas differ widely"}
"""By their spread."""


def _named(test: str) -> str:
    measure, arms = test.split()
    return "Probe" if arms == "probe" else f"{MEASURES[measure]}, {arms}"


def _in_turn(values: Iterable[float]) -> str:
    return " / ".join(f"{value:.0f}" for value in values if pd.notna(value)) or "–"


def null_of_caf(by_noise: pd.DataFrame, by_size: pd.DataFrame) -> Figure:
    """The CAF of deaf agents, as simulated and by the formula, against noise and group size."""
    fig, (left, right) = plots.figure(2.6, 1, 2, sharey=True)
    for ax, points, x in ((left, by_noise, "baseline"), (right, by_size, "K")):
        agents = points["spread"].map(lambda spread: PERSONAS.get(spread, f"spread {spread:g}"))
        looks = plots.looks(agents.unique())
        shared = {"data": points, "x": x, "hue": agents, "ax": ax, **looks}
        sns.lineplot(y="formula", estimator=None, linewidth=0.9, legend=False, **shared)
        sns.scatterplot(y="caf", style=agents, s=18, linewidth=0, **shared)
        ax.axhline(1, **plots.DASHED)
    left.plot([], [], color=plots.GREY, linewidth=0.9, label="formula")
    for task, size, side in (("text", 5, "right"), ("image", 3, "left")):
        noise, caf = (
            published(key).estimate for key in (f"jsd_{task}_nosync", f"caf_within_{task}")
        )
        left.plot(noise, caf, linestyle="", label="GPT-4o, talking", **plots.look("published", 0))
        left.text(noise, 0.76, f"{caf}\n{task}, {size} agents", ha=side, va="top", size=7.5)
    left.set(xscale="log", yscale="log", xlim=(0.015, 1.1), ylim=(0.58, None))
    left.set(xlabel="Noise: JSD between two calls", ylabel="CAF with no influence")
    left.set_title("a. By noise")
    for axis, ticks in ((left.xaxis, [0.02, 0.05, 0.1, 0.2, 0.5]), (left.yaxis, [0.8, 1, 1.5, 2])):
        axis.set_ticks(ticks, map(str, ticks))
    left.minorticks_off()
    right.set(
        xlabel="Agents in a group",
        xticks=by_size["K"].unique(),
        title="b. By group size, with little noise",
    )
    plots.legend_above(fig, columns=5)
    return fig


def firing_rates(cells: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting and test, a column for each kind of listener, and each N in turn."""
    rows: dict[Any, dict[str, str]] = {}
    for (setting, test), block in cells.groupby(["setting", "test"], sort=False):
        row = rows[setting, _named(test)] = {}
        for (own, peer), pair in block.groupby(["self_weight", "peer_weight"]):
            if peer:
                row[f"p = {peer}"] = _in_turn(pair["power"])
            else:
                row["Self only" if own else "Deaf"] = _in_turn(pair["fires"])
        row["Coverage"] = _in_turn(block.groupby("reps")["coverage"].mean())
    return table(rows, ["Setting", "Test"])


def coverage(cells: pd.DataFrame, target: tuple[float, float]) -> Figure:
    """Each cell's coverage, with a panel for each test and the `target` range shaded."""
    places = cells[["kind", "self_weight", "peer_weight"]].drop_duplicates()
    x = cells.groupby(list(places), sort=False).ngroup()
    fig, axes = plots.figure(4.2, 2, sharex=True)
    for ax, (test, tested) in zip(axes, cells.groupby("test"), strict=True):
        ax.axhspan(*target, color="0.92", linewidth=0, label="target")
        ax.axhline(95, **plots.DASHED | {"zorder": 1})
        groups = tested.groupby(["setting", "reps"], sort=False)
        for position, ((setting, reps), line) in enumerate(groups):
            look = plots.look("", position) | {"markersize": 3, "label": f"{setting}, N={reps}"}
            at, bars = x[line.index] + 0.18 * position - 0.27, 1.96 * line["error"]
            ax.errorbar(at, line["coverage"], bars, linestyle="", elinewidth=0.7, **look)
        for edge in np.flatnonzero(places["kind"] != places["kind"].shift())[1:]:
            ax.axvline(edge - 0.5, color="0.8", linewidth=0.6)
        ax.set(title=_named(test), ylabel="Coverage (%)")
    ax.set_xticks(range(len(places)), [f"{p:g}" if s else "deaf" for _, s, p in places.to_numpy()])
    kinds = ax.secondary_xaxis(-0.17, xlabel="Peer weight, by kind of agent")
    kinds.set_ticks(x.groupby(cells["kind"], sort=False).mean(), places["kind"].unique())
    kinds.tick_params(length=0)
    kinds.spines["bottom"].set_visible(False)
    return fig


def misses(cells: pd.DataFrame) -> pd.DataFrame:
    """A row for each of these cells, with what could explain its coverage."""
    rows = [
        {
            "Test": _named(cell.test),
            "Agents": f"{cell.setting}, {cell.kind}",
            "s, p": f"{cell.self_weight:g}, {cell.peer_weight:g}",
            "N": cell.reps,
            "Coverage": f"{cell.coverage:.1f} ± {cell.error:.1f}",
            "Bias / SD": f"{cell.bias:z.2f}".replace("-", "−"),
            "Expected": f"{cell.expected:.1f}",
            "Lost": f"{cell.lost:.0%}",
        }
        for cell in cells.itertuples()
    ]
    return pd.DataFrame(rows)


def power_by_calls(cells: pd.DataFrame) -> Figure:
    """Each test's power against the calls that it needs, with a panel for each setting."""
    by_measure = {"caf": 5, "caf_matched": 1, "diversity": 0, "peer_weight": 2}
    by_arms = {"sync/nosync": (1, 1.7), "sync/self": (3.7, 1.6)}
    looks: dict[str, dict[str, Any]] = {"palette": {}, "markers": {}, "dashes": {}, "sizes": {}}
    for test in cells["test"].unique():
        name, (measure, arms) = _named(test), test.split()
        looks["palette"][name], looks["markers"][name] = plots.LOOKS[by_measure[measure]]
        looks["dashes"][name] = by_arms.get(arms, "")
        looks["sizes"][name] = 0.8 if arms in by_arms else 1.5
    fig, axes = plots.figure(2.9, 1, 2, sharey=True)
    named = cells.assign(test=cells["test"].map(_named))
    by_test = {"hue": "test", "style": "test", "size": "test", "markersize": 4, **looks}
    for ax, (setting, tests) in zip(axes, named.groupby("setting", sort=False), strict=True):
        sns.lineplot(tests, x="calls", y="power", estimator=None, mew=0, ax=ax, **by_test)
        ax.axhline(2.5, **plots.DASHED)
        ax.set(xscale="log", xlabel="Calls", title=setting.capitalize())
        ax.set_xticks([150, 300, 1000, 3000], ["150", "300", "1,000", "3,000"])
        ax.minorticks_off()
    axes[0].set(ylabel="Power (%)", ylim=(0, 104))
    plots.legend_above(fig, columns=5)
    return fig


def plans(followed: Mapping[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    """By setting and test: what the pilots planned, and the intervals that this gave."""
    points = [0.5, 0.1, 0.9]
    rows = {
        (setting, _named(test)): {
            "Asked": runs["wanted"].iloc[0],
            "Planned N": "{:.0f} ({:.0f}–{:.0f})".format(*runs["reps"].quantile(points)),
            "Half-width": "{:.3f} ({:.3f}–{:.3f})".format(*runs["half_width"].quantile(points)),
            "Inconclusive": f"{(runs['verdict'] == 'inconclusive').mean():.0%}",
        }
        for (setting, test), runs in followed.items()
    }
    return table(rows, ["Setting", "Test"])


def worst_for_voters(tallies: pd.DataFrame) -> pd.DataFrame:
    """For each test on voters: its worst error rate and coverage, and its power."""
    rows = {}
    for test, name in VOTER_TESTS.items():
        cells = tallies[tallies["test"] == test]
        real = cells[cells["truth"].fillna(cells["found"]) != 0]  # A leader has no true value.
        rows[name] = {"False": cells["errors"].max(), "Coverage": cells["coverage"].min()}
        for voters in ("conforming", "misled"):
            rows[name][f"Power, {voters}"] = _in_turn(real["power"][real["voters"] == voters])
    return table(rows, "Test")


def worst_for_labels(tallies: pd.DataFrame) -> pd.DataFrame:
    """The worst error rate of each test on labels, by how often agents agree."""
    tests = tallies["test"].map(LABEL_TESTS).fillna("Worst gap")
    worst = tallies.groupby(["ease", tests])["errors"].max().unstack()
    worst = worst[[*LABEL_TESTS.values(), "Worst gap"]].map("{:.1f}".format)
    return worst.rename("{:.0%}".format).rename_axis("Agreement")


def sliders(draw: Callable[..., Figure], ranges: Mapping[str, tuple[float, ...]]) -> widgets.VBox:
    """A slider for each argument of `draw`, by its first value, least, most and step."""
    image = widgets.Image(format="png", width=720)
    controls: list[Any] = []

    def redraw(_change: object = None) -> None:
        fig, png = draw(*(control.value for control in controls)), BytesIO()
        fig.savefig(png, format="png", dpi=120)
        plt.close(fig)
        image.value = png.getvalue()

    for name, (first, least, most, step) in ranges.items():
        kind = widgets.IntSlider if isinstance(step, int) else widgets.FloatSlider
        options = {"min": least, "max": most, "step": step, "continuous_update": False}
        controls.append(kind(first, description=name, **options))
        controls[-1].observe(redraw, "value")
    redraw()
    return widgets.VBox([*controls, image])
