"""The order of a log's rounds, and the messages between them."""

import re

import numpy as np
import pandas as pd

from bsync.analysis.panel import GROUP
from bsync.errors import BsyncError
from bsync.experiment.schedules import Schedule, messages_after
from bsync.reading.logs import cells
from bsync.reading.logs.cells import as_words, counted, folded, listing
from bsync.reading.logs.options import Options
from bsync.reading.logs.table import check_size, family, find

STRAY_SHARE = 0.01
_NUMBERED = re.compile(r"(\D*?)((?:^-)?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)(\D*)")


def _number(label: str) -> tuple[float, str] | None:
    """The number in a label such as "round 2", and the words around it."""
    parts = _NUMBERED.fullmatch(folded(label))
    if not parts:
        return None
    words = re.sub(r"[\W_]+|^(st|nd|rd|th)\b", "", parts[1] + parts[3])
    return float(parts[2].replace(",", ".")), words


def ordered(table: pd.DataFrame, title: str, order: tuple[str, ...]) -> pd.Categorical:
    """Each row's round, first to last. Never by the order of rows, which a sort would change."""
    column = cells.names(table[title])
    labels = list(column.categories)
    given = {folded(label): float(rank) for rank, label in enumerate(order)}
    if any(folded(label) in given for label in labels):
        ranks, kinds = [given.get(folded(label), np.nan) for label in labels], set()
    else:
        found = [_number(label) or (np.nan, "") for label in labels]
        ranks, kinds = [number for number, _ in found], {words for _, words in found} - {""}
    # A stray cell makes an invalid row. A label in common use, such as "final", is a round.
    unranked = np.append(np.isnan(ranks), False)[column.codes].sum()
    if len(kinds) > 1 or unranked > max(1, STRAY_SHARE * len(table)):
        raise BsyncError(
            f"The order of the rounds in the column {title} is not clear: {listing(labels)}. "
            "List them all, first to last, with --round-order."
        )
    codes, _ = pd.factorize(np.array([*ranks, np.nan]), sort=True)
    names = {code: label for code, label in zip(codes[:-1], labels, strict=True) if code >= 0}
    return pd.Categorical.from_codes(codes[column.codes], [names[c] for c in sorted(names)])


def _columns_of_round(table: pd.DataFrame, name: str, options: Options) -> dict[str, str]:
    """By category, the columns of one of --round-columns."""
    if options.categories:
        flags = "--round-columns and --categories"
        return {each: find(table, f"{name}_{each}", flags) for each in options.categories}
    titles = family(table, name, "--round-columns")
    if len(titles) == 1:
        return {"/".join(options.round_columns): titles[0]}
    return {as_words(title).removeprefix(f"{as_words(name)} "): title for title in titles}


def stacked(
    table: pd.DataFrame, options: Options, kept: list[str]
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Rounds that are columns, as rows. Also the new column of rounds, and those of answers."""
    rounds = options.round_columns
    if len(set(map(as_words, rounds))) < max(2, len(rounds)):
        raise BsyncError("--round-columns needs two or more different columns, first round first.")
    families = [_columns_of_round(table, name, options) for name in rounds]
    if any(found.keys() != families[0].keys() for found in families):
        found = "; ".join(listing(found.values()) for found in families)
        raise BsyncError(f"The rounds of --round-columns have different categories: {found}.")
    check_size(table.attrs["name"], len(table) * len(rounds), len(kept) + len(families[0]))
    added = []
    for category in families[0]:
        column = pd.concat(table[found[category]] for found in families)
        if column.dtype == object:  # Stacking may mix texts with numbers.
            column = column.map(str, "ignore")
        added.append((category, column))
    added.append(("round", pd.Series(rounds).repeat(len(table))))
    long, titles = pd.concat([table[kept]] * len(rounds)), []
    for name, column in added:
        titles.append(f"{name} (stacked)" if name in kept else name)
        long[titles[-1]] = column.set_axis(long.index).astype(column.to_numpy().dtype)
    return long, titles[-1:], titles[:-1]


def held(keys: pd.DataFrame, blank: np.ndarray) -> np.ndarray:
    """Columns cannot be left out as rows can: a group's trailing blanks are an early end."""
    position = keys["round"].cat.codes
    last = position.where(~blank).groupby([keys[c] for c in GROUP], observed=True)
    return ~(position > last.transform("max")).to_numpy()


def _closing(keys: pd.DataFrame, filled: np.ndarray, fewest: int) -> np.ndarray:
    """Rows after a group's last round with `fewest` filled rows, if that is not its first."""
    if filled.all() and fewest == 1:
        return ~filled
    group, round = keys.groupby(GROUP, observed=True).ngroup(), keys["round"].cat.codes
    full = pd.Series(filled, keys.index).groupby([group, round]).transform("sum") >= fewest
    last = round.where(full).groupby(group).transform("max")
    return ((round > last) & (last > round.groupby(group).transform("min"))).to_numpy()


def padding(keys: pd.DataFrame, blank: np.ndarray) -> np.ndarray:
    """Wholly blank rounds after a group's end. One whose replies cannot be read was still held."""
    return _closing(keys, ~blank, 1)


def unfinished(keys: pd.DataFrame, answered: np.ndarray, transcript: bool) -> np.ndarray:
    """Rows after a group's last round that two agents answered, where the talk had ended.

    They may be only replies that went missing, unless all of an arm's groups have them. In a
    transcript, most will do, or that it breaks off before everyone has spoken.
    """
    late = _closing(keys, answered, 2)
    if not late.any():
        return late
    group = keys.groupby(GROUP, observed=True).ngroup()
    ends = pd.Series(late, keys.index).groupby(group).any()
    arm = keys["condition"].cat.codes.groupby(group).first()
    share = ends.groupby(arm).transform("mean").to_numpy()[group]
    if transcript:
        return late & ((share > 0.5) | _short_of_speakers(keys))
    return late & (share == 1)


def _short_of_speakers(keys: pd.DataFrame) -> np.ndarray:
    spoke = keys.groupby([*GROUP, "round"], observed=True)["agent"].transform("size")
    return (spoke < keys.groupby(GROUP, observed=True)["agent"].transform("nunique")).to_numpy()


def broken_off(keys: pd.DataFrame) -> list[str]:
    """A warning of transcripts that stop in the middle of their last round."""
    round = keys["round"].cat.codes
    last = round == round.groupby([keys[c] for c in GROUP], observed=True).transform("max")
    cut = keys[last.to_numpy() & _short_of_speakers(keys)].drop_duplicates(GROUP)
    if not len(cut):
        return []
    return [
        f"In {counted(len(cut), 'group')}, not everyone speaks in the last round. Those who do not "
        "are left out, even as someone to follow. To keep them, leave that round out, as with "
        f"--where 'round<{cut['round'].cat.as_ordered().min()}'."
    ]


def schedule(labels: list[str], options: Options) -> Schedule:
    """The messages. --sync-after names rounds as the file does or, with no numbers, by place."""
    if not options.sync_after:
        return messages_after(range(1, len(labels)), len(labels), shown_for=1)
    numbers = [_number(label) for label in labels]
    positions = range(1, len(labels) + 1)
    known: dict[float | str, int] = {float(position): position for position in positions}
    if len({number[0] for number in numbers if number}) == len(labels):
        known = {number[0]: p for number, p in zip(numbers, positions, strict=True) if number}
    known |= {folded(label): p for label, p in zip(labels, positions, strict=True)}
    built = []
    for name in options.sync_after:
        position, number = known.get(folded(name)), _number(name)
        if number and not position:
            position = known.get(number[0])
        if not position:
            raise BsyncError(f"--sync-after: there is no round '{name}' among {listing(labels)}.")
        built.append(position)
    return messages_after(built, len(labels), options.shown_for)


def shown_weights(frame: pd.DataFrame, messages: Schedule) -> np.ndarray:
    """A blank `w` takes the one that was logged in the round that its message was built after."""
    weights, rounds = frame["w"].to_numpy(), frame["round"].to_numpy()
    sources = np.array([messages.get(round, 0) for round in range(rounds.max() + 1)])[rounds]
    member = frame.groupby(["condition", "rep", "agent"], observed=True).ngroup().to_numpy()
    first = member * (rounds.max() + 1)
    earlier = pd.Series(weights, first + rounds).reindex(first + sources).to_numpy()
    return np.where(sources == 0, np.nan, np.where(np.isnan(weights), earlier, weights))
