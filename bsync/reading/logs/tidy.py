"""From a table to the tidy frame, with an account of how it was read."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bsync.analysis.notes import Note
from bsync.analysis.panel import GROUP, KEYS
from bsync.errors import BsyncError
from bsync.experiment.schedules import Schedule
from bsync.experiment.tasks import FRAME_COLUMNS
from bsync.reading.logs import cells, checks, rounds, selection
from bsync.reading.logs.answers import Answers, read_answers, scale_of
from bsync.reading.logs.cells import as_words, counted, listing
from bsync.reading.logs.columns import Titles, guess_answers, titles_in
from bsync.reading.logs.options import Options
from bsync.reading.logs.table import at, lookup

NO_ARM = "(no arm)"
VOTE_LIKE = re.compile(r"(?i)answer|choice|vote|pred|decision|verdict")


@dataclass
class Log:
    """`arms` is the treatment, then any control. `rounds` are the file's names for 1 to T.

    `votes` has the rows of `frame`. `clusters` and each arm's `truth`, a category's position, are
    indexed by repetition. `unmatched` is what the arms do not share. `votes` is indexed by position
    in `saved`, the table that was read, and `texts` names its columns of questions and replies.
    """

    frame: pd.DataFrame
    categories: list[str]
    votes: pd.DataFrame
    arms: list[str]
    rounds: list[str]
    schedule: Schedule
    clusters: pd.Series | None
    truth: dict[str, pd.Series]
    counts: dict[str, dict[str, int]]
    unmatched: list[str]
    reading: list[str]
    warnings: list[Note]
    saved: pd.DataFrame
    texts: dict[str, str | None]
    is_forecast: bool


def _weights(table: pd.DataFrame, titles: list[str]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    if not titles:
        return np.full(len(table), np.nan), {}
    read = cells.numbers(table[titles[0]])
    weights = read.values / np.where(read.percent, 100, scale_of(read) or 1)
    bad = ~read.blank & ~((weights >= 0) & (weights <= 1))
    return np.where(bad, np.nan, weights), {f"{titles[0]} is not a weight from 0 to 1": bad}


def _keys(
    table: pd.DataFrame, arms: pd.Categorical, titles: Titles, order: tuple[str, ...]
) -> pd.DataFrame:
    def key(titles: list[str]) -> pd.Categorical:
        return cells.joined([cells.names(table[title]) for title in titles])

    keys = pd.DataFrame({"condition": arms, "rep": key(titles.rep)})
    keys["round"] = cells.joined([rounds.ordered(table, title, order) for title in titles.round])
    if titles.agent:
        keys["agent"] = key(titles.agent)
    else:
        keys["agent"] = cells.names(keys.groupby(list(keys), observed=True).cumcount() + 1)
    if titles.cluster:
        keys["cluster"] = key(titles.cluster)
    return keys


def _clusters(
    keys: pd.DataFrame, table: pd.DataFrame, titles: list[str]
) -> tuple[pd.Series, pd.Series]:
    """Each row's repetition, renamed if its cluster differs by arm, and each one's cluster."""
    name = listing(titles)
    remedy = f"A cluster holds whole groups: if {name} tells groups apart, add it to --rep."
    checks.one_per_group(keys.assign(code=keys["cluster"].cat.codes), "code", table, name, remedy)
    if keys.drop_duplicates(["rep", "cluster"])["rep"].duplicated().any():
        keys = keys.assign(rep=cells.joined([keys["cluster"].array, keys["rep"].array]))
    return keys["rep"], keys.drop_duplicates("rep").set_index("rep")["cluster"]


def _counts(arms: pd.Categorical, missing: np.ndarray, damaged: int) -> dict[str, dict[str, int]]:
    counts = {}
    for code, arm in enumerate(arms.categories):
        lost = missing[arms.codes == code]
        counts[arm] = {"valid": int((~lost).sum()), "missing": int(lost.sum())}
    homeless = damaged + int((arms.codes < 0).sum())
    if homeless:
        holder = NO_ARM if len(counts) > 1 else arms.categories[0]
        counts.setdefault(holder, {"valid": 0, "missing": 0})["missing"] += homeless
    return counts


def _reading(saved: pd.DataFrame, titles: Titles, options: Options) -> list[str]:
    parts = {"arms": titles.condition, "groups": titles.rep}
    parts |= {"rounds": list(options.round_columns) or titles.round}
    parts |= {"agents": titles.agent or ["the rows, one each"], "the truth": titles.truth}
    parts |= {"self weights": titles.weight_column}
    named = "; ".join(f"{part} from {listing(found)}" for part, found in parts.items() if found)
    used = tuple(map(as_words, (*titles.every, *options.round_columns)))
    parents = {title.partition(".")[0] for title in titles.answers}
    unused = [t for t in saved if t not in parents and not as_words(t).startswith(used)]
    reading = [f"It takes {named}."]
    if unused:
        reading.append(f"Columns not used: {listing(unused)}.")
    return reading


def _check_stated_votes(table: pd.DataFrame, titles: Titles, answers: Answers) -> None:
    """An unused column that names categories, and not always the largest, may hold the votes."""
    largest = answers.votes["vote"].cat.codes.to_numpy()
    codes = {cells.label(name): code for code, name in enumerate(answers.categories)}
    for title in table:
        if title in titles.every or not VOTE_LIKE.search(title):
            continue
        said = cells.names(table[title])
        meant = [codes.get(cells.label(name), -1) for name in said.categories]
        named = np.array([*meant, -1])[said.codes]
        differ = int(((named != largest) & (named >= 0) & (largest >= 0)).sum())
        if differ:
            raise BsyncError(
                f"In {counted(differ, 'row')}, {title} is not the likeliest category. If it holds "
                f"the agents' votes, give --answer {title}, and if the right answer, --truth "
                f"{title}. To take the likeliest as the vote, name the columns with --categories."
            )


def _truths(keys: pd.DataFrame, table: pd.DataFrame, title: str) -> dict[str, pd.Series]:
    checks.one_per_group(keys, "truth", table, title, "A group has one truth: check --rep.")
    arms = keys[keys["truth"] >= 0].groupby("condition", observed=False)
    return {str(arm): rows.drop_duplicates("rep").set_index("rep")["truth"] for arm, rows in arms}


def _frames(
    keys: pd.DataFrame, answers: Answers, weights: np.ndarray, empty: np.ndarray
) -> tuple[pd.DataFrame, list[str], pd.DataFrame]:
    """The tidy frame, its categories and its votes, in the order of the keys."""
    keys = keys.filter([*KEYS, "model"]).sort_values(KEYS)
    rows, keys = keys.index, keys.reset_index(drop=True)
    padding = rounds.padding(keys, empty[rows])
    keys["round"] = keys["round"].cat.codes.astype(int) + 1
    categories = []
    for name in answers.categories:
        categories.append(f"{name} (answer)" if as_words(name) in FRAME_COLUMNS else name)
    vectors = pd.DataFrame(answers.vectors[rows], columns=categories, copy=False)
    votes = keys.join(answers.votes.take(rows).reset_index(drop=True)).set_axis(rows)
    votes = votes[~padding] if padding.any() else votes
    return keys[KEYS].assign(w=weights[rows]).join(vectors), categories, votes


def _context(saved: pd.DataFrame) -> dict[str, str]:
    """The titles of the columns that say who answered and what, where there are any."""
    context = {}
    for name in ("model", "persona", "question"):
        title = lookup(saved, name)
        if title:
            context[name] = title
    return context


def _in_long_form(
    saved: pd.DataFrame, titles: Titles, context: dict[str, str], options: Options
) -> pd.DataFrame:
    """The table with a row for each round. If it is stacked for that, `titles` are changed."""
    if not options.round_columns:
        return saved
    filtered_by = [lookup(saved, selection.parsed_filter(text)[0]) for text in options.where]
    kept = dict.fromkeys(filter(None, (*titles.every, *filtered_by, *context.values())))
    long, titles.round, titles.answers = rounds.stacked(saved, options, list(kept))
    return long


def _settle_answer_titles(table: pd.DataFrame, titles: Titles, options: Options) -> None:
    if not titles.answers:
        titles.answers = guess_answers(table, titles, options)
        titles.weight_column = [t for t in titles.weight_column if t not in titles.answers]


def _check_no_title_is_repeated(saved: pd.DataFrame, titles: Titles, options: Options) -> None:
    for title in (*titles.every, *options.round_columns):
        if title in saved.attrs["repeated"]:
            raise BsyncError(f"{saved.attrs['name']} has two columns named '{title}'. Rename one.")


def _without_closing_rounds(
    keys: pd.DataFrame, answered: np.ndarray, is_transcript: bool, reading: list[str]
) -> pd.DataFrame:
    late = rounds.unfinished(keys, answered[keys.index], is_transcript)
    ended = len(keys[late].drop_duplicates(GROUP))
    if ended:
        reading.append(
            f"In {counted(ended, 'group')}, a closing round that under two agents answered is "
            "left out."
        )
    return keys[~late]


def _in_clusters(
    keys: pd.DataFrame, table: pd.DataFrame, titles: Titles, asked: str | None, reading: list[str]
) -> pd.Series | None:
    """Each repetition's cluster: the one named, or a shared question. `keys` may be renamed."""
    if titles.cluster:
        keys["rep"], clusters = _clusters(keys, table, titles.cluster)
        return clusters
    shared = checks.repeated_questions(keys, table, asked) if asked else None
    if not asked or shared is None:
        return None
    keys["rep"], clusters = _clusters(keys.assign(cluster=shared), table, [asked])
    reading.append(f"Groups share a question, so intervals and N count each {asked} as one.")
    return clusters


def tidy(saved: pd.DataFrame, options: Options) -> Log:
    """The log that a table holds, read as the options say. What is unclear is an error."""
    titles, source = titles_in(saved, options), saved.attrs
    is_transcript = "answer" in source
    if len(source["torn"]) > len(saved):
        checks.invalid_rows(saved, {}, [])
    if not len(saved):
        raise BsyncError(f"{source['name']} has a header and no rows.")

    # Choose the rows, and place each by its keys.
    context = _context(saved)
    whole = _in_long_form(saved, titles, context, options)
    table = selection.filtered(whole, options.where)
    table, arms, other_arms = selection.choose_arms(table, titles.condition, options)
    keys = _keys(table, arms, titles, options.round_columns or options.round_order)
    faults = {f"no usable {name}": keys[name].isna().to_numpy() for name in keys}
    placed = keys.dropna()
    checks.within_limits(placed)
    _settle_answer_titles(table, titles, options)
    _check_no_title_is_repeated(saved, titles, options)
    checks.no_duplicates(placed, table, saved, [*titles.answers, *options.round_columns])

    # Read their answers.
    answers = read_answers(table, whole, keys, titles, options)
    weights, bad_weights = _weights(table, titles.weight_column)
    faults |= answers.faults | bad_weights
    invalid, of_invalid_rows = checks.invalid_rows(table, faults, titles.answers)
    answers.vectors[invalid], answers.votes.loc[invalid, "vote"] = np.nan, np.nan
    reading = [*(source.get("reading") or _reading(saved, titles, options)), *answers.notes]
    if not options.categories and len(titles.answers) > 1:
        _check_stated_votes(table, titles, answers)

    # Count what is missing, and leave out the rounds and groups that cannot be scored.
    exists = rounds.held(keys, answers.blank) if options.round_columns else np.ones(len(keys), bool)
    blank = answers.blank & ~invalid & exists
    empty = blank & ~answers.unread
    if empty.any():
        reading.append(f"{counted(empty.sum(), 'blank answer')} missing ({at(table, empty)}).")
    counts = _counts(arms[exists], (invalid | blank)[exists], len(source["torn"]))
    keys = placed[exists[placed.index]]
    keys = _without_closing_rounds(keys, ~(invalid | blank), is_transcript, reading)
    keys, left_out = checks.usable_groups(keys, table, options.min_rounds)
    if is_transcript:
        left_out += rounds.broken_off(keys)

    # Find what the groups and the arms have in common.
    keys = keys.assign(truth=answers.truth[keys.index])
    for name, title in context.items():
        if title not in titles.every:
            keys[name] = cells.names(table[title])[keys.index]
    # Where labels are many, a truth's category is only its place among its group's labels.
    seats = keys[keys["round"].cat.codes == 0].assign(truth=answers.votes["truth"])
    unmatched = checks.unmatched(seats) if options.control else []
    asked = source.get("question") or context.get("question")
    clusters = _in_clusters(keys, table, titles, asked, reading)
    truths = _truths(keys, table, titles.truth[0]) if titles.truth else {}

    labels = list(keys["round"].cat.categories)
    schedule = rounds.schedule(labels, options)
    frame, categories, votes = _frames(keys, answers, weights, empty)
    if titles.weight_column:
        frame["w"] = rounds.shown_weights(frame, schedule)
    warnings = [*map(Note, source.get("warnings", ())), *answers.warnings]
    warnings += map(Note, of_invalid_rows + left_out)
    said = titles.answers[0] if len(titles.answers) == 1 else None
    return Log(
        frame=frame,
        categories=categories,
        votes=votes,
        arms=list(arms.categories),
        rounds=labels,
        schedule=schedule,
        clusters=clusters,
        truth=truths,
        counts=counts,
        unmatched=unmatched,
        reading=reading + other_arms,
        warnings=warnings,
        saved=table,
        texts=source.get("texts") or {"asked": asked, "said": said},
        is_forecast=answers.is_forecast,
    )
