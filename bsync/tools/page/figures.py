"""The report's figures, as pictures that the page holds within itself."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bsync.publishing import charts, plots
from bsync.publishing.finishing import finish
from bsync.publishing.origins import stamp_of
from bsync.tools.page.stopping import Stopping
from bsync.tools.result import PROBABILITIES, Result

WIDTH = 3.6
"""Inches, so that a phone can show a figure."""
ARMS_IN_WORDS = {
    "nosync": "no message",
    "self": "control: sees only itself",
    "peers": "talk: sees its peers",
    "sync": "blended with peers",
}
PROBE = (
    "The probe shows each agent random vectors, as its own and as its neighbors'. The carry-over "
    "is what is left of the neighbors' vector one answer later."
)

Drawn = tuple[Figure, str]
"""A figure and its caption."""


@dataclass
class Picture:
    """A PNG in base64, its width on a screen in pixels, and its caption."""

    png: str
    width: int
    caption: str


def pictures_of(result: Result, stopping: Stopping | None) -> dict[str, Picture]:
    """The figures that suit the result, by name. The caller's own style of plots is kept."""
    origin = f"imported:{result.subject}" if result.provenance == "imported" else result.subject
    stamp, pictures = stamp_of([origin]), {}
    # This loads the backend. A notebook's sets itself up then, which leaving the style would undo.
    plt.draw_if_interactive()
    with plt.style.context("default"), plt.ioff():
        plots.use_style(width=WIDTH)
        for name, (figure, caption) in _figures(result, stopping):
            pictures[name] = _picture(figure, caption, stamp)
    return pictures


def _figures(result: Result, stopping: Stopping | None) -> Iterator[tuple[str, Drawn]]:
    has_votes = any("distinct_last" in measures for measures in result.answers.values())
    main_arms = list(result.by_round)
    if "self" in main_arms and "peers" in main_arms:
        main_arms = ["self", "peers"]
    if has_votes:
        yield "top", _answers(result)
    elif main_arms:
        yield "top", _distances(result, main_arms)
    if stopping and len(stopping.gaps) > 1:
        yield "stopping", _votes_by_round(stopping)
    if result.probe:
        figure = charts.panels({"Share that reaches the reply": {"": result.probe}}, null=0)
        yield "probe", (figure, PROBE)

    # Between labels, distances and scores add nothing to whether the vote is right.
    if result.flips is not None and PROBABILITIES not in result.in_short:
        return
    if result.by_round and (has_votes or len(result.by_round) > len(main_arms)):
        yield "distances", _distances(result, list(result.by_round))
    if result.comparisons or (result.convergence and not result.by_round):
        yield "ratios", _ratios(result)
    if result.accuracy:
        yield "scores", _scores(result)


def _in_words(by_arm: Mapping[str, Any]) -> dict[str, Any]:
    named = {}
    for arm, value in by_arm.items():
        label = f"{ARMS_IN_WORDS[arm]} ({arm})" if arm in ARMS_IN_WORDS else arm
        named[label] = value
    return named


def _answers(result: Result) -> Drawn:
    sentences = []
    if result.pressure:
        sentences.append("How often an agent picks a rival answer that scripted peers back.")
    sentences.append("The groups' answers, in the first round and last.")
    if result.expected:
        sentences.append("Expected values.")
    figure = charts.before_and_after(_in_words(result.judged["answers"]), result.pressure)
    return figure, " ".join(sentences)


def _distances(result: Result, arms: list[str]) -> Drawn:
    figure, ax = plots.figure(2.8)
    lines = _in_words({arm: result.by_round[arm] for arm in arms})
    plots.by_round(ax, lines, result.message_rounds, ylabel="Distance between agents")
    return figure, "How far apart two agents' answers are: 0 if equal, and 1 if they share nothing."


def _votes_by_round(stopping: Stopping) -> Drawn:
    figure, ax = plots.figure(2.6)
    plots.curves(ax, _in_words(stopping.right), xlabel="Round", ylabel="The group's vote is right")
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set_ylim(-0.04, 1.04)
    return figure, "Had every group stopped after that round."


def _ratios(result: Result) -> Drawn:
    ratios = {}
    for name, measures in result.comparisons.items():
        ratios[f"diversity, {name}"] = measures["diversity"]
    for arm, ratio in result.convergence.items():
        ratios[f"convergence, {arm}"] = ratio
    figure = charts.panels({"Ratio of distances": {"": ratios}})
    return figure, "Below 1, the agents are more alike."


def _scores(result: Result) -> Drawn:
    arms = [arm for arm in result.accuracy if arm in result.arms]
    panels = {}
    for label, change in (("Log loss", "log_loss_change"), ("Brier score", "brier_change")):
        panels[label] = {"": {arm: result.accuracy[arm][change] for arm in arms}}
    figure = charts.panels(panels, null=0)
    for ax in figure.axes:
        ax.locator_params(axis="x", nbins=3)
    caption = "The group's median answer, last round minus first. Below 0, it became more accurate."
    return figure, caption


def _picture(figure: Figure, caption: str, stamp: str) -> Picture:
    """The figure with its legend, and with its source in a corner. The figure is closed."""
    finished = finish(figure, stamp)
    plt.close(figure)
    return Picture(b64encode(finished.png).decode(), finished.width, caption + finished.remark)
