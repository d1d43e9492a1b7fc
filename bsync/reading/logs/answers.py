"""From the cells of an answer to a probability vector, and from the truth to its category."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bsync.analysis.notes import Note
from bsync.analysis.panel import GROUP
from bsync.errors import BsyncError
from bsync.experiment.kinds import sums_to
from bsync.reading.logs import cells, columns, prose
from bsync.reading.logs.cells import Numbers, as_words, counted, folded, label, listing
from bsync.reading.logs.columns import Titles
from bsync.reading.logs.options import Options
from bsync.reading.logs.table import at, check_size, family
from bsync.reading.stated import stated_answer

SCALES = {"fraction": 1, "percent": 100}
SHARED_LABELS = 12
TIE = 1e-12
LARGEST = 1e150  # Its square is still a number.
YES_OR_NO = {"1": "yes", "true": "yes", "y": "yes", "0": "no", "false": "no", "n": "no"}


@dataclass
class Answers:
    """`vectors` is NaN in rows that are `blank` or at fault. `truth` is a category, or -1.

    `votes` has a column `vote`, and may have `truth`. Quantities have these and no vectors.
    """

    vectors: np.ndarray
    categories: list[str]
    blank: np.ndarray
    truth: np.ndarray
    votes: pd.DataFrame = field(default_factory=pd.DataFrame)
    faults: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    unread: np.ndarray | np.bool = np.False_
    is_forecast: bool = False


def scale_of(read: Numbers) -> int | None:
    """Whether lone probabilities are out of 1 or of 100. None when they could be either."""
    bare = read.values[~read.percent & (read.values > 0) & (read.values <= 100)]
    above_one = (bare > 1).mean() if len(bare) else float(read.percent.any())
    if above_one >= 0.5:
        return 100
    if above_one <= 0.1 and not read.percent.any():
        return 1
    return None


def _lone_scale(title: str, read: Numbers, whole: pd.DataFrame) -> int:
    values = read.values[np.isfinite(read.values)]
    scale = scale_of(read)
    is_whole = (values == values.round()).all() and values.max(initial=0) <= 10
    unlike = is_whole or columns.ANSWER_LIKE.search(title) or (values > 100).mean() > 0.1
    if (values > 1).any() and not read.percent.any() and unlike:
        raise BsyncError(
            f"The numbers in {title} could be labels, such as options or results, or quantities, "
            "or percentages. Say which with --scale label, --scale number or --scale percent."
        )
    # The chosen rows alone may be rare events, all below 1%.
    if scale == 1 and len(whole) > len(read.values):
        scale = None if scale_of(cells.numbers(whole[title])) == 100 else 1
    if scale is None:
        raise BsyncError(
            f"The column {title} mixes fractions with percentages, or holds many percentages "
            "below 1. Say which with --scale fraction or --scale percent."
        )
    return scale


def _scaled(
    table: pd.DataFrame, titles: list[str], given: str | None, whole: pd.DataFrame
) -> tuple[Numbers, int]:
    """Fractions [row, title], and their scale. One serves the file: 0.3 among percents is 0.3%."""
    reads = (cells.numbers(table[title]) for title in titles)
    read = Numbers(*map(np.column_stack, zip(*reads, strict=True)))
    values = read.values  # Changed in place, since a copy of a long log's is large.
    values[~np.isfinite(values)] = np.nan
    values.clip(-1e9, 1e9, out=values)
    if given:
        scale = SCALES[given]
    elif len(titles) == 1:
        scale = _lone_scale(titles[0], read, whole)
    else:
        marked = values.sum(axis=1, where=read.percent)
        bare = values.sum(axis=1, where=~read.percent)
        scale = max((100, 1), key=lambda scale: sums_to(marked / 100 + bare / scale, 1).sum())
    values /= np.where(read.percent, 100, scale)
    return read, scale


def from_numbers(
    table: pd.DataFrame,
    titles: list[str],
    given: str | None,
    truth: str | None,
    whole: pd.DataFrame,
) -> Answers:
    """Answers that are probabilities, in the `given` scale or the one that they show."""
    columns.check_categories(len(titles), "--categories")
    (vectors, blanks, marked), scale = _scaled(table, titles, given, whole)
    blank, unit = np.asarray(blanks.all(axis=1)), "fractions" if scale == 1 else "percentages"
    answers = Answers(vectors, titles, blank, np.full(len(table), -1))
    totals = np.nansum(vectors, axis=1)
    adds_up = sums_to(totals, 1)
    for title, column in zip(titles, vectors.T, strict=True):
        gaps = np.isnan(column) & adds_up
        if gaps.any():
            column[gaps & table[title].isna()] = 0  # Sparse records leave out what has no chance.
        answers.faults[f"{title} is not a number"] = np.isnan(column) & ~blank
        answers.faults[f"{title} is negative"] = column < 0
    if len(titles) > 1:
        answers.faults[f"the values do not sum to {scale}, within 5%"] = ~(adds_up | blank)
        vectors /= np.where(totals > 0, totals, np.nan)[:, None]
        answers.notes.append(f"The categories are {listing(titles, 20)}, read as {unit}.")
    else:
        answers.faults[f"{titles[0]} is above {scale}"] = vectors[:, 0] > 1
        answers.vectors = np.column_stack([vectors, 1 - vectors])
        answers.categories = [titles[0], f"not {titles[0]}"]
        answers.notes.append(f"Each answer is [p, 1−p], with p from {titles[0]}, read as {unit}.")
        answers.is_forecast = True
        if scale == 100:
            _remark_on_percentages(answers, titles[0], marked, is_given=bool(given))
    if truth:
        answers.truth = _truth_codes(table, truth, answers.categories, lone=len(titles) == 1)
    tied = (answers.vectors >= answers.vectors.max(axis=1, keepdims=True) - TIE).sum(axis=1) > 1
    rule = "An agent's vote is its largest entry."
    if tied.any():
        rule += f" A tie is no vote: {counted(tied.sum(), 'answer')}."
    answers.notes.append(rule)
    largest = np.where(blank | tied, -1, answers.vectors.argmax(axis=1))
    answers.votes = _votes(largest, answers.truth, answers.categories)
    return answers


def _remark_on_percentages(
    answers: Answers, title: str, marked: np.ndarray, is_given: bool
) -> None:
    """What else a lone column of percentages could be. `marked` are the cells with a % sign."""
    chances = answers.vectors[:, :1]
    small = int(((chances > 0) & (chances < 0.01) & ~marked).sum())
    remark = f"{counted(small, 'value')} between 0 and 1 read as below 1%."
    if small > len(chances) / 10 and not is_given:
        answers.warnings.append(Note(remark))
    elif small:
        answers.notes.append(remark)
    if not (is_given or marked.any() or columns.FORECAST_LIKE.search(title)):
        answers.notes.append("If they are counts or estimates, give --scale number.")


def _votes(votes: np.ndarray, truth: np.ndarray, labels: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "vote": pd.Categorical.from_codes(votes, labels),
            "truth": pd.Categorical.from_codes(truth, labels),
        }
    )


def _truth_codes(table: pd.DataFrame, title: str, categories: list[str], lone: bool) -> np.ndarray:
    """A truth names its category, in full or by its last words, as `yes` does `p_yes`."""

    def meaning(name: str) -> str:
        return YES_OR_NO.get(name, name) if len(categories) == 2 else name

    def last_word(name: str) -> str:
        return meaning(as_words(name).rpartition(" ")[2])

    sides = ("no", "yes") if last_word(categories[0]) == "no" else ("yes", "no")
    column, codes = cells.names(table[title], label), []
    for position, value in enumerate(column.categories):
        wanted = as_words(label(value))
        rules = (
            [folded(name) == folded(value) or label(name) == label(value) for name in categories],
            [as_words(name) == wanted for name in categories],
            [meaning(wanted) == side for side in sides] if lone else [],
            [f" {as_words(name)}".endswith(f" {wanted}") for name in categories],
            [last_word(name) == meaning(wanted) for name in categories],
        )
        deciding = [rule for rule in rules if sum(rule) == 1]
        if not deciding:
            expected = "1 or 0, yes or no, or true or false" if lone else listing(categories)
            raise BsyncError(
                f"{table.attrs['name']}, {at(table, [(column.codes == position).argmax()])}: the "
                f"truth '{value}' is none of the categories. The column {title} needs {expected}."
            )
        codes.append(deciding[0].index(True))
    return np.array([*codes, -1])[column.codes]


def _matched(
    truths: np.ndarray, given: np.ndarray, names: list[str], title: str
) -> tuple[np.ndarray, list[Note]]:
    """The truths' codes, with `True` as the agents' `yes`, and a warning of any that none gives."""
    true = np.unique(truths[truths >= 0])
    unmatched = np.setdiff1d(true, given)
    if not len(unmatched):
        return truths, []
    labels, recoded = [label(name) for name in names], np.array([*range(len(names)), -1])
    meanings = {YES_OR_NO.get(labels[code], labels[code]): code for code in given}
    numbered = all(labels[code].isdecimal() for code in (*true, *given))
    if not numbered and len(meanings) == len(given) and meanings.keys() <= {"yes", "no"}:
        for code in unmatched:
            recoded[code] = meanings.get(YES_OR_NO.get(labels[code], labels[code]), code)
        unmatched = unmatched[recoded[unmatched] == unmatched]
    elif numbered and 2 < len(true) == len(given) <= SHARED_LABELS:
        ours = sorted(int(labels[code]) for code in given)
        theirs = sorted(int(labels[code]) for code in true)
        runs = [[*range(start, start + len(true))] for start in (0, 1)]
        if sorted([ours, theirs]) == runs:
            raise BsyncError(
                f"The truths in {title} are {listing(theirs)}, and the answers {listing(ours)}: "
                "one counts from 0 and the other from 1. Number both alike, or leave out --truth."
            )
    warning = (
        f"No agent ever gives {listing(names[code] for code in unmatched)}, the truth in "
        f"{np.isin(truths, unmatched).mean():.0%} of rows, so every answer there counts as wrong. "
        f"Check that {title} is spelt as the answers are."
    )
    return recoded[truths], [Note(warning)] if len(unmatched) else []


def from_labels(table: pd.DataFrame, title: str, truth: str | None, groups: np.ndarray) -> Answers:
    """Answers that are labels, as one-hot vectors. `groups` numbers each row's group."""
    rows = len(table)
    both = [table[name] for name in (title, truth) if name]
    column = cells.names(pd.concat(both), label)
    codes, categories = column.codes.astype(np.int64), list(column.categories)
    given = np.unique(codes[:rows][codes[:rows] >= 0])
    if truth and (codes[rows:] >= 0).any() and not np.isin(codes[rows:], given).any():
        # No agent ever gave a true label, so the truth must be written another way.
        if len(given) > SHARED_LABELS:
            raise BsyncError(f"No truth in {truth} is among the labels in {title}. Check --truth.")
        answers = from_labels(table, title, None, groups)
        answers.truth = _truth_codes(table, truth, answers.categories, lone=False)
        answers.votes["truth"] = pd.Categorical.from_codes(answers.truth, answers.categories)
        return answers
    warnings: list[Note] = []
    if truth:
        codes[rows:], warnings = _matched(codes[rows:], given, categories, truth)
    notes = [f"The labels in {title} are {listing(categories[code] for code in given)}."]
    votes = _votes(codes[:rows], codes[rows:] if truth else np.full(rows, -1), categories)
    if len(given) > max(SHARED_LABELS, 0.9 * rows):
        warning = (
            f"Nearly every answer in {title} is different, and labels agree only when they are "
            "the same. For quantities give --scale number, and for replies, --extract."
        )
        warnings.append(Note(warning))
    if len(categories) > SHARED_LABELS:
        # Distances depend only on which of a group's labels are equal, so groups can share columns.
        labels = pd.Series(codes).where(codes >= 0).groupby(np.tile(groups, len(both)))
        codes = labels.rank(method="dense").fillna(0).to_numpy(int) - 1
        categories = [f"label {rank + 1}" for rank in range(max(3, codes.max() + 1))]
        columns.check_categories(len(categories), f"one group's {title}")
    check_size(f"As one-hot vectors, {title}", rows, len(categories))
    if len(categories) < 2:
        categories = [*categories, "(another)", "(none)"][:2]
    vectors = np.vstack([np.eye(len(categories)), np.full(len(categories), np.nan)])[codes[:rows]]
    true = codes[rows:] if truth else np.full(rows, -1)
    return Answers(vectors, categories, codes[:rows] < 0, true, votes, {}, notes, warnings)


def from_quantities(table: pd.DataFrame, title: str, truth: str | None) -> Answers:
    """Answers that are counts or estimates, which have votes and no vectors."""
    rows, titles = len(table), [title, truth] if truth else [title]
    values, blank = cells.quantities(pd.concat(table[name] for name in titles).rename(title))
    values = np.where(abs(values) < LARGEST, values, np.nan).reshape(-1, rows)
    wrong = np.isnan(values) & ~blank.reshape(-1, rows)
    true = values[1] if truth else np.full(rows, np.nan)
    return Answers(
        np.empty((rows, 0)),
        [],
        blank[:rows],
        pd.factorize(true, sort=True)[0],
        pd.DataFrame({"vote": values[0], "truth": true}),
        {f"{name} is not a number": bad for name, bad in zip(titles, wrong, strict=True)},
        [f"Each answer in {title} is a quantity."],
    )


def _has_words(column: pd.Series) -> bool:
    return bool(column.map(str).str.contains("[A-Za-z]:? ").any())


def read_answers(
    table: pd.DataFrame, whole: pd.DataFrame, keys: pd.DataFrame, parts: Titles, options: Options
) -> Answers:
    """The answers, of whichever kind they are. `whole` is the table before rows were chosen."""
    titles, scale = parts.answers, options.scale
    title, truth = titles[0], next(iter(parts.truth), None)
    if len(titles) > 1 and scale in ("label", "number"):
        raise BsyncError(f"A {scale} takes one column, not {listing(titles)}. Give --answer.")
    members = None if scale else columns.vector_among(table, family(table, title, "--answer"))
    if len(titles) > 1 or members:
        return from_numbers(table, members or titles, scale, truth, whole)
    is_text = columns.kind(table[title]) == "text"
    column = table[title].astype(object).where(table[title].notna(), "")
    if not scale and (is_text or options.answer or options.extract):
        scale = "label"
    found = None
    if is_text or options.extract or (scale and _has_words(column)):
        found = prose.answers_in(column, keys["agent"], table[truth or title], options.extract)
    if not options.extract and (scale == "label" or found is not None):
        found = prose.checked(found, column, table, table[truth] if truth else column[:0])
    if found is not None:
        if scale == "label":
            found = prose.in_one_spelling(found)
        lost = pd.isna(found) & (column != "").to_numpy()
        warnings = prose.unread(table, title, lost, keys["round"])
        whole = table = table.assign(**{title: pd.Series(found, table.index, object)})
        if truth:  # It may be a worked solution.
            stated = {t: stated_answer(str(t)) or t for t in table[truth].dropna().unique()}
            table[truth] = table[truth].map(stated).astype(table[truth].dtype)
            if scale == "label":
                table[title] = prose.as_their_truths(found, table[truth])
    if scale == "number":
        answers = from_quantities(table, title, truth)
    elif scale == "label":
        groups = keys.groupby(GROUP, observed=True, dropna=False).ngroup().to_numpy()
        answers = from_labels(table, title, truth, groups)
    else:
        answers = from_numbers(table, [title], scale, truth, whole)
    if found is not None:
        answers.warnings, answers.unread = warnings + answers.warnings, lost
        answers.notes.insert(0, f"Answers are taken out of the text in {title}.")
    return answers
