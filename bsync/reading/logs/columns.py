"""Which columns play each part, and which hold the answers when the user has not said."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bsync.errors import BsyncError
from bsync.experiment.kinds import SUM_TOLERANCE, sums_to
from bsync.experiment.tasks import FRAME_COLUMNS
from bsync.reading.logs import cells
from bsync.reading.logs.cells import as_words, listing
from bsync.reading.logs.options import MAX_CATEGORIES, Options
from bsync.reading.logs.table import family, find, lookup

SAMPLE = 500
ROW_NUMBERS = ("index", "level 0", "id", "row")
ANSWER_LIKE = re.compile(
    r"(?i)answer|label|choice|vote|pred|decision|verdict|response|reply|option|stance|output"
)
FORECAST_LIKE = re.compile(r"(?i)(\b|_)(p|yes)(\b|_)|prob|forecast|chance|likel|percent|pct")
# Alone, such a column would pass for a probability.
NO_FORECAST = re.compile(r"(?i)confiden|certain|correct|token|latenc|time|durat|cost|temperat|seed")
CONTEXT = re.compile(r"(model|persona|role|question|prompt|topic|task|split|reason|date)( id)?")
QUESTION_RUN = ["question", "model", "persona", "vote", "truth"]
WIDE_LAYOUT = "If each agent has its own column, a wide layout, melt it first with pandas.melt"
HOW_TO_NAME = (
    "Name probabilities with --categories, labels or replies with --answer, and quantities with "
    "--answer and --scale number."
)


@dataclass
class Titles:
    """The columns that play each part, as the table spells them."""

    condition: list[str]
    rep: list[str]
    round: list[str]
    agent: list[str]
    cluster: list[str]
    truth: list[str]
    weight_column: list[str]
    answers: list[str]

    @property
    def every(self) -> list[str]:
        """The titles of all the parts."""
        return [title for titles in vars(self).values() for title in titles]


def titles_in(table: pd.DataFrame, options: Options) -> Titles:
    """The columns that the options name, or that have the usual names."""

    def found(option: str, *names: str | None) -> list[str]:
        return list(dict.fromkeys(find(table, name, f"--{option}") for name in names if name))

    reply = None if options.categories else table.attrs.get("answer")
    answers = found("answer", options.answer or reply)
    if not options.round_columns:
        for name in options.categories:
            members = family(table, name, "--categories")
            answers += [title for title in members if title not in answers]
    arm = options.condition
    if not arm and (options.treatment or options.control):
        arm = ("condition",)
    anonymous = options.round_columns and options.agent == ("agent",) and not lookup(table, "agent")
    titles = Titles(
        found("condition", *arm),
        found("rep", *options.rep),
        [] if options.round_columns else found("round or --round-columns", *options.round),
        [] if anonymous else found(f"agent. {WIDE_LAYOUT}", *options.agent),
        found("cluster", *options.cluster),
        found("truth", options.truth),
        found("weight-column", options.weight_column),
        answers=[],
    )
    for title in answers:
        if title in titles.every:
            raise BsyncError(f"The column {title} cannot hold the answers and play another part.")
    titles.answers = answers
    for default, part in (("condition", titles.condition), ("w", titles.weight_column)):
        usual = None if part else lookup(table, default)
        if usual is not None and usual not in titles.every:
            part.append(usual)
    return titles


def _spread(rows: np.ndarray) -> np.ndarray:
    # Not every n-th row, which could fall on one agent or round alone.
    return rows if len(rows) <= SAMPLE else np.random.default_rng(0).choice(rows, SAMPLE, False)


def kind(column: pd.Series) -> str:
    """Whether a column is empty, or holds mostly numbers or mostly text."""
    read = cells.numbers(column.iloc[_spread(np.arange(len(column)))])
    if read.blank.all():
        read = cells.numbers(column)
    if read.blank.all():
        return "empty"
    return "numbers" if np.isnan(read.values[~read.blank]).mean() <= 0.5 else "text"


def check_categories(count: int, where: str) -> None:
    """Refuse a count of categories above the limit."""
    if count > MAX_CATEGORIES:
        raise BsyncError(
            f"There are {count:,} categories in {where}, above the limit of {MAX_CATEGORIES:,}. "
            f"{HOW_TO_NAME}"
        )


def _closest(totals: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """A run without the columns at its ends that only spoil its sum, as a small fee does."""

    def error(run: tuple[int, int]) -> float:
        sums = totals[:, run[1]] - totals[:, run[0]]
        return np.minimum(abs(sums - 1), abs(sums / 100 - 1)).clip(0, SUM_TOLERANCE).mean().round(9)

    best = min((start, end), (start + 1, end), (start, end - 1), key=error)
    if best == (start, end) or end - start == 2:
        return start, end
    return _closest(totals, *best)


def vector_among(table: pd.DataFrame, titles: list[str]) -> list[str] | None:
    """The longest run of neighbouring columns that sums to 1 or 100, if just one does."""
    if len(titles) < 2:
        return None
    rows = _spread(np.arange(len(table)))
    values = np.column_stack([cells.numbers(table[title].iloc[rows]).values for title in titles])
    values = np.clip(np.nan_to_num(values), -1e6, 1e6)
    totals = np.column_stack([np.zeros(len(rows)), values.cumsum(axis=1)])
    for length in range(len(titles), 1, -1):
        sums = totals[:, length:] - totals[:, :-length]
        fits = np.maximum(sums_to(sums, 1).sum(axis=0), sums_to(sums, 100).sum(axis=0))
        starts = np.flatnonzero(fits > 0.85 * np.maximum((sums != 0).sum(axis=0), len(rows) / 4))
        runs = {_closest(totals, start, start + length) for start in starts.tolist()}
        if runs:
            return titles[slice(*runs.pop())] if len(runs) == 1 else None
    return None


def for_question_run(table: pd.DataFrame, options: Options) -> Options:
    """As `measure` does: score the drawn vote, not its probabilities, and join like questions."""
    if list(table)[: len(FRAME_COLUMNS) + len(QUESTION_RUN)] != [*FRAME_COLUMNS, *QUESTION_RUN]:
        return options
    if options.categories or options.round_columns or options.scale in ("fraction", "percent"):
        return options
    return replace(
        options, answer=options.answer or "vote", cluster=options.cluster or ("question",)
    )


def guess_answers(table: pd.DataFrame, titles: Titles, options: Options) -> list[str]:
    """The columns of answers, if only one choice makes sense."""
    weight = [] if options.weight_column else titles.weight_column  # `w` may be a category.
    used = {*titles.every} - {*weight}
    rest = [t for t in table if t not in used and as_words(t) not in ROW_NUMBERS]
    kinds = {title: kind(table[title]) for title in rest}
    numeric = [title for title in rest if kinds[title] == "numbers"]
    texts = [title for title in rest if kinds[title] == "text"]
    check_categories(len(numeric), table.attrs["name"])
    numeric, with_weight = [title for title in numeric if title not in weight], numeric
    if options.extract or options.scale in ("label", "number"):
        numeric, texts = [], numeric + texts
    else:
        vector = vector_among(table, numeric) or vector_among(table, with_weight)
        if vector:
            return vector
    numeric = [title for title in numeric if not CONTEXT.fullmatch(as_words(title))]
    labels = [title for title in texts if ANSWER_LIKE.search(title)]
    if not numeric and len(labels or texts) == 1:
        return labels or texts
    if numeric and not labels and not NO_FORECAST.search(numeric[0]):
        # A text that recurs could be the answer, unless it is known to describe the run.
        rivals = [t for t in texts if 1 < table[t].nunique() < len(table)]
        rivals = [title for title in rivals if not CONTEXT.fullmatch(as_words(title))]
        if not rivals or FORECAST_LIKE.search(numeric[0]):
            return numeric  # If several are no vector, the invalid rows will say why.
    if not numeric + texts:
        raise BsyncError(
            f"The log has no answers: beside {listing(sorted(used))}, no column has a value."
        )
    raise BsyncError(
        f"It is not clear which columns of {table.attrs['name']} hold the answers: "
        f"{listing(numeric + texts, 20)}. {HOW_TO_NAME}"
    )
