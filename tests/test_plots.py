"""The style, and how seaborn's plots and ours share a figure."""

from io import BytesIO

import matplotlib.pyplot as plt
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.colors import to_hex

from bsync.notebook import Estimate, plots
from bsync.publishing.finishing import finish

ROWS = pd.DataFrame({"x": [1, 2, 3, 4], "y": [2, 1, 4, 3], "arm": ["sync", "self"] * 2})


@pytest.fixture(autouse=True)
def styled():
    with plt.rc_context():
        plots.use_style()
        yield
    plt.close("all")


def test_seaborns_legends_and_ours_become_one():
    fig, (left, middle, right) = plots.figure(2, columns=3)
    sns.scatterplot(ROWS, x="x", y="y", hue="arm", ax=left)
    sns.histplot(ROWS.assign(arm="nosync"), x="x", hue="arm", ax=middle)
    plots.curves(right, {"sync": {1: Estimate(1, 0, 2)}, "peers": {1: Estimate(2, 1, 3)}})
    plots.legend_above(fig)
    (legend,) = fig.legends
    assert [text.get_text() for text in legend.get_texts()] == ["sync", "self", "nosync", "peers"]
    assert not any(ax.get_legend() for ax in fig.axes)


def test_an_arm_has_one_colour_whoever_draws_it():
    _, (left, right) = plots.figure(2, columns=2)
    looks = plots.looks(["self", "sync"])
    sns.scatterplot(ROWS, x="x", y="y", hue="arm", style="arm", ax=left, **looks)
    plots.forest(right, {"sync": {"row": Estimate(1, 0, 2)}}, "ratio")
    assert to_hex(left.collections[0].get_facecolors()[0]) == to_hex(right.lines[0].get_color())


def test_an_axis_in_points_reads_as_whole_numbers():
    _, ax = plots.figure(2)
    ax.set_xticks([-0.05, 0, 0.2])
    plots.in_points(ax.xaxis)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["−5", "0", "20"]


def test_layouts_that_differ_in_their_last_digits_give_the_same_pdf():
    def pdf(nudge):
        fig = plt.figure(figsize=(6, 2))
        fig.add_axes((0.1234567 + nudge, 0.2, 0.7, 0.6)).plot([1, 2], label="a")
        with pytest.warns(UserWarning, match="no gridspecs"):
            finish(fig, "a stamp")
        file = BytesIO()
        fig.savefig(file, format="pdf", metadata={"CreationDate": None})
        plt.close(fig)
        return file.getvalue()

    assert pdf(0) == pdf(1e-12) != pdf(1e-3)
