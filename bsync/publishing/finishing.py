"""The last touches that every figure gets, in a notebook or a report."""

from io import BytesIO
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from bsync.publishing import fonts, plots

DPI = 170
SCREEN_PIXELS_PER_INCH = 120
STAMP_INCHES = 0.16
STEPS_ACROSS_A_FIGURE = 2**18


class Finished(NamedTuple):
    """A figure as a PNG, with its width on a screen and what its caption must add."""

    png: bytes
    width: int
    remark: str
    has_other_fonts: bool


def _snap_axes(figure: Figure) -> None:
    """The layout's last digits differ from run to run, and would change a PDF's bytes."""
    for ax in figure.axes:
        bounds = ax.get_position(original=True).bounds
        left, bottom, width, height = (
            round(value * STEPS_ACROSS_A_FIGURE) / STEPS_ACROSS_A_FIGURE for value in bounds
        )
        ax.set_position((left, bottom, width, height))


def finish(figure: Figure, stamp: str) -> Finished:
    """Give the figure its legend and its `stamp`, which says where it is from, and draw it."""
    if not (figure.legends or any(ax.get_legend() for ax in figure.axes)):
        plots.legend_above(figure, columns=5)
    key = plots.key_to_arms(figure)
    # The stamp is in the picture, so that it travels with it.
    figure.text(0.995, 0.01, stamp, ha="right", va="bottom", size=7, color="0.35")
    has_other_fonts, of_fonts = fonts.make_legible(figure)
    # Laid out once, here. A figure that keeps an engine is drawn twice for each file.
    band = STAMP_INCHES / figure.get_figheight()
    figure.set(dpi=DPI, layout_engine=None)
    ConstrainedLayoutEngine(rect=(0, band, 1, 1 - band)).execute(figure)
    _snap_axes(figure)
    png = BytesIO()
    figure.savefig(png, format="png", dpi=DPI, metadata={"Software": None})
    width = round(figure.get_figwidth() * SCREEN_PIXELS_PER_INCH)
    return Finished(png.getvalue(), width, key + of_fonts, has_other_fonts)
